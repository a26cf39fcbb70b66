"""Writes a taught model's three files, keeps those that they replace, and spares other models."""

from __future__ import annotations

import json
import os
import re
import shutil
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from ...errors import CoralSegError, OutputError, UsageError
from ...model.graph.files import open_graph
from ...model.graph.structure import Graph
from ...model.graph.writer import write_graph
from ...model.labels.entry import plain
from ...model.settings import FORMAT_VERSION, TAUGHT_OUTPUT, settings_path
from ...system.atomic import write_atomically
from ...system.text_files import read_text
from .base_model import BaseModel
from .fitting import TaughtHead
from .head_graph import with_head

_OWN_ENDINGS = (".tflite", ".coralseg.json", ".partial")


class ModelFiles(NamedTuple):
    compiled: Path
    plain: Path
    settings: Path

    @property
    def earlier(self) -> Path:
        """The folder that keeps the model which these files replaced."""
        return self.plain.with_suffix(".earlier")

    @property
    def painted(self) -> Path:
        return self.plain.with_suffix(".painted")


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
    foreign = [path for path in models if not _stamp_of(path)]
    is_ours = (models and files.settings.is_file()) or _stamp_of(files.settings)
    if os.path.lexists(files.settings) and not is_ours:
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
    settings = _settings(base, head)
    # Each file bears this stamp, so one that is left from other classes is refused at load.
    stamp = f"{TAUGHT_OUTPUT}/{zlib.crc32(json.dumps(settings).encode()):08x}"
    settings["output_tensor"] = stamp
    if colors is not None:
        kept = base.classes.palette[base.kept_ids]
        settings["palette"] = ["#" + bytes(map(int, color)).hex() for color in (*colors, *kept)]
    graphs = (with_head(graph, head, base.kept_ids) for graph in (base.compiled, base.plain))
    contents = [write_graph(_stamped(graph, stamp)) for graph in graphs]
    contents.append((json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode())
    try:
        _write(files, dict(zip(files, contents)))
    except OSError as error:
        raise OutputError(
            f"Cannot write {files.compiled}: {error.strerror}. Free some space, or give --output "
            "another place."
        ) from None
    return files


def _write(files: ModelFiles, contents: dict[Path, bytes]) -> None:
    """Nothing is replaced until all is on the disk, so a full one changes nothing."""
    ready = files.plain.with_name(f".{files.plain.stem}.saving")
    shutil.rmtree(ready, ignore_errors=True)
    for left in ready.parent.glob(".coralseg-????????"):  # where an older release was killed
        if all(path.name.endswith(_OWN_ENDINGS) for path in left.glob("*")):
            shutil.rmtree(left, ignore_errors=True)
    try:
        for path, content in contents.items():
            write_atomically(ready / path.name, content, durable=True)
        old = {path: path.read_bytes() for path in files if path.exists()}
        is_one_model = len({_stamp_of(path) for path in old} - {None}) == 1
        if is_one_model and set(old) != {files.settings} and old != contents:
            for path, content in old.items():
                write_atomically(ready / "earlier" / path.name, content, durable=True)
            files.earlier.mkdir(exist_ok=True)
            for path in old:
                (ready / "earlier" / path.name).replace(files.earlier / path.name)
        for path in reversed(files):  # the settings first, so that no model lacks its names
            (ready / path.name).replace(path)
    finally:
        shutil.rmtree(ready, ignore_errors=True)


def _stamped(graph: Graph, stamp: str) -> Graph:
    tensors = list(graph.tensors)
    tensors[graph.outputs[0]] = replace(tensors[graph.outputs[0]], name=stamp)
    return replace(graph, tensors=tuple(tensors))


def _settings(base: BaseModel, head: TaughtHead) -> dict[str, Any]:
    used = base.settings
    return {
        "version": FORMAT_VERSION,
        # On its own, a name such as "#ff0000" would be read as a colour.
        "labels": [n if n[0].isalpha() else {"name": n} for n in all_names(base, head.names)],
        "normalize": used.normalize,
        "channel_order": used.channel_order,
        "fit": used.fit,
    }


def _stamp_of(path: Path) -> str | None:
    """None unless teaching made the file."""
    try:
        if path.suffix == ".json":
            name = str(json.loads(read_text(path, "settings file"))["output_tensor"])
        else:
            graph = open_graph(path)
            name = graph.tensors[graph.outputs[0]].name
    except (CoralSegError, ValueError, LookupError, TypeError):
        return None
    return name if name.startswith(TAUGHT_OUTPUT) else None
