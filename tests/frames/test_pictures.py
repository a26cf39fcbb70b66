"""Pictures as people save them, and the files made of them."""

import os
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import (
    astronaut,
    call,
    error_of,
    plain,
    records,
)

from coralseg_runtime.core.sources import open_input
from coralseg_runtime.errors import InputError
from coralseg_runtime.frames.pictures import read_picture


def exif_with_orientation(value):
    return b"Exif\0\0II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x0112, 3, 1, value, 0, 0)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (1, lambda a: a), (2, np.fliplr), (3, lambda a: np.rot90(a, 2)), (4, np.flipud),
        (5, lambda a: a.swapaxes(0, 1)), (6, np.rot90), (7, lambda a: np.rot90(a, 2).swapaxes(0, 1)), (8, lambda a: np.rot90(a, -1)),
    ],
)  # fmt: skip
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_exif_orientation(orientation, stored, name):
    upright = cv2.resize(astronaut(), (700, 400))  # more than one strip
    Image.fromarray(np.ascontiguousarray(stored(upright))).save(
        name,
        exif=exif_with_orientation(orientation),
        **({} if name == "a.tif" else {"quality": 95}),
    )
    assert np.abs(read_picture(Path(name)) - upright.astype(int)).mean() < 4


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("L", "png"),
        ("LA", "png"),
        ("RGBA", "png"),
        ("P", "png"),
        ("P", "gif"),
        ("CMYK", "jpg"),
        ("I;16", "png"),
        ("I;16", "tif"),
    ],
)
def test_picture_modes(mode, suffix):
    picture = Image.fromarray(astronaut())
    expected = np.array(picture.convert("L").convert("RGB") if mode[0] in "LI" else picture)
    if mode == "I;16":
        cv2.imwrite(f"a.{suffix}", expected[..., 0].astype(np.uint16) * 257)
    else:
        (picture.quantize() if mode == "P" else picture.convert(mode)).save(f"a.{suffix}")
    assert np.abs(read_picture(Path(f"a.{suffix}")) - expected.astype(int)).mean() < 5


def test_transparent_pixels_are_white():
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save("a.png")
    assert (read_picture(Path("a.png")) == 255).all()


def test_a_folder_with_awkward_names_and_a_bad_file(run):
    Path("d").mkdir()
    for class_id, name in enumerate(("straße 猫.JPG", "a.png", "a.bmp")):
        Image.fromarray(plain(class_id)).save(f"d/{name}")
    for name in ("bad.jpg", "._a.png", "notes.txt"):
        Path("d", name).write_text("no picture")
    done = call(*run, "--input", "d", "--output", "out", "--masks", "masks", status=2)
    assert "bad.jpg" in done.stderr and "1 of 4" in done.stderr
    masks = {path.name: np.array(Image.open(str(path)))[9, 9] for path in Path("masks").iterdir()}
    assert (
        masks == {"straße 猫.png": 0, "a.png.png": 1, "a.bmp.png": 2}
        and len(os.listdir("out")) == 3
    )
    assert [line["path"] for line in records(call(*run, "--input", "d/a.*").stdout)] == [
        "d/a.bmp",
        "d/a.png",
    ]


@pytest.mark.parametrize("side", [8000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(run, side):
    content = bytearray(Path("in.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("huge.png").write_bytes(content)
    assert "50 megapixels" in error_of(*run, "--input", "huge.png", status=2)


@pytest.mark.parametrize(
    "flags",
    [("--output", "./in.png"), ("--masks", "."), ("--jsonl", "in.png"), ("--output", "link.png")],
)
def test_an_input_is_never_overwritten(run, flags):
    os.symlink("in.png", "link.png")
    before = Path("in.png").read_bytes()
    assert "overwrite" in error_of(*run, "--input", "in.png", *flags, status=2)
    assert Path("in.png").read_bytes() == before


def test_a_photograph_beside_the_input_is_not_overwritten(run):
    Path("in.jpg").write_text("precious")
    assert "overwrite in.jpg" in error_of(*run, "--input", "in.png", "--output", "./", status=2)


def test_twelve_bits_in_a_16_bit_file_are_not_black():
    cv2.imwrite("a.png", np.uint16([[0, 2048, 4095]]))
    assert read_picture(Path("a.png"))[0, :, 0].tolist() == [0, 128, 255]


def test_an_infinite_pixel_does_not_blacken_the_rest():
    Image.fromarray(np.float32([[0.2, 1, np.inf, np.nan]])).save("a.tif")
    assert read_picture(Path("a.tif"))[0, :, 0].tolist() == [51, 255, 255, 0]


@pytest.mark.parametrize("name", ["a.gif", "a.tif", "a.png", "a.webp", "a.mpo"])
def test_the_first_of_several_frames_is_used_with_a_notice(name, caplog):
    first, second = (Image.fromarray(plain(class_id)) for class_id in (2, 0))
    first.save(name)
    read_picture(Path(name))
    assert not caplog.text
    first.save(name, save_all=True, append_images=[second])
    assert read_picture(Path(name))[9, 9].argmax() == 2
    assert ("only the first" in caplog.text) == (name != "a.mpo")  # a phone's depth map


HEIC = b"\0\0\0\x1cftypheic\0\0\0\0mif1heicmiaf" + bytes(99)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.heic", HEIC, "HEIC.*heif-convert"),
        ("a.jpg", HEIC, "HEIC"),
        ("a.hif", HEIC, "HEIC"),
        ("a.jxl", b"\xff\x0a" + bytes(99), "JPEG XL.*djxl"),
        ("a.pdf", b"%PDF-1.7\n", "PDF"),
        ("a.svg", b'<?xml version="1.0"?>\n<svg/>', "SVG"),
        ("a.DNG", cv2.imencode(".tif", plain(0))[1].tobytes(), "raw file"),
        ("a.tif", cv2.imencode(".tif", np.ones((4, 4, 3)))[1].tobytes(), "depth or channels"),
        ("a.jpg", b"<html>Not found</html>", "not a picture"),
        ("a.png", b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_format_is_named_and_not_called_damaged(name, content, words):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=words) as caught:
        list(open_input(name).frames())
    assert "damaged" not in str(caught.value)


def test_half_a_jpeg_is_called_damaged():
    Path("a.jpg").write_bytes(cv2.imencode(".jpg", astronaut())[1][:9000].tobytes())
    with pytest.raises(InputError, match="damaged or cut short"):
        read_picture(Path("a.jpg"))


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("trip [2024]", ["trip [2024]/a1.png", "trip [2024]/b [1].png"]),
        ("trip [2024]/*.png", ["trip [2024]/a1.png", "trip [2024]/b [1].png"]),
        ("trip [2024]/a[0-9].png", ["trip [2024]/a1.png"]),
        ("**/trip [2024]/a*", ["trip [2024]/a1.png"]),
        ("*/b [1].*", ["trip [2024]/b [1].png"]),
        ("trip [0-9]/*.png", ["trip 2/a1.png"]),
    ],
)
def test_brackets_in_a_pattern(pattern, found):
    for path in map(Path, ["trip [2024]/a1.png", "trip [2024]/b [1].png", "trip 2/a1.png"]):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert open_input(pattern).paths == list(map(Path, found))
    assert open_input(os.path.abspath(pattern)).paths == [Path(p).absolute() for p in found]


def test_inputs_that_share_a_stem_keep_their_whole_names(run):
    for path in map(Path, ["d/x/a.png", "d/y/A.jpg", "d/y/b.png"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(plain(0)).save(path)
    call(*run, "--input", "d/**/*", "--output", "out")
    assert sorted(map(str, Path("out").rglob("*.jpg"))) == [
        "out/b.jpg",
        "out/x/a.png.jpg",
        "out/y/A.jpg.jpg",
    ]
