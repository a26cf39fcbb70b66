"""Writes a taught model's three files: all of them or none, and never over another's model."""

from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from ...errors import ModelError, OutputError, UsageError
from ...graph.files import open_graph
from ...graph.writer import write_graph
from ...labels.entry import plain
from ...model.settings import FORMAT_VERSION, settings_path
from ...system.atomic import write_atomically
from .base_model import BaseModel
from .fitting import TaughtHead
from .head_graph import OUTPUT_NAME, with_head


class ModelFiles(NamedTuple):
    compiled: Path
    plain: Path
    settings: Path


def files_of(output: Path) -> ModelFiles:
    """`output` is a name such as floor, or that of either model file."""
    name = re.sub(r"(_edgetpu)?(\.tflite)?$", "", output.name)
    if not name.strip("."):
        raise UsageError(f"--output {output} has no name for the model. Give one, such as floor.")
    twin = output.expanduser().with_name(f"{name}.tflite")
    return ModelFiles(twin.with_name(f"{name}_edgetpu.tflite"), twin, settings_path(twin))


def check_output(output: Path) -> None:
    """Raises UsageError if the files cannot be written, or would replace another model."""
    files = files_of(output)
    models = [path for path in (files.compiled, files.plain) if os.path.lexists(path)]
    foreign = [path for path in models if not _was_taught(path)]
    if os.path.lexists(files.settings) and not (models and files.settings.is_file()):
        foreign.append(files.settings)
    if foreign:
        raise UsageError(
            f"{foreign[0]} exists, and is no part of a model that `coralseg teach` made. "
            "Give --output another name, or move that file away."
        )
    check_writable(files.plain)


def check_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise UsageError(f"Cannot write {path}: {folder} is no writable folder. Choose another.")


def all_names(base: BaseModel, taught: Sequence[str]) -> list[str]:
    """The classes of the saved model."""
    kept = [base.classes.names[class_id] for class_id in base.kept_ids]
    for name in kept:
        if plain(name) in map(plain, taught):
            raise UsageError(
                f"{name!r} is both taught and kept. Leave it out of --also, or of --classes."
            )
    return [*taught, *kept]


def save(
    base: BaseModel, head: TaughtHead, output: Path, colors: Sequence[Sequence[int]] | None = None
) -> ModelFiles:
    """`colors` has one for each of the head's classes."""
    check_output(output)
    files = files_of(output)
    contents = [
        write_graph(with_head(graph, head, base.kept_ids)) for graph in (base.compiled, base.plain)
    ]
    contents.append(_settings_text(base, head, colors).encode())
    try:
        files.plain.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".coralseg-", dir=files.plain.parent) as ready:
            for path, content in zip(files, contents):
                write_atomically(Path(ready, path.name), content, durable=True)
            for path in files:
                Path(ready, path.name).replace(path)
    except OSError as error:
        raise OutputError(
            f"Cannot write {files.compiled}: {error.strerror}. Free some space, or give --output "
            "another place."
        ) from None
    return files


def _settings_text(
    base: BaseModel, head: TaughtHead, colors: Sequence[Sequence[int]] | None
) -> str:
    used = base.settings
    settings = {
        "version": FORMAT_VERSION,
        # On its own, a name such as "#ff0000" would be read as a colour.
        "labels": [n if n[0].isalpha() else {"name": n} for n in all_names(base, head.names)],
        "normalize": used.normalize,
        "channel_order": used.channel_order,
        "fit": used.fit,
        "output_tensor": OUTPUT_NAME,
    }
    if colors is not None:
        kept = base.classes.palette[base.kept_ids]
        settings["palette"] = ["#" + bytes(map(int, color)).hex() for color in (*colors, *kept)]
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def _was_taught(path: Path) -> bool:
    try:
        graph = open_graph(path)
    except ModelError:
        return False
    return graph.tensors[graph.outputs[0]].name == OUTPUT_NAME
