"""Labels as pictures of ids or colours, which `eval` and `teach` read."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from labelled_support import RED_FLOOR, TRUTH, write
from support import plain

from coralseg_runtime.errors import InputError
from coralseg_runtime.features.labelled.labelled import read_labelled


@pytest.fixture(autouse=True)
def picture(isolated):
    write("images/a.jpg", plain(0))


@pytest.mark.parametrize(
    ("mask", "labels", "names", "ids"),
    [
        (TRUTH, None, ("background", "class 1", "class 2"), [0, 1, 2]),
        (np.uint8([0, 255, 0])[TRUTH], None, ("background", "foreground"), [0, 1, 0]),
        (np.uint8([0, 1, 255])[TRUTH], ["floor"], ("background", "floor"), [0, 1, 255]),
        (RED_FLOOR, None, ("background", "foreground"), [0, 1, 0]),
        (RED_FLOOR, ["background", "floor"], ("background", "floor"), [0, 1, 0]),
        (TRUTH, ["Unlabeled", "floor", "plant"], ("background", "floor", "plant"), [0, 1, 2]),
    ],
)
def test_masks_that_carry_no_names(mask, labels, names, ids):
    pictures = read_labelled(Path("images"), write("masks/a.png", mask).parent, labels)
    assert pictures.classes.names == names
    assert np.array_equal(next(iter(pictures)).mask, np.array(ids)[TRUTH])


def test_a_blank_mask_among_black_and_white_ones_is_unlabelled():
    write("images/b.jpg", plain(0))
    write("masks/a.png", np.uint8([0, 255, 0])[TRUTH])
    write("masks/b.png", TRUTH | 255)
    first, blank = read_labelled(Path("images"), Path("masks"))
    assert np.array_equal(first.mask, TRUTH == 1) and (blank.mask == 255).all()


def test_masks_of_background_strokes_alone_are_refused():
    write("masks/a.png", np.uint8(np.where(np.arange(64) < 3, 0, TRUTH | 255)))
    with pytest.raises(InputError, match=r"nearly all 255.*unlabelled.*as 1"):
        list(read_labelled(Path("images"), Path("masks"), ["floor"]))


# Half of the floor's colour is the plant's.
COLOURS = {"floor": (200, 0, 0), "plant": (100, 0, 0)}
COLOURED = np.uint8([(0, 0, 0), *COLOURS.values()])[TRUTH]


@pytest.mark.parametrize("file", ["soft.png", "soft.jpg", "hard.jpg"])
@pytest.mark.parametrize(
    ("mask", "labels", "ids"),
    [
        (np.uint8([0, 255, 0])[TRUTH], ["floor"], [0, 1, 0]),
        (np.uint8([0, 255, 0])[TRUTH], None, [0, 1, 0]),
        (RED_FLOOR, None, [0, 1, 0]),
        (COLOURED, COLOURS, [0, 1, 2]),
        (np.uint8([0, 255, 128])[TRUTH], {"floor": [255] * 3, "plant": [128] * 3}, [0, 1, 2]),
        (np.uint8([0, 40, 20])[TRUTH], None, [0, 40, 20]),
    ],
)
def test_soft_edges_and_jpeg_noise_are_unlabelled(mask, labels, ids, file):
    write("images/a.jpg", plain(0, 480, 640))
    mask, truth = (pixels.repeat(10, 0).repeat(10, 1)[3:, 3:] for pixels in (mask, TRUTH))
    mask, truth = (
        cv2.resize(p, (640, 480), interpolation=cv2.INTER_NEAREST) for p in (mask, truth)
    )
    write(f"masks/a{file[4:]}", cv2.GaussianBlur(mask, (5, 5), 0) if "soft" in file else mask)
    (each,) = read_labelled(Path("images"), Path("masks"), labels)
    is_labelled = each.mask != 255
    assert is_labelled.mean() > 0.9
    assert (each.mask != np.array(ids)[truth])[is_labelled].mean() < 0.002


def test_black_is_the_background_of_a_list_without_it():
    pictures = read_labelled(Path("images"), write("masks/a.png", COLOURED).parent, COLOURS)
    assert pictures.classes.names == ("background", "floor", "plant")
    assert np.array_equal(next(iter(pictures)).mask, TRUTH)


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 0, 90), (9, 200, 9)])
def test_another_colour_that_the_list_lacks_is_named(colour):
    write("masks/a.png", np.uint8([colour, *COLOURS.values()])[TRUTH])
    with pytest.raises(InputError, match=str(colour)):
        list(read_labelled(Path("images"), Path("masks"), COLOURS))
    (each,) = read_labelled(Path("images"), Path("masks"), {**COLOURS, "unlabelled": colour})
    assert np.array_equal(each.mask, np.array([255, 0, 1])[TRUTH])


def test_a_black_mask_is_learnt_as_an_empty_scene_with_a_note(caplog):
    write("images/b.jpg", plain(0))
    write("masks/a.png", TRUTH)
    write("masks/b.png", TRUTH * 0)
    assert len(read_labelled(Path("images"), Path("masks"))) == 2
    assert "1 masks are all black, such as masks/b.png" in caplog.text
