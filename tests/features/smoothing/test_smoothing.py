"""`smooth=True`, on a model whose answer is each pixel's strongest colour."""

import time

import numpy as np
import pytest

from coralseg_runtime import Feed, Segmenter

RANDOM = np.random.RandomState(0)


def close_call(class_id=0, lead=2, sigma=0, size_hw=(240, 320)):
    """One colour leads by so little that the picture hardly changes with it."""
    picture = np.full((*size_hw, 3), 120.0)
    picture[..., class_id] += lead
    return np.clip(picture + RANDOM.normal(0, sigma, picture.shape), 0, 255).round().astype("u1")


@pytest.fixture(params=[True, False], ids=["scores", "ids"])
def segmenter(colors, request):
    with Segmenter(colors.plain, optimize=request.param, threads=1) as segmenter:
        yield segmenter


class Camera:
    """Gives a stream frames a tenth of a second apart, however slow the machine is."""

    def __init__(self, segmenter, smooth=True):
        self.feed, self.at = Feed(), time.monotonic() - 50
        self.stream = segmenter.stream(self.feed, smooth=smooth)

    def show(self, picture, after_s=0.1):
        self.at += after_s
        self.feed.push(picture, captured_at=self.at)
        return self.stream.poll(30)

    def settle(self):
        for _ in range(8):
            self.show(close_call(0))
        return self


def test_noise_flickers_five_times_less(segmenter):
    pictures, flicker = [close_call(lead=8, sigma=6) for _ in range(40)], []
    for camera in (Camera(segmenter, smooth=False), Camera(segmenter)):
        masks = np.array([camera.show(picture).mask for picture in pictures])[15:]
        flicker.append((masks[1:] != masks[:-1]).mean())
    assert flicker[0] > 0.02 and flicker[0] > 5 * flicker[1]


def test_what_steps_in_shows_in_that_same_frame(segmenter):
    picture = close_call(0)
    picture[60:180, 100:160, 2] += 25
    plain = segmenter.segment(picture).mask == 2
    found = Camera(segmenter).settle().show(picture).mask == 2
    assert plain.any() and (found & plain).sum() > 0.98 * plain.sum()


def test_it_starts_afresh_after_a_gap_or_a_new_size(segmenter):
    assert Camera(segmenter).settle().show(close_call(1)).coverage("red") == 1
    assert Camera(segmenter).settle().show(close_call(1), after_s=1.5).coverage("green") == 1
    smaller = close_call(1, size_hw=(120, 160))
    assert Camera(segmenter).settle().show(smaller).coverage("green") == 1


def test_it_starts_afresh_on_another_device(rig, colors):
    with Segmenter(colors.compiled) as segmenter:
        camera = Camera(segmenter).settle()
        rig.set("tpu_count", 0)
        segmenter.segment(close_call())  # meets the fault, which costs a live stream its frame
        result = camera.show(close_call(1))
    assert (result.device, result.coverage("green")) == ("cpu", 1)
