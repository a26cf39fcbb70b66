"""In a stream, blur outlasts the frames in which the model misses what it is to hide."""

from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np
import pytest
from PIL import Image
from support import load, save_video, scene, wait_for

from coralseg_runtime import Feed, Segmenter
from coralseg_runtime.imaging import grid

RED, GREEN = 0, 1
WHERE, BESIDE, FAR = np.s_[90:150, 130:190], np.s_[90:150, 206:212], np.s_[90:150, 304:320]


def picture(is_seen):
    """Fine stripes, which blur removes, and a green patch unless the model is to miss it."""
    pixels = scene(RED, 240, 320)
    if is_seen:
        pixels[80:160, 120:200] = (40, 220, 40)
    pixels[::4] //= 2
    return pixels


def is_blurred(pixels, part):
    return np.abs(np.diff(pixels[part].astype(int), axis=0)).max() < 20


def blurred(result, blur="green"):
    return result.overlay(opacity=0, blur=blur)


@pytest.mark.parametrize("most_bytes", [10**9, 20_000, 0], ids=["whole", "sampled", "decoded"])
def test_blur_holds_for_a_second_with_a_margin(segmenter, monkeypatch, most_bytes):
    monkeypatch.setattr(grid, "_MOST_ROUGH_BYTES", most_bytes)
    clip = save_video("in.avi", [picture(True)] + [picture(False)] * 7, fps=4)
    results = list(segmenter.stream(clip))[1:]
    assert not any(result.coverage("green") for result in results)
    for part, count in ((WHERE, 4), (BESIDE, 4), (FAR, 0)):
        held = [is_blurred(blurred(result), part) for result in results]
        assert held == [True] * count + [False] * (7 - count)
    assert not is_blurred(blurred(results[0], "blue"), WHERE)


def test_it_holds_for_one_frame_of_a_slower_stream_and_in_a_recording(segmenter):
    clip = save_video("in.avi", [picture(True)] + [picture(False)] * 4, fps=1)
    stream = segmenter.stream(clip, max_fps=0.5)
    with stream.record("out/", blur="green", opacity=0, legend=False):
        list(stream)
    held = [is_blurred(load(path), WHERE) for path in sorted(Path("out").iterdir())]
    assert held == [True, True, False]


def test_it_holds_in_a_preview_that_never_showed_the_frame_before(segmenter):
    feed = Feed()
    with segmenter.stream(feed) as stream:
        url = stream.serve(0, blur="green", opacity=0).url.rstrip("/")
        for is_seen in (True, False):
            feed.push(picture(is_seen))
            assert stream.poll(30)
        wait_for(lambda: b'"sequence": 1' in urlopen(f"{url}/result.json").read())
        for query in ("view=camera", "view=overlay", "view=camera&width=319"):
            shown = np.array(Image.open(urlopen(f"{url}/snapshot.jpg?{query}")))
            assert is_blurred(shown, WHERE) and not is_blurred(shown, FAR), query


def test_the_margin_grows_only_around_what_is_lost(segmenter):
    clip = save_video("in.avi", [picture(True)] * 4 + [picture(False)] * 3, fps=10)
    ahead = np.s_[90:150, 250:270]
    held = [is_blurred(blurred(result), ahead) for result in segmenter.stream(clip)]
    assert held == [False] * 5 + [True] * 2


def test_still_pictures_leave_no_trail(segmenter):
    Path("in").mkdir()
    for name, is_seen in (("a", True), ("b", False)):
        Image.fromarray(picture(is_seen)).save(f"in/{name}.png")
    held = [is_blurred(blurred(result), WHERE) for result in segmenter.stream("in")]
    assert held == [True, False]


def test_a_real_person_whom_the_model_misses_stays_blurred(data):
    """She walks in fast from below, and is seen in the first of these frames only."""
    video = cv2.VideoCapture(str(data / "video" / "one-by-one-person-detection.mp4"))
    for _ in range(921):
        video.grab()
    frames = [video.read()[1] for _ in range(7)]
    writer = cv2.VideoWriter("in.mkv", cv2.VideoWriter_fourcc(*"FFV1"), 10, (768, 432))
    for index in (0, 3, 6):  # three looks are enough, at the same times
        for _ in range(3):
            writer.write(frames[index])
    writer.release()
    with Segmenter(data / "yolo" / "yolov8n-seg_full_integer_quant.tflite") as segmenter:
        seen, *missed = segmenter.stream("in.mkv", max_fps=10 / 3)
    assert seen.regions("person") and len(missed) == 2
    for result, hairline in zip(missed, (np.s_[300:350, 345:385], np.s_[215:270, 355:395])):
        sharp = result.overlay(opacity=0, classes=["person"])[hairline]
        hidden = result.overlay(opacity=0, classes=["person"], blur="person")[hairline]
        assert not result.regions("person")
        assert (
            np.ptp(np.diff(hidden.astype(int), axis=1))
            < np.ptp(np.diff(sharp.astype(int), axis=1)) / 5
        )
