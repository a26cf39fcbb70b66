"""A source's frame is turned, cropped and decoded no larger than its readers need."""

import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image
from support import astronaut, load, save_video, stripes

from coralseg_runtime import Feed, Frame, Segmenter, UsageError
from coralseg_runtime.frames.frame import LazyImage
from coralseg_runtime.frames.jpeg import JpegFrame
from coralseg_runtime.frames.raw import PIXEL_FORMATS, RawFrame
from coralseg_runtime.frames.view import as_upright

RGB = cv2.GaussianBlur(cv2.resize(astronaut(), (640, 480)), (0, 0), 2)


def rows_in(format):
    luma, chroma = np.split(cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420), [480])
    u, v = chroma.reshape(2, 240, 320)
    packed_chroma = np.dstack([u, v]).reshape(240, 640).repeat(2, 0)
    if PIXEL_FORMATS[format].kind == "bayer":
        mosaic = np.empty((480, 640), np.uint8)
        for at, letter in enumerate(format.replace("BA81", "BGGR")):
            place = slice(at // 2, None, 2), slice(at % 2, None, 2)
            mosaic[place] = RGB[..., "RGB".index(letter)][place]
        return mosaic
    return {
        "RGB3": RGB,
        "BGR3": RGB[..., ::-1],
        "AB24": np.dstack([RGB, luma]),
        "AR24": np.dstack([RGB[..., ::-1], luma]),
        "GREY": RGB[..., 1],
        "YUYV": np.dstack([luma, packed_chroma]),
        "UYVY": np.dstack([packed_chroma, luma]),
        "YU12": np.vstack([luma, chroma]),
        "YV12": np.vstack([luma, np.vstack([v, u]).reshape(-1, 640)]),
        "NV12": np.vstack([luma, np.dstack([u, v]).reshape(-1, 640)]),
        "NV21": np.vstack([luma, np.dstack([v, u]).reshape(-1, 640)]),
    }[format]


def frame_in(format):
    if format == "array":
        return Frame(RGB[..., ::-1], "bgr", 0, 0.0)
    if format == "JPEG":
        return JpegFrame(cv2.imencode(".jpg", RGB[..., ::-1])[1].tobytes(), 0.0)
    rows = rows_in(format)
    rows = np.pad(rows.reshape(len(rows), -1), ((0, 0), (0, 0 if format[:2] in "YUYV12" else 8)))
    frame = RawFrame(rows.reshape(-1), format, (480, 640), 0.0, stride=rows.shape[1])
    frame.check()
    return frame


@pytest.mark.parametrize("format", [*PIXEL_FORMATS, "JPEG", "array"])
def test_every_format_gives_the_same_part_at_any_size(format):
    whole = RGB[..., [1, 1, 1]] if format == "GREY" else RGB
    for rotate, crop in [
        (0, None),
        *((turn, (0.102, 0.252, 0.7, 1)) for turn in (0, 90, 180, 270)),
    ]:
        right = np.rot90(whole, -rotate // 90)
        if crop:
            height, width = right.shape[:2]
            right = right[round(0.252 * height) :, round(0.102 * width) : round(0.7 * width)]
        frame = as_upright(frame_in(format), "rgb", rotate, crop, lambda _: (129, 101))
        small = frame.at_least((129, 101))
        assert frame.size_hw == right.shape[:2] and small.shape >= (129, 101, 3)
        sized = cv2.resize(right, small.shape[1::-1], interpolation=cv2.INTER_AREA)
        assert cv2.absdiff(small, sized).mean() < 4.5  # a crop's edge may move by a pixel
        assert np.abs(frame.image.astype(int) - right).mean() < 2


def test_a_lazy_frame_is_made_once_and_is_still_the_released_dataclass():
    asked = []

    def make(least_hw):
        asked.append(least_hw)
        return cv2.resize(RGB, least_hw[::-1])

    frame = Frame(LazyImage((480, 640), make), "rgb", 0, 0.0).changed(sequence=7)
    own = frame.copied()
    assert own.size_hw == (480, 640) and own.sequence == 7 and "sequence=7" in repr(own)
    assert frame.at_least((48, 64)) is frame.at_least((10, 10)) and asked == [(48, 64)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: id(own.image), range(8)))) == 1
    own.image[:] = 0
    for same in (frame, pickle.loads(pickle.dumps(frame)), dataclasses.replace(frame, header=1)):
        assert np.array_equal(same.image, RGB) and same.sequence == 7
    assert asked == [(48, 64), (480, 640)]
    with pytest.raises(dataclasses.FrozenInstanceError):
        frame.image = RGB


def test_crop_follows_rotate_for_files_and_feeds(segmenter):
    picture, _ = stripes()  # turned, it has red at the top and blue at the bottom
    feed = Feed()
    feed.push(picture)
    Image.fromarray(picture).save("a.png")
    for source in (feed, "a.png", save_video("a.avi", [picture])):
        with segmenter.stream(
            source if source is feed else str(source), rotate=90, crop=(0, 0.75, 0.5, 1)
        ) as stream:
            result = next(stream)
        assert result.mask.shape == (48, 48) and result.coverage("blue") == 1
    for wrong in ((0, 0, 640, 480), (0.5, 0, 0.5, 1), (0, 0, 1), "0,0,1,1", (0, 0, 1, np.nan)):
        with pytest.raises(UsageError, match="shares"):
            segmenter.stream(feed, crop=wrong)


@pytest.mark.one_stack
def test_a_person_60_pixels_high_is_found_only_in_a_crop(data):
    photo = load(data / "voc/JPEGImages/2007_001594.jpg")
    truth = np.array(Image.open(data / "voc/SegmentationClass/2007_001594.png"))
    scale = 60 / np.ptp(np.nonzero(truth == 15)[0])
    far = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = np.full((1080, 1920, 3), 110, np.uint8)
    frame[400 : 400 + far.shape[0], 900 : 900 + far.shape[1]] = far
    cv2.imwrite("far.jpg", frame[..., ::-1])
    with Segmenter(data / "yolo/yolov8n_256_quant_pc_ii_seg_coco-st.tflite") as segmenter:
        for crop, people in ((None, 0), ((0.44, 0.33, 0.6, 0.61), 1)):
            with segmenter.stream("far.jpg", crop=crop) as stream:
                assert len(next(stream).regions("person")) == people
