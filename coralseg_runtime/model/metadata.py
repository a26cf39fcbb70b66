"""Reads the normalisation and labels that TFLite's metadata writer or Ultralytics put in a file."""

from __future__ import annotations

import ast
import io
import json
import zipfile
from typing import NamedTuple, Sequence

from ..system.text_files import decode_text
from .graph.flatbuffer import DAMAGE, Table
from .graph.structure import Graph

_NORMALIZATION_OPTIONS = 1
_LABEL_FILE_TYPES = (2, 3)  # TENSOR_AXIS_LABELS, TENSOR_VALUE_LABELS
_EXPORT_NOTES = ("metadata.json", "temp_meta.txt")  # the older is a Python literal
_MOST_BYTES = 100_000


class Metadata(NamedTuple):
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()
    damaged: bool = False
    is_from_ultralytics: bool = False


def read_metadata(twins: Sequence[Graph], output_position: int) -> Metadata:
    """The Edge TPU compiler drops it, and Ultralytics adds its own again, so either may have it."""
    # Ultralytics' comes first, since it also poses as TFLite's, with its notes as the label file.
    found = [_from_export_notes(graph.content) for graph in twins]
    found += [_from_tflite_metadata(graph, output_position) for graph in twins if not any(found)]
    return min(filter(None, found), key=lambda metadata: metadata.damaged, default=Metadata())


def _from_export_notes(content: bytes) -> Metadata | None:
    archive = _appended_zip(content)
    name = next((name for name in _EXPORT_NOTES if archive and name in archive.namelist()), None)
    if name is None:
        return None
    try:
        text = _unpack(archive, name).strip()
        notes = json.loads(text) if name.endswith(".json") else ast.literal_eval(text)
        if "names" not in notes:  # another tool's file of that name
            return None
        names = notes["names"]
        if not isinstance(names, list):
            by_id = {int(key): value for key, value in names.items()}
            names = [by_id[class_id] for class_id in range(len(by_id))]
    except (*DAMAGE, AttributeError, KeyError, SyntaxError, MemoryError, RecursionError):
        return Metadata(damaged=True)
    labels = tuple(map(str, names))
    if "task" not in notes:
        return Metadata(labels=labels)
    return Metadata((0,), (255,), labels, is_from_ultralytics=True)


def _from_tflite_metadata(graph: Graph, output_position: int) -> Metadata | None:
    """Field numbers are those of metadata_schema.fbs."""
    if not graph.metadata:
        return None
    metadata = Metadata()
    try:
        for subgraph in Table.root(graph.metadata).tables(3)[:1]:
            for tensor in subgraph.tables(2)[:1]:
                for unit in tensor.tables(4):
                    options = unit.table(1)
                    if options and unit.scalar(0, "B") == _NORMALIZATION_OPTIONS:
                        mean, std = (tuple(options.array(n, "<f4")[:4].tolist()) for n in (0, 1))
                        metadata = Metadata(mean, std)
            for tensor in subgraph.tables(3)[output_position : output_position + 1]:
                for file in tensor.tables(6):
                    if file.scalar(2, "b") in _LABEL_FILE_TYPES:
                        lines = _unpack(_appended_zip(graph.content), file.text(0)).split("\n")
                        return metadata._replace(labels=tuple(filter(None, map(str.strip, lines))))
    except DAMAGE:
        return metadata._replace(damaged=True)
    return metadata


def _appended_zip(content: bytes) -> zipfile.ZipFile | None:
    try:
        return zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError, *DAMAGE):
        return None


def _unpack(archive: zipfile.ZipFile | None, name: str) -> str:
    if archive is None:
        raise ValueError("the packed files are missing")
    try:
        with archive.open(name) as file:
            return decode_text(file.read(_MOST_BYTES))
    except Exception as error:  # zipfile and its decompressors raise a dozen kinds
        raise ValueError("the packed files are damaged") from error
