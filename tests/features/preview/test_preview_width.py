"""`width=N`: the same picture, made from no more pixels than it has."""

import numpy as np
import pytest
from PIL import Image
from preview_support import next_jpeg, previewing, speckled, watching
from support import scene

from coralseg_runtime import Segmenter, Zone
from coralseg_runtime.core.overlay import Style, paint
from coralseg_runtime.core.result import Result
from coralseg_runtime.features.preview import channel
from coralseg_runtime.features.preview.reduced import reduced
from coralseg_runtime.frames.frame import LazyImage


def figure_and_ground():
    picture = speckled(0, 720, 1280)
    picture[200:600, 800:1100] = speckled(1, 400, 300)
    return picture


@pytest.mark.parametrize("view", ["overlay", "mask", "camera"])
def test_a_narrow_picture_is_the_full_one_made_smaller(colors, view):
    with watching(colors.plain, figure_and_ground()) as (_, stream), previewing([stream]) as server:
        full = server.picture(f"/snapshot.jpg?view={view}").resize((320, 180), Image.BOX)
        narrow = server.picture(f"/snapshot.jpg?view={view}&width=320")
        assert narrow.size == (320, 180)
        # In grey, as JPEG keeps no sharp edge of colour. Scaling softens the mask by up to 31.
        assert np.abs(np.array(narrow.convert("L"), int) - full.convert("L")).max() < 45
        assert next_jpeg(server.get(f"/stream.mjpg?view={view}&width=333")).shape == (187, 333, 3)


def test_blur_and_zones_are_in_their_places(colors):
    zones = [Zone("gate", "blue", region=(0.1, 0.1, 0.4, 0.9), max_age_s=60)]
    one = watching(colors.plain, figure_and_ground(), zones=zones)
    with one as (_, stream), previewing([stream], blur="green", opacity=0) as server:
        for view in ("camera", "overlay"):
            picture = np.array(server.picture(f"/snapshot.jpg?view={view}&width=640"), int)
            detail = np.abs(np.diff(picture[..., 1]))
            assert detail[110:290, 410:540].mean() < 1 < 5 < detail[110:290, 280:360].mean()
        is_outline = picture[100:200, :300, 1].mean(axis=0) > 110
        assert {round(x / 64) for x in np.flatnonzero(is_outline)} == {1, 4}


def test_widths_at_the_limits(colors):
    one = watching(colors.plain, None, zones=[Zone("gate", "red")])
    with one as (camera, stream), previewing([stream], blur="red", outline=True) as server:
        assert next_jpeg(server.get("/stream.mjpg?width=64")).shape == (48, 64, 3)  # a card
        camera.picture = scene(0, 48, 64)
        sizes = [server.picture(f"/snapshot.jpg?width={n}").size for n in (1, 9, 64, 100_000)]
        assert sizes == [(1, 1), (9, 7), (64, 48), (64, 48)]
        for width in ("", "0", "-5", "1.5", "1e3", "wide", "%C2%B2", "9" * 5000):
            for route in ("/snapshot.jpg", "/stream.mjpg"):
                assert server.get(f"{route}?width={width}").status == 400


def test_viewers_of_one_width_share_a_picture_and_few_are_kept(colors, monkeypatch):
    widths, encode = [], channel.encode_picture
    monkeypatch.setattr(
        channel,
        "encode_picture",
        lambda bgr, *rest: widths.append(bgr.shape[1]) or encode(bgr, *rest),
    )
    one = watching(colors.plain, None, max_fps=0.01)
    with one as (camera, stream), previewing([stream]) as server:
        camera.picture = scene(0, 48, 64)  # only now, or the preview could miss its one result
        server.fresh("/result.json")
        for width in (32, 32, 64, 2000, 32, *range(40, 60), 32):
            server.fresh(f"/snapshot.jpg?width={width}")
    assert widths == [32, 64, *range(40, 60), 32]


def test_instances_are_painted_from_a_small_decode(data):
    def decode(size_hw):
        decoded.append(size_hw)
        return np.array(photo.resize(size_hw[::-1], Image.BOX))

    photo, decoded = Image.open(data / "images/cat_720p.jpg").resize((1280, 720)), []
    with Segmenter(data / "yolo/yolov8n_256_quant_pc_ii_seg_coco-st.tflite") as segmenter:
        full = segmenter.segment(np.array(photo))._result
    frame = full.frame.changed(image=LazyImage((720, 1280), decode))
    result = Result(frame, full.prediction, full.classes, full.device, full.timings)
    style = Style(blur=[each.class_id for each in full.instances], legend=False)
    narrow = paint(reduced(result, 640), style)
    assert decoded == [(360, 640)] and full.instances
    wanted = np.array(Image.fromarray(paint(full, style)).resize((640, 360), Image.BOX), int)
    assert np.abs(narrow - wanted).mean() < 3 < np.abs(decode((360, 640)) - wanted).mean()
