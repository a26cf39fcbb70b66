// Says why the config file is not in force.

import {$, showText} from "../dom.js";
import {onShow} from "../page.js";

onShow(({layout}) => showText($("config-problem"), layout?.config.problem));
