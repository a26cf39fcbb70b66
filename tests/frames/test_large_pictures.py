"""What large pictures need of memory, and what happens when it is not there."""

import json
import os
import shutil
import sys
from pathlib import Path

import cv2
import pytest
from PIL import Image
from support import astronaut, call, run_script

from coralseg_runtime.system.memory import free_bytes

# The kernel's own peak for a child would start from the size of this process.
PEAK = """
import re, sys
from coralseg_runtime.core.command.run import main
main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
CAP = """
import re, resource
def leave(megabytes):
    used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 10**6, resource.RLIM_INFINITY))
"""


def save_photo(path, size_wh=(4000, 3000), **options):
    Image.fromarray(cv2.resize(astronaut(), size_wh)).save(path, **options)
    return path


@pytest.mark.parametrize("size_wh", [(2400, 1600), (4000, 3000)])
def test_a_folder_needs_little_more_than_one_picture(colors, size_wh):
    def peak_mb(source):
        flags = ("--model", colors.plain, "--input", source, "--output", "out")
        return int(run_script(PEAK, *flags)) * 1024 / 1e6

    os.mkdir("d")
    sideways = Image.Exif()
    sideways[0x0112] = 6
    save_photo("d/0.jpg", size_wh, exif=sideways)
    for number in range(1, 5):
        shutil.copy("d/0.jpg", f"d/{number}.jpg")
    one, five = peak_mb("d/0.jpg"), peak_mb("d")
    assert five <= 1.2 * one and five < 300 and len(os.listdir("out")) == 5


@pytest.mark.parametrize(
    ("name", "options", "is_foreseen"),
    [
        ("a.jpg", {}, True),
        ("a.jpg", {}, False),
        ("a.jpg", {"progressive": True, "subsampling": 0}, True),
        ("a.webp", {"method": 0}, True),
        ("a.tif", {"compression": "tiff_lzw", "strip_size": 2**30}, True),
    ],
)
def test_a_good_picture_is_never_called_damaged(name, options, is_foreseen):
    code = f"""{CAP}
import json, pathlib, PIL.Image
from coralseg_runtime.errors import InputError
from coralseg_runtime.frames.pictures import read_picture
from coralseg_runtime.system import memory
PIL.Image.init()
if not {is_foreseen}:
    memory.free_bytes = lambda: 1e12
for megabytes in range(5, 200, 5):
    leave(megabytes)
    try:
        print(json.dumps(read_picture(pathlib.Path({name!r})).shape))
        break
    except InputError as error:
        print(json.dumps(str(error)))
"""
    save_photo(name, (2400, 1600), **options)
    *refusals, shape = map(json.loads, run_script(code).splitlines())
    assert shape == [1600, 2400, 3] and "2400x1600" in refusals[-1]
    assert all("memory" in text and "damaged" not in text for text in refusals), refusals


def run_with_little_left(colors, after, megabytes, status, *flags):
    """Caps the memory once the function `after` is reached, so that start-up is not affected."""
    module, name = after.split(":")
    code = f"""{CAP}
import coralseg_runtime.{module} as module
real = module.{name}
module.{name} = lambda *arguments, **keywords: leave({megabytes}) or real(*arguments, **keywords)
from coralseg_runtime.core.command.main import main_run
main_run()
"""
    # Otherwise malloc would go on from address space that it has reserved already.
    environment = {**os.environ, "MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "100000"}
    command = (sys.executable, "-c", code, "--model", colors.plain, *flags)
    return call(*command, status=status, env=environment).stderr


def test_a_picture_that_will_not_fit_is_refused_and_the_rest_are_done(colors):
    os.mkdir("d")
    save_photo("d/a.jpg"), save_photo("d/b.jpg", (64, 48))
    flags = ("--input", "d", "--output", "out")
    errors = run_with_little_left(colors, "frames.pictures:check_fits", 60, 2, *flags)
    assert "4000x3000, which needs about 96 MB" in errors and "Shrink" in errors
    assert os.listdir("out") == ["b.jpg"]


@pytest.mark.parametrize(
    ("after", "output", "status"),
    [
        ("core.stream.read_ahead:as_upright", "out", 2),
        ("core.overlay:paint", "a.png", 1),
        ("core.overlay:paint", "a.mp4", 1),
    ],
)
def test_running_out_later_gives_the_size_and_no_traceback(colors, after, output, status):
    flags = ("--input", save_photo("in.jpg"), "--output", output)
    errors = run_with_little_left(colors, after, 5, status, *flags)
    assert "Out of memory" in errors and "4000x3000" in errors


def test_an_overlay_that_will_not_fit_is_refused_before_it_is_drawn(colors):
    flags = ("--input", save_photo("in.jpg"), "--output", "out")
    errors = run_with_little_left(colors, "features.recording.pictures:check_fits", 30, 2, *flags)
    assert "The overlay of in.jpg is 4000x3000, which needs about" in errors


@pytest.mark.parametrize(
    ("group", "files", "free"),
    [
        ("0::/a/b", {"a/b/memory.max": "max\n"}, 512_000_000),
        ("0::/a/b", {"a/memory.max": "300\n", "a/memory.stat": "anon 100\nfile 150\n"}, 200),
        ("4:memory:/docker/x", {"memory/memory.limit_in_bytes": "300\n", "memory/memory.stat": "rss 1\ntotal_rss 50\n"}, 250),
    ],
)  # fmt: skip
def test_free_memory_heeds_a_container_or_service(tmp_path, group, files, free):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files["proc/meminfo"] = "MemFree: 9 kB\nMemAvailable:  500000 kB\nSwapFree:  0 kB\n"
    files["proc/self/cgroup"] = f"3:cpu:/other\n{group}\n"
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert free_bytes(tmp_path) == free
