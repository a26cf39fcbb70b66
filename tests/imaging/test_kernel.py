"""Masks, counts and overlays against the dense reference: with the native kernel, and with numpy."""

import os
import platform
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kernel_cases import axes, check_case, dense, random_case
from support import ROOT, call, missing, need, report_of

from coralseg_runtime import Segmentation
from coralseg_runtime.imaging import kernel, native
from coralseg_runtime.imaging.axis import Axis
from coralseg_runtime.imaging.grid import Grid
from coralseg_runtime.imaging.layers import decode_layers
from coralseg_runtime.imaging.overlay import Tinting

BUILT = Path(kernel.__file__).with_name("libkernel.so")
SOURCE = BUILT.with_name("kernel.c")
many = settings(
    max_examples=60 if platform.machine() == "aarch64" else 150,  # emulated, so slow
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
seeds = st.integers(0, 2**31)


@pytest.fixture
def built(monkeypatch):
    try:
        monkeypatch.setattr(kernel, "library", kernel.load(BUILT))
    except OSError as error:
        missing(f"needs the native kernel, which `pip install -e .` builds: {error}")


@pytest.fixture(params=["native", "numpy"])
def either(request, monkeypatch):
    monkeypatch.setattr(kernel, "library", None)
    if request.param == "native":
        request.getfixturevalue("built")
    assert kernel.name() == request.param


def mask_of(scores, size_hw, align, rounded=False):
    return decode_layers(scores, *axes(scores, size_hw, align), size_hw, rounded).mask


@many
@given(seeds)
def test_every_layer_agrees_with_the_dense_reference(either, seed):
    check_case(random_case(seed))


@many
@given(seeds, st.sampled_from([1, 2, 4, 16]), st.sampled_from([2, 5, 120]))
def test_rounding_equals_a_quantised_resize_and_argmax_with_its_ties(either, seed, stride, spread):
    random = np.random.RandomState(seed)
    scores = random.randint(-spread, spread, random.randint(2, 8, 3)).astype(np.int8)
    size_hw = tuple((side - 1) * stride + 1 for side in scores.shape[:2])
    expected = np.floor(dense(scores, size_hw, "corners") + 0.5).argmax(axis=2)
    assert np.array_equal(mask_of(scores, size_hw, "corners", rounded=True), expected)


def test_a_class_that_wins_no_corner_can_win_the_middle(either):
    scores = np.array([[[10, 0, 7], [0, 10, 7]]] * 2, np.uint8)
    assert mask_of(scores, (3, 3), "corners")[0].tolist() == [0, 2, 1]


def test_an_exact_tie_goes_to_the_lower_id(either):
    scores = np.array([[[0, 8, 8], [8, 0, 0]]] * 2, np.uint8)
    assert mask_of(scores, (2, 9), "corners")[0].tolist() == [1] * 4 + [0] * 5


def test_a_tie_on_a_cells_edge_does_not_spread_into_the_next_cell(either):
    """Row 7 of 27 lies a rounding error short of a grid row, where ties can go either way."""
    for seed in range(100):
        scores = np.random.RandomState(seed).randint(0, 3, (9, 12, 3)).astype(np.uint8)
        reference = dense(scores, (27, 70), "centers")
        mask = mask_of(scores, (27, 70), "centers")[..., None].astype(int)
        assert (reference.max(2) - np.take_along_axis(reference, mask, 2)[..., 0]).max() < 1e-3


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_large_noisy_grid_matches_pixel_for_pixel(either, dtype):
    scores = (np.random.RandomState(0).rand(33, 33, 5) * 255).astype(dtype)
    expected = dense(scores, (720, 1001), "centers").argmax(axis=2)
    assert (mask_of(scores, (720, 1001), "centers") == expected).mean() > 0.9995


@pytest.mark.parametrize(("kind", "level"), [("probabilities", 0.3), ("logits", np.log(3 / 7))])
def test_a_lone_channel_is_held_against_its_threshold(either, kind, level):
    values = np.random.RandomState(0).randint(0, 256, (9, 9, 1)).astype(np.uint8)
    grid = Grid(values, kind, *axes(values, (50, 61), "corners"), 1 / 64, 128, threshold=0.3)
    expected = (dense(values, (50, 61), "corners")[..., 0] - 128) / 64 > level
    assert (grid.mask((50, 61)) == expected).mean() > 0.999


def test_one_pass_serves_the_overlay_the_mask_the_json_and_a_zone(built, monkeypatch):
    calls, render = [], native._render
    monkeypatch.setattr(native, "_render", lambda *args: calls.append(1) or render(*args))
    for first in (Segmentation.overlay, Segmentation.to_dict):
        result = Segmentation.from_mask([[0, 1], [1, 1]], ["background", "person"])
        first(result)
        assert result.to_dict()["coverage"] == {"person": 0.75, "background": 0.25}
        assert result.coverage("person", (0, 0, 1, 0.5)) == 0.5 and result.mask.sum() == 3
    assert len(calls) == 2


GOOD = {
    "values": np.zeros((2, 2, 3), np.uint8),
    "axis": Axis(0.5),
    "size_hw": (4, 5),
    "image": np.zeros((4, 5, 3), np.uint8),
    "palette": np.zeros((256, 3), np.uint8),
    "shown": [1],
    "opacity": 0.5,
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("values", np.zeros(s, np.uint8)) for s in [(2,), (0, 2, 3), (2, 2, 257), (1, 2, 2, 3)]),
        ("values", np.zeros((2, 2), np.int64)),
        *(("axis", axis) for axis in [Axis(-1), Axis(np.nan), Axis(np.inf), Axis(1, np.nan)]),
        *(("size_hw", size) for size in [(0, 5), (4, -5), (4, 1 << 31), (4, 5, 1)]),
        *(("image", np.zeros(shape, np.uint8)) for shape in [(4, 4, 3), (4, 5), (4, 5, 4)]),
        ("image", np.zeros((4, 5, 3), np.float32)),
        ("palette", np.zeros((21, 3), np.uint8)),
        *(("shown", ids) for ids in [[256], [-1]]),
        *(("opacity", opacity) for opacity in [1.5, np.nan]),
    ],
)
def test_a_wrong_argument_never_reaches_the_kernel(built, monkeypatch, name, value):
    def decode(values, axis, size_hw, **tinting):
        return decode_layers(values, axis, axis, size_hw, tinting=Tinting(**tinting))

    assert decode(**GOOD).counts[0] == 20
    monkeypatch.setattr(kernel.library, "render", lambda *_: pytest.fail("it was called"))
    with pytest.raises(ValueError):
        decode(**{**GOOD, name: value})


def compile_kernel(*flags, crc=None):
    need("cc")
    crc = zlib.crc32(SOURCE.read_bytes()) if crc is None else crc
    warnings = ("-Wall", "-Wextra", "-Werror")
    call("cc", "-shared", "-fPIC", f"-DSOURCE_CRC={crc}u", *warnings, *flags, SOURCE, "-lm")
    return Path("a.out").resolve()


@pytest.mark.one_stack
def test_a_build_of_other_source_is_not_used():
    with pytest.raises(OSError, match="another version"):
        kernel.load(compile_kernel(crc=1))


@pytest.mark.one_stack
def test_the_sanitizers_find_nothing():
    sanitize = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
    library = compile_kernel("-O2", "-g", *sanitize)
    environment = {
        **os.environ,
        "LD_PRELOAD": call("cc", "-print-file-name=libasan.so").stdout.strip(),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python's own
        "OPENBLAS_NUM_THREADS": "1",
    }
    done = call(sys.executable, ROOT / "tests/kernel_cases.py", library, 300, env=environment)
    assert done.stdout == "done\n"

    overrun = (  # to show that they would
        "import numpy, sys; from coralseg_runtime.imaging import kernel\n"
        "mask, counts = numpy.zeros((9, 9), 'u1'), numpy.zeros(256, 'i8')\n"
        "kernel.load(sys.argv[1]).render(0, mask.ctypes.data, 10, 9, counts.ctypes.data, 0, 0, 0)"
    )
    command = [sys.executable, "-c", overrun, str(library)]
    failed = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert "heap-buffer-overflow" in failed.stderr


@pytest.mark.one_stack
def test_doctor_says_which_is_in_use(built, monkeypatch):
    def check():
        return next(check for check in report_of("doctor")["checks"] if check["name"] == "kernel")

    assert check()["detail"].startswith("native")
    monkeypatch.setenv("CORALSEG_KERNEL", "numpy")
    forced = check()
    assert forced["detail"].startswith("numpy") and "CORALSEG_KERNEL" in forced["fix"]
