"""Segmenter, its results and file streams, as robot code uses them."""

import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import call, plain, save_video, stripes, wait_for

from coralseg_runtime import Segmenter, SourceError, StaleResultError, UsageError
from coralseg_runtime.imaging.grid import Grid


@pytest.fixture
def segmenter(colors):
    with Segmenter(colors.plain) as segmenter:
        yield segmenter


def test_the_cpu_path_imports_nothing_heavy_or_linux_only():
    code = (
        "import sys, numpy; sys.modules['fcntl'] = sys.modules['resource'] = None\n"
        "from coralseg_runtime import Segmenter; import coralseg_runtime.core.command.run\n"
        "Segmenter().segment(numpy.zeros((9, 9, 3), 'uint8')).overlay()\n"
        "print(sorted({'aiohttp', 'prometheus_client', 'yaml', 'tqdm', 'tflite', "
        "'PIL'} & set(sys.modules)))"
    )
    assert call(sys.executable, "-c", code).stdout == "[]\n"


def test_arrays_pil_images_and_paths_agree(segmenter):
    rgb, truth = stripes()
    Image.fromarray(rgb).save("a.png")
    expected = segmenter.segment(rgb)
    assert (expected.mask == truth).mean() > 0.97
    for image in (
        Image.fromarray(rgb),
        "a.png",
        Path("a.png"),
        np.dstack([rgb, truth]),
        np.asfortranarray(rgb),
    ):
        assert np.array_equal(segmenter.segment(image).overlay(), expected.overlay())
    for image in (rgb[..., ::-1], "a.png"):
        assert np.array_equal(
            segmenter.segment(image, color="bgr").overlay()[..., ::-1], expected.overlay()
        )


@pytest.mark.parametrize(
    "image",
    [None, np.zeros((4, 4, 3)), np.zeros((0, 4, 3), "u1"), np.zeros((3, 9, 9), "u1"), "absent.png"],
)
def test_bad_pictures(segmenter, image):
    with pytest.raises(SourceError):
        segmenter.segment(image)


@pytest.mark.parametrize("fit", ["stretch", "pad", "tile"])
@pytest.mark.parametrize("size_hw", [(1, 1), (1, 700), (700, 2)])
def test_extreme_sizes(colors, fit, size_hw):
    with Segmenter(colors.plain, fit=fit) as segmenter:
        result = segmenter.segment(plain(1, *size_hw))
    assert (
        result.mask.shape
        == result.confidence.shape
        == result.overlay(legend=True).shape[:2]
        == size_hw
    )
    assert result.coverage("green") == 1


@pytest.mark.parametrize("fit", ["stretch", "tile"])
@pytest.mark.parametrize(("device", "fault"), [("edgetpu", 0), ("cpu", 0), ("auto", "tpu_abort")])
def test_results_own_their_memory_and_carry_the_header(rig, colors, device, fault, fit):
    picture, header = plain(0, 200, 300), object()
    with Segmenter(colors.compiled, device=device, fit=fit) as segmenter:
        if fault:
            rig.set(fault)
        first = segmenter.segment(picture, header=header, captured_at=time.monotonic() - 5)
        picture[:] = plain(2, 200, 300)
        later = [segmenter.segment(picture) for _ in range(3)]
    assert first.coverage("red") == 1 and np.array_equal(first.frame.image, plain(0, 200, 300))
    assert first.frame.header is header and first.age_s >= 5
    assert [result.frame.sequence for result in later] == [1, 2, 3]
    with pytest.raises(UsageError, match="closed"):
        segmenter.segment(picture)


def test_a_wall_clock_time_is_not_taken_for_fresh(segmenter):
    with pytest.raises(UsageError, match="monotonic"):
        segmenter.segment(plain(0), captured_at=time.time())


@pytest.mark.parametrize("device", ["cpu", "edgetpu"])
def test_threads_each_get_their_own_answer(rig, colors, device):
    with Segmenter(colors.compiled, device=device) as segmenter, ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda n: int(segmenter.segment(plain(n % 3)).mask[0, 0]), range(400))
        assert list(found) == [n % 3 for n in range(400)]


def test_coverage_and_regions(segmenter):
    picture = plain(0, 129, 129)
    picture[18:62, 18:62], picture[90:110, 78:118] = plain(1, 44, 44), plain(1, 20, 40)
    result = segmenter.segment(picture)
    large, small = result.regions("green")
    assert large.box == pytest.approx((18, 18, 62, 62), abs=1) and large.area == pytest.approx(
        44 * 44, rel=0.06
    )
    assert small.centroid == pytest.approx((98, 100), abs=1)
    assert result.regions("green", min_area=1000) == [large] and result.regions("blue") == []
    assert (
        result.coverage("green")
        == (large.area + small.area) / 129**2
        == result.coverages()["green"]
    )
    assert (
        result.coverage("green", (25, 25, 55, 55))
        == result.coverage("red", region=(0.6, 0, 1, 0.5))
        == 1
    )
    assert result.coverage("green", [(25, 25), (55, 25), (25, 55)]) == 1
    assert result.coverage(
        "green", [(0, 0.2), (0.31, 0.2), (0.31, 0.4), (0, 0.4)]
    ) == pytest.approx(0.55, abs=0.04)
    assert result.coverage("green", (-0.1, -0.1, 1.1, 1.1)) == result.coverage("green")
    with pytest.raises(UsageError, match="min_confidence"):
        result.mask_of("green", min_confidence=80)
    for region in ((200, 200, 300, 300), (50, 50, 10, 10), (1, 2, 3), "left"):
        with pytest.raises(UsageError, match="region"):
            result.coverage("green", region)
    with pytest.raises(UsageError, match="Did you mean 'green'"):
        result.coverage("gren")


def test_the_legend_is_drawn_only_on_request(segmenter):
    result = segmenter.segment(plain(0, 200, 300))
    assert len(np.unique(result.overlay().reshape(-1, 3), axis=0)) == 1
    assert result.overlay(legend=True)[:30, :100].min(axis=2).max() > 200  # white text


def test_nothing_is_decoded_until_it_is_read(segmenter, monkeypatch):
    calls = []
    real = Grid.layers
    monkeypatch.setattr(Grid, "layers", lambda *arguments: calls.append(1) or real(*arguments))
    with segmenter.stream(save_video("v.avi", [plain(0)] * 5)) as stream:
        results = list(stream)
    assert len(results) == 5 and not calls
    assert results[0].coverage("red") == 1 and results[0].overlay().any() and len(calls) == 1


def test_a_video_stream_gives_every_frame_in_order(segmenter):
    with segmenter.stream(save_video("v.avi", [plain(n % 3) for n in range(50)])) as stream:
        found = [(r.frame.sequence, r.mask[9, 9], r.frame.image[9, 9].argmax()) for r in stream]
        assert found == [(n, n % 3, n % 3) for n in range(50)]
        assert (stream.health.state, stream.health.frames, stream.health.drops) == (
            "finished",
            50,
            0,
        )
        with pytest.raises(StaleResultError, match="finished"):
            stream.latest()


@pytest.mark.parametrize("source", ["demo", "v.avi"])
def test_an_error_in_a_background_thread_reaches_the_caller(segmenter, monkeypatch, source):
    save_video("v.avi", [plain(0)] * 3)
    monkeypatch.setattr(segmenter._pipeline, "_task_for", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), segmenter.stream(source) as stream:
        stream.latest(timeout_s=20)


def test_latest_never_hands_over_an_older_result(segmenter):
    with segmenter.stream("demo", fps=1) as stream:
        first = stream.latest(max_age_s=5, timeout_s=20)
        time.sleep(0.3)
        assert stream.latest(max_age_s=0.25, timeout_s=20).frame.sequence > first.frame.sequence
        with pytest.raises(StaleResultError):
            stream.latest(max_age_s=1e-9, timeout_s=0.1)
    with pytest.raises(StaleResultError, match="closed"):
        stream.latest(max_age_s=99)


def test_closing_or_dropping_a_segmenter_leaves_nothing_behind(rig, colors):
    before = set(threading.enumerate())
    with Segmenter(colors.compiled) as segmenter:
        stream = segmenter.stream("demo")
        assert next(stream).device == "edgetpu"
    assert list(stream) == []
    Segmenter(colors.compiled)
    gc.collect()
    wait_for(lambda: set(threading.enumerate()) <= before)
