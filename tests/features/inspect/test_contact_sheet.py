"""A guessed scaling: the notice, and `coralseg inspect --try`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import CORALSEG, call, error_of, load, plain
from tiny_models import EYE, SQUARE, Net

from coralseg_runtime import Segmenter
from coralseg_runtime.features.inspect import command as inspect
from coralseg_runtime.features.inspect import contact_sheet


def test_the_notice_offers_the_sheet_only_where_nothing_hints_at_the_scaling(caplog):
    Segmenter(Net(SQUARE, "uint8", (1 / 128, 128)).mix(EYE).save("q.tflite")).close()
    Segmenter(Net(SQUARE).mix(EYE).save("m.tflite"), normalize="-1:1").close()
    assert "--try" not in caplog.text
    Segmenter("m.tflite").close()
    assert "--normalize 0:1 (`coralseg inspect --try`" in caplog.text


@pytest.mark.parametrize(
    ("net", "captions"),
    [
        (Net(SQUARE).mix(EYE), 10),
        (Net((1, 64, 64, 1)).mix([[1]]), 5),
        (Net(SQUARE, "uint8").argmax(), 2),
    ],
)
def test_each_cell_is_captioned_with_its_flags(monkeypatch, net, captions):
    drawn, real = [], contact_sheet.cv2.putText
    monkeypatch.setattr(contact_sheet.cv2, "putText", lambda *a: drawn.append(a[1]) or real(*a))
    Image.fromarray(plain(0)).save("in.png")
    assert inspect.main([net.save("m.tflite"), "--try", "in.png", "--output", "sheet.jpg"]) == 0
    flags = [text for text in drawn if text.startswith("--")]
    assert len(set(flags)) == captions and sum(text.endswith("(now)") for text in flags) == 1
    assert captions < 10 or flags[0].startswith("--normalize 0:1 --channel-order rgb")


def test_the_sheet_shows_which_flags_are_right():
    """The foreground needs red from 0.8 to 1, and green above 0: only 0:1 in RGB gives that."""
    scores = [[0, 0, 0], [1, 0, 0], [2, 0, 0], [0, -9, 0]]
    Net(SQUARE).mix(scores, bias=[0, -0.8, -1.8, 0]).save("m.tflite")
    Image.fromarray(plain(0, 60, 120)).save("in.png")
    Path("colors.txt").write_text("0 0 0\n0 255 0\n0 0 0\n0 0 0\n")
    flags = ("--palette", "colors.txt", "--try", "in.png", "--output", "sheet.png")
    call(*CORALSEG, "inspect", "m.tflite", *flags)
    cells = [cell for row in np.vsplit(load("sheet.png"), 2) for cell in np.hsplit(row, 5)]
    assert [cell[200, 400, 1] > 128 for cell in cells] == [True] + [False] * 9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--try in.png", "both or neither"),
        ("--try in.png --output in.png", "would replace"),
        ("--try in.png --output sheet.mp4", ".png or .jpg"),
        ("--try in.png --output absent/sheet.png", "Cannot write"),
    ],
)
@pytest.mark.one_stack
def test_refusals(flags, message):
    Image.fromarray(plain(0)).save("in.png")
    path = Net(SQUARE).mix(EYE).save("m.tflite")
    assert message in error_of(*CORALSEG, "inspect", path, *flags.split(), status=2)
    assert np.array_equal(load("in.png"), plain(0))


def test_a_twin_can_be_named(colors):
    Image.fromarray(plain(0)).save("in.png")
    colors.plain.rename("other.tflite")
    command = (*CORALSEG, "inspect", colors.compiled, "--try", "in.png", "--output", "sheet.png")
    assert "--cpu-model" in error_of(*command, status=1)
    call(*command, "--cpu-model", "other.tflite")
    assert load("sheet.png").any()
