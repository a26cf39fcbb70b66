"""Opens a model file, and says what it is when it is not a usable .tflite."""

from __future__ import annotations

from pathlib import Path

from ...errors import ModelError
from .flatbuffer import DAMAGE
from .structure import Graph, read_graph

_CONVERT = (
    "Convert it with tf.lite.TFLiteConverter, quantised to 8 bits, then run edgetpu_compiler."
)
_EXPORT = "Export it to TFLite ({}), quantised to 8 bits, then run edgetpu_compiler."


def open_graph(path: Path) -> Graph:
    try:
        if path.is_dir():
            if (path / "saved_model.pb").exists():
                raise ModelError(
                    f"{path} is a TensorFlow SavedModel, not a .tflite file. {_CONVERT}"
                )
            raise ModelError(f"{path} is a folder. Give the .tflite file itself.")
        with path.open("rb") as file:
            head = file.read(2048)
            if head[4:8] != b"TFL3":
                raise ModelError(f"{path} is {_describe(path, head)}")
            content = head + file.read()
    except OSError as error:
        remedy = "Let this user read it" if isinstance(error, PermissionError) else "Check the path"
        raise ModelError(f"Cannot read the model {path}: {error.strerror}. {remedy}.") from None
    try:
        return read_graph(content)
    except DAMAGE:
        raise ModelError(
            f"{path} is a TFLite file that is truncated or damaged ({len(content):,} bytes). "
            "Download or copy it again."
        ) from None


def _describe(path: Path, head: bytes) -> str:
    suffix, text = path.suffix.lower(), head.lower()
    if not head:
        return "empty. Download or copy it again."
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the model. Run `git lfs pull`, or download the raw file."
    if b"<!doctype html" in text or b"<html" in text:
        return "an HTML page, not a model. Download the file from its 'raw' link."
    is_zip = head.startswith(b"PK")
    if head.startswith(b"\x89HDF") or suffix == ".keras" or (is_zip and b"metadata.json" in head):
        return f"a Keras model, not a .tflite file. {_CONVERT}"
    if suffix in (".pt", ".pth") or (is_zip and b"data.pkl" in head):
        return "a PyTorch model, not a .tflite file. " + _EXPORT.format("ai-edge-torch")
    if is_zip or head.startswith(b"\x1f\x8b"):
        return "an archive (or a zipped Keras model). Unpack it and give the .tflite file."
    if suffix == ".pb" or head.startswith(b"\x08\x01\x12"):
        return f"a TensorFlow SavedModel or frozen graph, not a .tflite file. {_CONVERT}"
    if suffix == ".onnx" or (head[0] == 0x08 and head[2:3] in (b"\x12", b"\x3a")):
        return "an ONNX model, not a .tflite file. " + _EXPORT.format("onnx2tf")
    return (
        "not a TFLite model, or is truncated. Give a .tflite file, "
        "or a name from `coralseg models list`."
    )
