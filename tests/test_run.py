"""`coralseg-run` on files: inputs, outputs, flags and exit statuses."""

import os
import pty
import resource
import struct
import subprocess
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import (
    RUN,
    astronaut,
    call,
    error_of,
    load,
    missing,
    need,
    plain,
    read_video,
    records,
    save_video,
    stripes,
)

from coralseg_runtime.sources.pictures import read_picture


@pytest.fixture
def run(colors):
    Image.fromarray(stripes()[0]).save("in.png")
    return (*RUN, "--model", colors.plain)


def test_a_picture_to_overlay_mask_and_json(run):
    done = call(
        *run,
        "--input",
        "in.png",
        "--output",
        "new/out.png",
        "--masks",
        "masks",
        "--jsonl",
        "-",
        "--keep_aspect_ratio",
        "--normalize",
        "-1:1",
    )
    (line,) = records(done.stdout)
    assert {"sequence", "time", "device", "latency_ms"} <= set(line) and line["path"] == "in.png"
    mask = Image.open("masks/in.png")
    assert mask.mode == "P" and (np.array(mask) == stripes()[1]).mean() > 0.97
    assert line["coverage"]["red"] == pytest.approx((np.array(mask) == 0).mean())
    expected = 0.45 * stripes()[0] + 0.55 * load("masks/in.png")
    differs = np.abs(load("new/out.png") - expected).max(axis=2) > 1
    assert differs[:60, :120].any() and not differs[60:].any()  # the legend, and nothing else


def exif_with_orientation(value):
    return b"Exif\0\0II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x0112, 3, 1, value, 0, 0)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (1, lambda a: a), (2, np.fliplr), (3, lambda a: np.rot90(a, 2)), (4, np.flipud),
        (5, lambda a: a.swapaxes(0, 1)), (6, np.rot90), (7, lambda a: np.rot90(a, 2).swapaxes(0, 1)), (8, lambda a: np.rot90(a, -1)),
    ],
)  # fmt: skip
def test_exif_orientation(orientation, stored):
    upright = astronaut()[:200, :300]
    Image.fromarray(np.ascontiguousarray(stored(upright))).save(
        "a.jpg", exif=exif_with_orientation(orientation), quality=95
    )
    assert np.abs(read_picture(Path("a.jpg")) - upright.astype(int)).mean() < 4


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


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv"])
def test_video_to_video(run, suffix):
    save_video("in.avi", [plain(n % 3) for n in range(20)], fps=12)
    call(
        *run,
        "--input",
        "in.avi",
        "--output",
        f"out.{suffix}",
        "--masks",
        "masks",
        "--opacity",
        0,
        "--no-legend",
    )
    frames, fps = read_video(f"out.{suffix}")
    assert fps == 12 and [2 - frame[9, 9].argmax() for frame in frames] == [
        n % 3 for n in range(20)
    ]
    assert sorted(os.listdir("masks"))[-1] == "000019.png"


def test_a_truncated_video_is_not_a_success(run):
    content = Path(save_video("in.avi", [astronaut()] * 20)).read_bytes()
    Path("in.avi").write_bytes(content[: len(content) // 2])
    assert "of its 20 frames" in error_of(*run, "--input", "in.avi", status=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "one source"),
        (("--demo", "--camera", "0"), "one source"),
        (("--input", "absent.jpg"), "no file"),
        (("--input", "*.jpeg"), "no pictures"),
        (("--input", __file__), "not a picture or video"),
        (("--camera", "in.png"), "Use --input"),
        (("--demo", "--opacity", "2"), "from 0 to 1"),
        (("--demo", "--size", "big"), "WIDTHxHEIGHT"),
        (("--demo", "--output", "a.xyz"), ".mp4"),
        (("--demo", "--masks", "in.png/x"), "Cannot make the folder"),
        (("--demo", "--serve", "http"), "HOST:PORT"),
        (("--input", "in.png", "--labels", "absent.txt"), "no labels file"),
    ],
)
def test_wrong_arguments_exit_with_2(run, flags, message):
    assert message in error_of(*run, *flags, status=2)


def test_flags_from_the_environment(run, monkeypatch):
    for name, value in {
        "DEMO": "yes",
        "FRAMES": "2",
        "JSONL": "-",
        "SIZE": "80x60",
        "NO_OPTIMIZE": "0",
    }.items():
        monkeypatch.setenv(f"CORALSEG_{name}", value)
    assert [line["width"] for line in records(call(*run).stdout)] == [80, 80]
    assert [line["width"] for line in records(call(*run, "--input", "in.png").stdout)] == [192]
    monkeypatch.setenv("CORALSEG_FRAMES", "many")
    assert "CORALSEG_FRAMES" in error_of(*run, status=2)


@pytest.mark.parametrize(
    ("source", "shown"),
    [(("--demo", "--frames", "20"), b" fps | "), (("--input", "in.png"), b"0/1")],
)
def test_progress_is_shown_on_a_terminal_only(run, source, shown):
    command = [*map(str, run), *source, "--jsonl", "out.jsonl"]
    assert shown.decode() not in call(*command).stderr
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "30"], stdin=theirs, check=True)
    subprocess.run(command, stderr=theirs, check=True)
    assert shown in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_ends_the_run(run, start):
    process = start(*run, "--demo", "--jsonl", "-", stdout=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert (
        process.wait(20) == 1
        and process.err.count("error:") == 1
        and "closed its pipe" in process.err
    )


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        (("--output", "out.mp4"), 900_000),
        (("--jsonl", "out.jsonl"), 1000),
        (("--output", "out"), 1000),
    ],
)
def test_running_out_of_room_leaves_whole_files(run, flags, limit):
    error = error_of(
        *run,
        "--demo",
        *flags,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "space" in error
    if flags[1] == "out.mp4":
        assert f"after {len(read_video('out.mp4')[0])} frames" in error
    elif flags[1] == "out.jsonl":
        assert Path("out.jsonl").read_text().endswith("}\n")
    else:
        assert os.listdir("out") == []


def test_a_video_is_finished_before_a_real_disk_fills(run):
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        missing("needs mount namespaces, for a small disk")
    script = 'mkdir disk && mount -t tmpfs -o size=1m none disk && "$@"; status=$?; cp disk/out.mp4 .; exit $status'
    error = error_of(
        "unshare",
        "-rm",
        "sh",
        "-c",
        script,
        "sh",
        *run,
        "--demo",
        "--output",
        "disk/out.mp4",
        status=1,
    )
    assert f"after {len(read_video('out.mp4')[0])} frames" in error


def test_a_photograph_beside_the_input_is_not_overwritten(run):
    Path("in.jpg").write_text("precious")
    assert "overwrite in.jpg" in error_of(*run, "--input", "in.png", "--output", "./", status=2)


def test_twelve_bits_in_a_16_bit_file_are_not_black():
    cv2.imwrite("a.png", np.uint16([[0, 2048, 4095]]))
    assert read_picture(Path("a.png"))[0, :, 0].tolist() == [0, 128, 255]


def test_an_infinite_pixel_does_not_blacken_the_rest():
    Image.fromarray(np.float32([[0.2, 1, np.inf, np.nan]])).save("a.tif")
    assert read_picture(Path("a.tif"))[0, :, 0].tolist() == [51, 255, 255, 0]
