"""From a name or a path to a described model, with its plain twin if it is compiled."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

from ..errors import DownloadError, ModelError
from .catalogue import KnownModel, catalogue, fetch, find_file, identify
from .description import Description, Recogniser, describe
from .graph.files import open_graph
from .graph.structure import Graph
from .settings import read_settings, settings_path
from .signature import count_classes, find_input

log = logging.getLogger("coralseg")

PathLike = Union[str, "os.PathLike[str]"]
DEFAULT_MODEL = "deeplab-pascal-dm05"
_HEADLINE_FILE, _HEADLINE_MODEL = "deeplab_edgetpu.tflite", "deeplab-pascal"


@dataclass(frozen=True)
class Model:
    path: Path
    known: KnownModel | None
    description: Description
    twin: Description | None  # what runs on the CPU in a compiled model's place
    recognise: Recogniser

    def fetch_twin(self) -> Description:
        """The twin, downloaded if it is Coral's. Without one, the error names the file needed."""
        if self.twin:
            return self.twin
        if self.known:
            path = fetch(self.known, self.known.plain)
            return _describe_twin(self.description, path, _open_twin(path), self.recognise)
        raise ModelError(
            f"{self.path.name} is compiled for the Edge TPU and cannot run on a CPU. That needs "
            f"the file it was compiled from: put it at {_twin_path(self.path)}, "
            "or name it with --cpu-model."
        )


def load_model(
    model: PathLike | None,
    settings: dict[str, Any],
    cpu_model: PathLike | None = None,
    device: str = "auto",
    recognise: Recogniser = lambda *_: None,
) -> Model:
    path = _locate(os.fspath(DEFAULT_MODEL if model is None else model), device)
    graph = open_graph(path)
    known = identify(graph.content)
    sources = [("flag", settings), (settings_path(path).name, read_settings(settings_path(path)))]
    sources += [("catalogue", known.settings)] if known else []
    if not graph.is_compiled:
        if cpu_model is not None:
            log.warning("--cpu-model is not used: %s runs on the CPU itself.", path.name)
        compiled = None if known else _compiled_beside(path, graph)
        return Model(
            path, known, describe(path.name, graph, sources, recognise, compiled), None, recognise
        )

    twin_path: Path | None = Path(cpu_model).expanduser() if cpu_model else _twin_path(path)
    try:
        if known and not cpu_model:
            twin_path = find_file(known.plain, beside=path)
        if twin_path and (cpu_model or (twin_path != path and os.path.exists(twin_path))):
            twin_graph = _open_twin(twin_path)
            description = describe(path.name, graph, sources, recognise, twin_graph)
            twin = _describe_twin(description, twin_path, twin_graph, recognise)
            return Model(path, known, description, twin, recognise)
    except ModelError as error:
        description = describe(path.name, graph, sources, recognise)  # its own faults come first
        if cpu_model or device == "cpu":
            raise
        log.warning("There is no CPU fallback. %s", error)
        return Model(path, known, description, None, recognise)
    return Model(path, known, describe(path.name, graph, sources, recognise), None, recognise)


def is_built_in_name(text: str) -> bool:
    """Whether it means a catalogue model where no file has that name."""
    files = [file.name for known in catalogue().values() for file in known.files]
    return text in (_HEADLINE_FILE, *catalogue(), *files)


def _locate(model: str, device: str) -> Path:
    path = Path(model).expanduser()
    if os.path.isfile(path) or (os.path.exists(path) and model not in catalogue()):
        return path
    if model == _HEADLINE_FILE:
        log.warning("There is no file %s here, so that name means %s.", model, _HEADLINE_MODEL)
        model = _HEADLINE_MODEL
    for known in catalogue().values():
        for file in known.files:
            if model == file.name:
                return fetch(known, file)
    if model not in catalogue():
        if any(os.path.isdir(p) and not os.access(p, os.X_OK) for p in path.parents):
            return path  # it may well be there, and opening it says why it cannot be read
        raise ModelError(
            f"There is no model {model}. Give a .tflite file, or one of {', '.join(catalogue())}."
        )
    known = catalogue()[model]
    if device == "cpu" or not known.compiled:
        return fetch(known, known.plain)
    try:
        path = fetch(known, known.compiled)
        if device == "auto":  # fetched now, since the TPU may fail where there is no network
            fetch(known, known.plain)
    except DownloadError as error:
        at_hand = find_file(known.compiled) or (device == "auto" and find_file(known.plain))
        if not at_hand:
            raise
        log.warning("%s Going on with %s alone.", error, at_hand.name)
        return at_hand
    return path


def _twin_path(compiled: Path) -> Path:
    if "_edgetpu" not in compiled.stem:
        return compiled.with_name(f"{compiled.stem}_cpu{compiled.suffix}")
    return compiled.with_name("".join(compiled.name.rsplit("_edgetpu", 1)))


def _open_twin(path: Path) -> Graph:
    graph = open_graph(path)
    if graph.is_compiled:
        raise ModelError(f"{path} is compiled too. Give --cpu-model the file it was compiled from.")
    return graph


def _compiled_beside(path: Path, plain: Graph) -> Graph | None:
    """A plain file's compiled twin, which may hold the names that it lacks."""
    try:
        graph = open_graph(path.with_name(f"{path.stem}_edgetpu{path.suffix}"))
    except ModelError:
        return None
    return graph if _shapes_of_ends(graph) == _shapes_of_ends(plain) else None


def _shapes_of_ends(graph: Graph) -> list[tuple[int, ...]]:
    return sorted(graph.tensors[index].shape for index in graph.inputs + graph.outputs)


def _describe_twin(
    compiled: Description, path: Path, graph: Graph, recognise: Recogniser
) -> Description:
    """The twin gets the compiled model's settings, so that both give the same masks."""
    mismatch = ModelError(
        f"{path} is not the twin of {compiled.name}: their input sizes or classes differ. "
        "Give --cpu-model the file it was compiled from."
    )
    families = compiled.family, recognise(graph, path.name, find_input(graph, path.name))
    if len({family and family.likeness for family in families}) > 1:
        raise mismatch
    shared = compiled.settings_that_apply()
    if len(graph.outputs) == 1:
        del shared["output_tensor"]
    if compiled.origins.get("scores") in ("graph", "assumed"):  # the twin may end in another way
        del shared["scores"]
    twin = describe(path.name, graph, [("compiled model", shared)], recognise, compiled.graph)
    counts = [count_classes(each.graph, each.output) for each in (compiled, twin)]
    if (
        twin.input.size_hw != compiled.input.size_hw
        or (None not in counts and counts[0] != counts[1])
        or twin.is_binary != compiled.is_binary
    ):
        raise mismatch
    return twin
