// For the parts that change settings: asking first, and saving to the config file.

import {$, setText, showText} from "./dom.js";
import {fetchLayout, link} from "./page.js";

// Not confirm(), which would stop the page while it still calls its picture live.
export function ask(question, action) {
  setText($("question-text"), question);
  setText($("agree"), action);
  $("question").showModal();
  return new Promise(resolve => {
    $("agree").onclick = $("refuse").onclick = $("question").oncancel = ({target}) => {
      $("question").close();
      resolve(target === $("agree"));
    };
  });
}

export function askBeforeLeaving(hasUnsaved) {
  addEventListener("beforeunload", event => {
    if (hasUnsaved()) event.preventDefault();
  });
}

export function whyNoSave(layout) {
  if (link.update?.is_last) return "The run has ended. Start it again, and then save.";
  return layout.config ? layout.config.obstacle : "This coralseg reads no config file, so it cannot save.";
}

// Each change has `keys`, which lead to a setting of the camera, and its new `value` or `name`.
// The value null removes it. Gives the words for how it went, and their tone.
export async function save(layout, changes) {
  const {file_name, version} = layout.config;
  try {
    await link.post("save", {camera: layout.camera, version, changes});
    return [`Saved in ${file_name}.`, "good"];
  } catch (error) {
    return [error.text ? `Not saved. ${error.text}` : "coralseg did not answer, so this may not be saved. Try again.", "bad"];
  } finally {
    await fetchLayout();
  }
}

export function showHint(element, hint) {
  const [text, tone] = hint ?? [];
  showText(element, text);
  if (tone) element.dataset.tone = tone;
  else delete element.dataset.tone;
}
