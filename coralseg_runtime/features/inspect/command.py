"""`coralseg inspect`: what a model takes and gives, and how it would be run."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any

from ...core.command.parser import Parser, variable
from ...core.segmenter import recognise
from ...core.settings import MODEL_OPTIONS, TRAINED
from ...errors import UsageError
from ...model.labels.classes import read_entries
from ...model.loading import Model, load_model
from ...model.plan import plans_for
from ...model.settings import NAMES, checked, settings_path, write_settings
from ...system.console import print_table
from .contact_sheet import write_contact_sheet
from .inspection import inspect_model

log = logging.getLogger("coralseg")

_REWRITES = {
    "host_overlaps_tpu": "runs the host's operators while the TPU takes the next frame",
    "pooled_bias": "turns the pooled half of a convolution into its bias",
    "int8": "rewrites uint8 as int8",
}


def main(argv: list[str]) -> int:
    parser = Parser(
        "inspect", "Show what a model takes and gives, and how it would be run. Needs no TPU."
    )
    rows = [row for row in MODEL_OPTIONS if row.group == TRAINED]
    parser.add_options(rows)
    parser.read_environment(rows)
    parser.add_argument(
        "--cpu-model",
        default=variable("cpu_model"),
        metavar="FILE",
        help="the plain twin of a compiled model",
    )
    parser.add_argument("model", metavar="MODEL", help="a .tflite file or a catalogue name")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--write", action="store_true", help="start a settings file beside the model"
    )
    parser.add_argument(
        "--try",
        dest="picture",
        metavar="PICTURE",
        help="show its overlay under each normalisation and colour order, to choose by eye",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="for --try: a .png or .jpg")
    arguments = parser.parse(argv)
    if (arguments.picture is None) != (arguments.output is None):
        raise UsageError("Give both or neither: --try PICTURE --output sheet.png.")
    settings = checked({name: getattr(arguments, name) for name in NAMES})
    model = load_model(arguments.model, settings, arguments.cpu_model, recognise=recognise)
    report = inspect_model(model)
    if arguments.output:
        options = {"cpu_model": arguments.cpu_model, **settings}
        write_contact_sheet(model, options, arguments.picture, arguments.output)
        log.info("Wrote %s. Use the flags above the overlay that looks right.", arguments.output)
    if arguments.write:
        write_settings(settings_path(model.path), _storable(model))
        log.info("Wrote %s", settings_path(model.path))
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        print_table(_rows(report))
    return 0


def _storable(model: Model) -> dict[str, Any]:
    """Names and colours are written out, so that the file needs no other beside it."""
    description = model.description
    values = description.settings_that_apply()
    is_read_from_graph = description.origins.get("scores") in ("graph", "assumed")
    if is_read_from_graph and plans_for(description, optimize=False)[0].kind_is_open:
        del values["scores"]  # a stored guess would pass for the user's word, and go unchecked
    classes = description.classes
    given = [read_entries(values[role], role) for role in ("labels", "palette") if values[role]]
    entries = [entry for each in given for entry in each.values()]
    own = slice(int(description.gives_instances), len(classes.names))  # without our background
    colors = ["#" + color.tobytes().hex() for color in classes.palette[own]]
    values["labels"] = list(classes.names[own]) if any(entry.name for entry in entries) else None
    values["palette"] = colors if any(entry.color for entry in entries) else None
    return {name: value for name, value in values.items() if value is not None}


def _rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    optimizer = report["optimizer"]
    rows = [("file", report["file"] + (f" ({report['catalogue']})" if report["catalogue"] else ""))]
    rows += [("task", report["task"] + (f": {report['family']}" if report["family"] else ""))]
    rows += [
        (
            "compiled",
            f"yes; CPU twin: {report['twin'] or 'none'}"
            if report["compiled"]
            else "no: it runs on the CPU",
        )
    ]
    rows += [
        (role, _tensor(tensor)) for role in ("input", "output") for tensor in report[role + "s"]
    ]
    rows += [
        ("on the TPU", _counts(report["operators"]["edgetpu"])),
        ("on the host", _counts(report["operators"]["host"])),
    ]
    rows += [
        (
            "optimiser",
            f"cuts {_counts(optimizer['cut'])}; decodes {'x'.join(map(str, optimizer['decodes']))}",
        )
    ]
    rows += [("", text) for key, text in _REWRITES.items() if optimizer[key]]
    classes = report["classes"]
    rows += [
        ("classes", f"{len(classes)}: {', '.join(classes[:25])}{', ...' * (len(classes) > 25)}")
    ]
    for name, setting in report["settings"].items():
        value = "none" if setting["value"] is None else setting["value"]
        value = "a list" if isinstance(value, (list, dict)) else value
        rows.append(("--" + name.replace("_", "-"), f"{value} ({setting['source']})"))
    return rows + [("warning", warning) for warning in report["warnings"]]


def _tensor(tensor: dict[str, Any]) -> str:
    text = f"{tensor['name']}: {tensor['dtype']} {'x'.join(map(str, tensor['shape']))}"
    quantization = tensor["quantization"]
    if quantization:
        text += ", scale {scale:.6g}, zero point {zero_point}".format(**quantization)
        text += ", covers {:.3g} to {:.3g}".format(*quantization["range"])
    return text


def _counts(operators: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in operators.items()) or "nothing"
