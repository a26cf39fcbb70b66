"""The model that is taught: its two files, and the features that it sees in a picture."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.pipeline import Pipeline, task_for
from ...core.segmenter import recognise
from ...engine.choice import open_engine
from ...engine.leases import Requester
from ...engine.options import EngineOptions
from ...engine.runtime import usable_cores
from ...errors import ModelError, UsageError
from ...frames.frame import Frame
from ...imaging.grid import Grid
from ...model.catalogue import KnownModel, catalogue, fetch, find_file
from ...model.description import Description
from ...model.graph.files import open_graph
from ...model.graph.rewrites import keep_only
from ...model.graph.structure import Graph, Layout, Op, read_graph
from ...model.graph.writer import write_graph
from ...model.labels.classes import Names, as_names
from ...model.loading import PathLike, load_model
from ...model.plan import plans_for
from .decoys import cluttered
from .refining import glance

TEACHABLE = ("deeplab-pascal", "deeplab-pascal-dm05")
_INVOKE_TIMEOUT_S = 2.0


class Features(NamedTuple):
    grid: Grid  # 256 uint8 numbers for each of 33x33 cells
    size_hw: tuple[int, int]  # of the picture
    device: str
    decoys: np.ndarray  # (cells, 256), of things pasted on the picture
    glance: np.ndarray  # at the picture itself


class BaseModel:
    """Safe to call from several threads. `also` names its own classes that are to be kept."""

    def __init__(
        self, model: PathLike | None = None, device: str = "auto", also: Names = ()
    ) -> None:
        options = EngineOptions(device, 1, usable_cores(), True, False, _INVOKE_TIMEOUT_S)
        name = TEACHABLE[0] if model is None else os.fspath(model)
        if name in catalogue():  # before it is downloaded for nothing
            _teachable(name, catalogue()[name])
        loaded = load_model(name, {}, device=device, recognise=recognise)
        known, whole = _teachable(name, loaded.known), loaded.description
        self.classes = whole.classes
        self.kept_ids = self.classes.ids_of(also) if as_names(also) else []
        if 0 in self.kept_ids:
            raise UsageError("Every taught model has a background. Leave it out of --also.")
        self.compiled, self.plain = (
            open_graph(find_file(file, beside=loaded.path) or fetch(known, file))
            for file in known.files
        )
        cut = replace(
            loaded,
            known=None,  # or a missing twin would be fetched, and run whole
            description=_up_to_features(whole, whole.graph),
            twin=_up_to_features(whole, self.plain, known.plain.name),
        )
        self.settings = cut.description.settings
        self._pipeline = Pipeline(cut.description, open_engine(cut, options))
        self._task = task_for(plans_for(cut.description, optimize=False)[0])
        self._requester = Requester(may_queue=True, patience_s=0.0)

    def features(self, rgb: np.ndarray, with_decoys: bool = False) -> Features:
        """Decoys are for a picture that is to be learnt from, and take a second inference."""
        frame = Frame(rgb, "rgb", 0, 0.0)
        scene = self._pipeline.run(lambda: frame, self._requester)
        assert scene and isinstance(scene.prediction, Grid)
        clean = scene.prediction.values
        decoys = np.zeros((0, clean.shape[2]), np.uint8)
        if with_decoys:
            copy, is_covered = cluttered(rgb)
            cells = self.features(copy).grid.values
            # A cell that the thing left as it was would only contradict its label.
            decoys = cells[is_covered & (cells != clean).any(axis=2)]
        small = glance(self._task.prepare(frame)[0])
        return Features(scene.prediction, frame.size_hw, scene.device, decoys, small)

    def close(self) -> None:
        self._pipeline.engine.close()

    def __enter__(self) -> BaseModel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def features_index(graph: Graph) -> int:
    """The TPU's first output, which DeepLab joins to its second, the pooled one."""
    return next(op for op in graph.operators if op.code == Op.CONCATENATION).inputs[1]


def _teachable(name: str, known: KnownModel | None) -> KnownModel:
    if known is None or known.name not in TEACHABLE:
        raise ModelError(
            f"{name} cannot be taught: only Coral's own Pascal files hand over their features. "
            f"Leave out --model, or give {' or '.join(TEACHABLE)}."
        )
    return known


def _up_to_features(whole: Description, graph: Graph, name: str = "") -> Description:
    """A model whose scores are the features, so that the engine runs it as it does any other."""
    index = features_index(graph)
    graph = read_graph(write_graph(keep_only(graph, [index])))
    tensor = graph.tensors[index]
    fit = "pad" if whole.settings.fit == "pad" else "stretch"  # tiles would give no one grid
    return replace(
        whole,
        name=name or whole.name,
        graph=graph,
        output=Layout(index, tensor, tensor.shape[1], tensor.shape[2], tensor.shape[3]),
        settings=replace(whole.settings, scores="logits", align="corners", fit=fit),
    )
