"""Coral's real files, on the CPU and through the stand-in TPU."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import astronaut, call, load, records

from coralseg_runtime import Segmenter
from coralseg_runtime.engine import host
from coralseg_runtime.engine.runtime import LITERT, make_interpreter, runtime_for
from coralseg_runtime.model.catalogue import catalogue
from coralseg_runtime.model.graph.flatbuffer import Table
from coralseg_runtime.model.graph.structure import read_graph
from coralseg_runtime.model.graph.writer import write_graph

CASES = [
    ("deeplab-pascal", "bird"),
    ("deeplab-pascal-dm05", "bird"),
    ("deeplab-cityscapes", "cityscapes"),
]


def plain_file(data, name):
    return data / "coral" / catalogue()[name].plain.name


def own_output(path, rgb):
    interpreter = make_interpreter(runtime_for("cpu"), path.read_bytes(), 2)
    interpreter.set_tensor(0, rgb[None])
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]


@pytest.mark.parametrize("name", dict(CASES))
def test_a_rewritten_file_holds_the_tpus_program_whole_and_once(data, name):
    """The stand-in never reads the program, so only this would notice damage to it."""

    def program(content):
        return Table.root(content).tables(2)[0].tables(3)[0].array(5, "u1").tobytes()

    original = (data / "coral" / catalogue()[name].compiled.name).read_bytes()
    rewritten = write_graph(read_graph(original))
    assert len(program(original)) > len(original) / 2 and program(rewritten) == program(original)
    assert rewritten.count(program(original)) == 1 and rewritten.index(original) % 16 == 0


@pytest.mark.parametrize(("name", "picture"), CASES)
def test_cut_and_decoder_keep_the_files_own_mask(data, rig, monkeypatch, name, picture):
    rgb = load(data / "images" / f"{picture}_segmentation.bmp")
    expected = own_output(plain_file(data, name), rgb)
    rig.replay(plain_file(data, name), rgb)
    with Segmenter(name, device="edgetpu", optimize=False) as segmenter:
        assert np.array_equal(segmenter.segment(rgb).mask, expected)
    monkeypatch.setattr(host, "to_int8", lambda graph: None)  # which changes the weights
    for device, in_float in (("edgetpu", True), ("edgetpu", False), ("cpu", False)):
        monkeypatch.setattr(host, "_FLOAT_IS_FASTER", in_float)
        with Segmenter(name, device=device) as segmenter:
            result = segmenter.segment(rgb)
        assert result.device == device
        assert result.confidence is not None, "the tail was not cut"
        assert (result.mask == expected).mean() >= 0.999


@pytest.mark.parametrize(
    ("name", "picture", "least", "classes"),
    [
        ("deeplab-pascal", "bird", 0.97, {"background": 0, "bird": 3}),
        ("deeplab-cityscapes", "cityscapes", 0.91, {"road": 0, "vegetation": 8, "car": 13}),
    ],
)
def test_accuracy_on_corals_reference_masks(data, name, picture, least, classes):
    """Not the half-width model: its untouched file scores 0.96 on the bird."""
    truth = np.array(Image.open(str(data / "images" / f"{picture}_segmentation_mask.bmp")))
    with Segmenter(name, device="cpu") as segmenter:
        result = segmenter.segment(data / "images" / f"{picture}_segmentation.bmp")
    assert (result.mask == truth)[truth != 255].mean() >= least
    for label, class_id in classes.items():
        assert result.mask_of(label)[truth == class_id].mean() > 0.8


def test_only_a_real_background_is_transparent(data):
    for name, picture, first_is_clear in (
        ("deeplab-pascal-dm05", "bird", True),
        ("deeplab-cityscapes", "cityscapes", False),
    ):
        with Segmenter(name, device="cpu") as segmenter:
            result = segmenter.segment(data / "images" / f"{picture}_segmentation.bmp")
        solid, first = result.overlay(opacity=1), result.mask == 0
        assert (
            solid[first] == (result.frame.image[first] if first_is_clear else (128, 64, 128))
        ).all()


@pytest.mark.parametrize(("tpus", "device"), [(1, "edgetpu"), (0, "cpu")])
def test_headline_command(data, rig, tpus, device):
    bird = load(data / "images" / "bird_segmentation.bmp")[:480, :512]
    rig.show(bird)
    rig.replay(plain_file(data, "deeplab-pascal"), bird)
    rig.set("tpu_count", tpus)
    command = (
        Path(sys.executable).with_name("coralseg-run"),
        "--model",
        "deeplab_edgetpu.tflite",
        "--camera",
        "0",
    )
    done = call(
        *command,
        "--frames",
        2,
        env={**os.environ, "SSH_CONNECTION": "192.0.2.1 5 192.0.2.2 22", "USER": "mendel"},
    )
    assert "means deeplab-pascal" in done.stderr and "http://127.0.0.1:" in done.stderr
    assert "ssh -L" in done.stderr and "mendel@192.0.2.2" in done.stderr
    assert done.stderr.count("Falling back to the CPU") == (device == "cpu")
    (line,) = records(call(*command, "--frames", 1, "--jsonl", "-").stdout)
    assert line["device"] == device and 0.15 < line["coverage"]["bird"] < 0.3


def test_renamed_files_keep_their_labels_and_twin(data, rig, monkeypatch):
    monkeypatch.delenv("CORALSEG_MODEL_DIR")
    for file, name in zip(
        catalogue()["deeplab-cityscapes"].files, ("a.tflite", "b_edgetpu.tflite")
    ):
        shutil.copy(data / "coral" / file.name, name)
    rig.set("tpu_count", 0)
    with Segmenter("a.tflite") as segmenter:
        assert (segmenter.device, segmenter.labels[0], segmenter.labels[13]) == (
            "cpu",
            "road",
            "car",
        )
    with Segmenter("b_edgetpu.tflite") as segmenter:  # plain, whatever its name says
        assert segmenter.device == "cpu"


def test_int8_is_used_only_on_litert(data, monkeypatch):
    loaded = []
    monkeypatch.setattr(
        host,
        "make_interpreter",
        lambda *a, **k: loaded.append(make_interpreter(*a, **k)) or loaded[-1],
    )
    Segmenter("deeplab-pascal-dm05", device="cpu").close()
    (interpreter,) = loaded
    has_int8 = any(detail["dtype"] == np.int8 for detail in interpreter.get_tensor_details())
    assert has_int8 == (runtime_for("cpu") == LITERT)


@pytest.mark.hardware
@pytest.mark.parametrize(("name", "least"), [("deeplab-pascal", 0.97), ("deeplab-cityscapes", 0.9)])
def test_a_real_tpu_agrees_with_the_cpu(monkeypatch, name, least):
    monkeypatch.undo()  # the user's own cache, and the real download
    with Segmenter(name, device="edgetpu") as tpu, Segmenter(name, device="cpu") as cpu:
        assert (tpu.segment(astronaut()).mask == cpu.segment(astronaut()).mask).mean() > least
