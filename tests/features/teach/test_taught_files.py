"""A taught model's three files, when one model replaces another."""

import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from painting_support import SMALL_BASE, room
from PIL import Image
from support import CORALSEG, call
from teach_support import save_pairs

from coralseg_runtime import ModelError, Segmenter, teach
from coralseg_runtime.model.graph.files import open_graph
from coralseg_runtime.model.graph.writer import write_graph

pytestmark = [pytest.mark.one_stack, pytest.mark.usefixtures("data")]

NAMES = ("floor_edgetpu.tflite", "floor.tflite", "floor.coralseg.json")


def taught(*labels, **options):
    """The room's floor and wall, with their ids in this order."""
    mask = np.full((240, 320), labels.index("wall") + 1, np.uint8)
    mask[120:] = labels.index("floor") + 1
    shutil.rmtree("pairs", ignore_errors=True)
    pairs = save_pairs(Path("pairs"), [(room(), mask)])
    options = {"labels": ["background", *labels], "model": SMALL_BASE, "device": "cpu", **options}
    return teach(pairs, pairs, "floor", **options)


def contents(folder="."):
    return [Path(folder, name).read_bytes() for name in NAMES]


def unstamp():
    """As the first release wrote the files."""
    for name in NAMES[:2]:
        graph = open_graph(Path(name))
        tensors = list(graph.tensors)
        tensors[graph.outputs[0]] = replace(tensors[graph.outputs[0]], name="coralseg/taught")
        Path(name).write_bytes(write_graph(replace(graph, tensors=tuple(tensors))))
    settings = {**json.loads(Path(NAMES[2]).read_text()), "output_tensor": "coralseg/taught"}
    Path(NAMES[2]).write_text(json.dumps(settings))


@pytest.mark.parametrize("is_stamped", [True, False])
def test_the_earlier_model_is_kept_and_no_mix_of_the_two_runs(is_stamped):
    taught("floor", "wall")
    if not is_stamped:
        unstamp()
    old = contents()
    taught("wall", "floor")
    taught("wall", "floor")  # which changes nothing, and so keeps the same earlier one
    assert contents("floor.earlier") == old != contents()
    for mix in itertools.product(*zip(old, contents())):
        for name, content in zip(NAMES, mix):
            Path(name).write_bytes(content)
        if len({content in old for content in mix}) == 1:
            with Segmenter(NAMES[0], device="cpu") as segmenter:
                assert segmenter.labels[segmenter.segment(room()).mask[200, 160]] == "floor"
        else:
            for name in NAMES[:2]:
                with pytest.raises(ModelError, match="not taught together"):
                    Segmenter(name, device="cpu")


def test_teaching_again_clears_what_a_kill_left():
    taught("floor", "wall")
    Path(NAMES[0]).unlink()
    Path(NAMES[2]).write_text('{"version": 1, "output_tensor": "coralseg/taught/other"}')
    left = (".floor.saving/floor.tflite", ".coralseg-a1b2c3d4/floor.tflite")
    for path in map(Path, (*left, ".coralseg-settings/the user's own")):
        path.parent.mkdir()
        path.touch()
    taught("wall", "floor")
    assert {path.name for path in Path().iterdir() if "floor" in path.name} == set(NAMES)
    assert list(Path().glob(".coralseg-*")) == [Path(".coralseg-settings")]


def test_a_crop_teaches_what_the_cropped_pictures_do():
    picture, mask = room(), np.repeat(np.uint8([0, 1]), 120 * 320).reshape(240, 320)
    for folder, part in (("whole", np.s_[:]), ("part", np.s_[:180, 80:])):
        Path(folder).mkdir()
        Image.fromarray(picture[part]).save(f"{folder}/a.png")
        Image.fromarray(mask[part]).save(f"{folder}/a_mask.png")
    teach("part", "part", "part/floor", model=SMALL_BASE, device="cpu")
    flags = ("--images", "whole", "--masks", "whole", "--model", SMALL_BASE, "--device", "cpu")
    done = call(*CORALSEG, "teach", *flags, "--output", "floor", "--crop", "0.25,0,1,0.75")
    assert contents() == contents("part")
    assert "--crop 0.25,0,1,0.75" in done.stdout
