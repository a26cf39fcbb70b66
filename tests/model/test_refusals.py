"""Models and files that cannot work get a message that says why."""

import random
from pathlib import Path

import pytest
from support import CORALSEG, ROOT, error_of
from tiny_models import SQUARE, Net
from tiny_yolo import add_notes, save_yolo

from coralseg_runtime import ModelError, Segmenter
from coralseg_runtime.model import plan
from coralseg_runtime.model.graph.structure import Op
from coralseg_runtime.model.loading import load_model


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mobilenet_v1_0.25_128_quant", "a classifier"),
        ("ssd_mobilenet", "object detector"),
        ("seg_model_sensor_int8", "2 inputs"),
        ("portrait_video_quant", "4 input channels"),
        ("bodypix_mobilenet_v1_075_480_352_16_quant_decoder", "custom op PosenetDecoderOp,"),
    ],
)
def test_unusable_models_are_refused_by_name(data, name, message):
    with pytest.raises(ModelError, match=message):
        Segmenter(data / "unusable_models" / f"{name}.tflite")


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([(1, 116, 8400), (1, 16, 16, 32)], "instance segmentation"),
        ([(1, 84, 8400)], "object detector"),
        ([(1, 100, 4), (1, 100), (1, 100), (1,)], "object detector"),
        ([(1, 1024)], "a classifier"),
        ([(1, 64, 64, 256)], "256 classes"),
    ],
)
def test_other_tasks_are_refused(outputs, message):
    net = Net(SQUARE)
    with pytest.raises(ModelError, match=message):
        Segmenter(net.save("m.tflite", [net.reshape(*shape).head for shape in outputs]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n\n<!DOCTYPE html><html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        ((ROOT / "models/person.tflite").read_bytes()[:100_000], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_model(content, message):
    Path("m.tflite").write_bytes(content)
    assert message in error_of(
        *CORALSEG, "run", "--demo", "--model", "m.tflite", "--jsonl", "-", status=2
    )


def test_a_saved_model_folder():
    Path("saved").mkdir()
    Path("saved/saved_model.pb").touch()
    with pytest.raises(ModelError, match="SavedModel"):
        Segmenter("saved")


@pytest.mark.parametrize("which", ["tiny", "yolo", "matte", "metadata"])
def test_mutated_models_load_or_give_a_clear_error(request, colors, which):
    path = colors.compiled
    if which == "yolo":
        path = Path(add_notes(save_yolo("y.tflite", [], size_hw=(32, 32), step=0.02), "abc"))
    if which == "matte":
        net = Net(SQUARE).mix([[1, 1, 1]]).sigmoid()
        path = Path(net.op(Op.MUL, net.shape, [net.constant(255, "float32")]).save("s.tflite"))
    if which == "metadata":
        path = request.getfixturevalue("data") / "other_models/deeplabv3_257_metadata.tflite"
    original, chance, refused = path.read_bytes(), random.Random(5), 0
    for _ in range({"tiny": 1500, "metadata": 80}.get(which, 500)):
        content = bytearray(original)
        for _ in range(chance.randint(1, 4)):  # the structure lies at the two ends
            place = chance.randrange(min(len(content), 3000)) * chance.choice((1, -1))
            content[place] = chance.choice((0, 1, 127, 255, chance.randrange(256)))
        Path("m.tflite").write_bytes(content)
        try:
            plan.plans_for(load_model("m.tflite", {}).description, optimize=True)
        except ModelError as error:
            assert "m.tflite" in str(error)
            refused += 1
    assert refused
