"""H.264 and H.265: the right picture, from the fewest frames, at its true age."""

import contextlib
import functools
import itertools
import random
import socket
import threading
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support import astronaut, wait_for
from video_tools import ffmpeg

from coralseg_runtime import Segmenter
from coralseg_runtime.core.stream.health import longest_gap_s
from coralseg_runtime.features.network.camera import NetworkCamera
from coralseg_runtime.features.network.decoder import Decoder
from coralseg_runtime.features.network.lag import Lag
from coralseg_runtime.features.network.schedule import KEY_WAIT_S, Schedule
from coralseg_runtime.features.network.small_stream import where_to_find
from coralseg_runtime.frames.options import SourceOptions
from coralseg_runtime.frames.pace import Pace
from coralseg_runtime.frames.view import as_upright

H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -sc_threshold 0 -crf 30"
H265 = "-c:v libx265 -preset ultrafast -pix_fmt yuv420p -x265-params open-gop=0:bframes=0"


def packets_of(path):
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    return [
        (capture.retrieve()[1].tobytes(), bool(capture.get(cv2.CAP_PROP_LRF_HAS_KEY_FRAME)))
        for _ in iter(capture.grab, False)
    ]


def moving_clip(coding, frames=40, name="a.h264"):
    """Its packets, and its frames as FFmpeg's own program decodes them."""
    cv2.imwrite("a.png", astronaut())
    ffmpeg(f"-loop 1 -i a.png -vf crop=320:240:2*n:n -frames {frames} {coding} {name}")
    yuv = np.fromfile(ffmpeg(f"-i {name} a.yuv"), np.uint8)
    return packets_of(name), list(yuv.reshape(frames, -1))


def place_of(data, frames):
    return next((n for n, frame in enumerate(frames) if np.array_equal(frame, data)), None)


def run_schedule(max_fps, fps, key_frames, seconds=60, seed=0):
    """A camera with jitter, read on a board by a stream that starts at any time."""
    schedule, pace, chance = Schedule(max_fps), Pace(max_fps), random.Random(seed)
    run = SimpleNamespace(now=0, sent_at=[], decoded=set(), rough=set())
    held, starts_at = [], chance.random()

    def decode():
        run.now += sum(0.1 if count in key_frames else 0.02 for count in held)
        run.decoded.update(held)
        run.rough.update(held if schedule.may_be_rough else ())
        held.clear()

    for count in range(int(seconds * fps)):
        at, is_key = count / fps + 0.02 * chance.random(), count in key_frames
        run.now = max(run.now, at)
        schedule.add(at, is_key)
        held[:] = [count] if is_key else [*held, count]
        if schedule.is_key_turn:
            decode()
            run.now += 0 if pace.is_due(run.now) else KEY_WAIT_S
        if schedule.is_offered and at > starts_at and pace.is_due(run.now):
            decode()
            pace.take(run.now + 0.01)
            schedule.note_sent()
            run.sent_at.append(run.now)
        elif schedule.is_needed:
            decode()
    assert len(run.sent_at) > 0.92 * max_fps * seconds
    run.longest_gap_s = max(np.diff(run.sent_at))
    return run


@pytest.mark.parametrize(
    ("max_fps", "fps", "key_gap", "most_share"),
    [
        *((1, 25, 25, 0.04), (1, 29.97, 30, 0.04), (1, 25, 20, 0.05), (0.5, 25, 25, 0.03)),
        *((2, 25, 25, 0.7), (2, 15, 15, 0.75), (1, 25, 50, 0.7), (2, 25, 100, 0.95)),
        *((2.5, 25, 25, 0.9), (5, 6, 12, 1)),
    ],
)
def test_the_rate_holds_with_few_frames_decoded(max_fps, fps, key_gap, most_share):
    for seed in range(10):
        run = run_schedule(max_fps, fps, range(0, 9999, key_gap), seed=seed)
        steady = range(int(16 * fps), int(60 * fps))
        assert len(run.decoded.intersection(steady)) <= most_share * len(steady)
        assert len(run.rough.intersection(range(4 * key_gap, 5 * key_gap))) <= 25
        assert run.longest_gap_s < 0.9 * longest_gap_s(max_fps)


@pytest.mark.parametrize(("max_fps", "key_gap"), [(1, 25), (1, 50), (1, 100), (2, 50), (2, 100)])
def test_results_come_evenly_whenever_the_stream_started(max_fps, key_gap):
    for seed in range(30):
        sent_at = run_schedule(max_fps, 25, range(0, 9999, key_gap), seed=seed).sent_at
        assert max(np.diff([at for at in sent_at if at > 20])) < 1 / max_fps + 0.2


def test_only_key_frames_are_decoded_while_they_come_often_enough():
    keys = {*range(0, 250, 25), *range(250, 650, 100), *range(650, 1500, 25)}
    run = run_schedule(1, 25, keys)
    assert run.decoded & {*range(125, 250), *range(850, 1500)} <= keys
    assert run.decoded >= set(range(450, 520)) and run.longest_gap_s < longest_gap_s(1)


@pytest.mark.parametrize(
    ("coding", "name", "delay"),
    [
        (f"{H264} -bf 0", "a.h264", 0),
        (f"{H264} -bf 3 -b_strategy 0", "a.h264", 2),
        (f"{H264} -bf 0 -intra-refresh 1", "a.h264", 0),  # with key frames that are none
        (H265, "a.hevc", 0),
    ],
)
def test_frames_that_are_left_out_change_no_picture(coding, name, delay):
    packets, frames = moving_clip(f"{coding} -g 12", name=name)
    decoder, is_owed, shown = Decoder(name[2:]), False, []
    for count, packet in enumerate(packets):
        decoder.add(*packet)
        is_owed = is_owed or count in (0, 6, 12, 27, 36)
        picture = decoder.newest() if is_owed else None
        if picture:
            is_owed = False
            shown.append(count - place_of(np.concatenate(picture.parts, axis=None), frames))
    assert shown == [delay] * 5


@contextlib.contextmanager
def camera_sending(packets, fps=25):
    """Its address. It sends them over and over."""

    def send():
        with contextlib.suppress(OSError), listener.accept()[0] as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            started_at = time.monotonic()
            for count, (packet, _) in enumerate(itertools.cycle(packets)):
                time.sleep(max(0, started_at + count / fps - time.monotonic()))
                link.sendall(packet)

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        threading.Thread(target=send, daemon=True).start()
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    "coding",
    [
        "-pix_fmt yuv420p",
        "-pix_fmt yuvj420p",
        "-pix_fmt yuv420p -vf scale=out_color_matrix=bt709 -colorspace bt709",
        "-pix_fmt yuv422p10le",
    ],
)
def test_colours_are_true_in_any_format(coding):
    cv2.imwrite("a.png", np.full((90, 162, 3), (90, 200, 40), np.uint8))
    packets = packets_of(ffmpeg(f"-loop 1 -i a.png -frames 5 -bf 0 {coding} a.h264"))
    with camera_sending(packets, 300) as url, contextlib.closing(
        NetworkCamera(url, SourceOptions()).frames(lambda: True)
    ) as frames:
        image = as_upright(next(frames), "rgb").image
    assert image.shape == (90, 162, 3) and np.abs(image.astype(int) - (40, 200, 90)).max() <= 4


def test_a_camera_that_is_read_only_small_is_decoded_roughly_and_named_as_too_large(caplog):
    packets, truth = moving_clip(f"{H264} -bf 0 -g 10 -s 1280x720", 10)

    def exact_share(needed_hw, crop=None, is_image_read=False):
        are_exact = []
        for frame in itertools.islice(frames, 35):
            upright = as_upright(frame, "rgb", crop=crop, needed_hw=lambda _: needed_hw)
            assert not is_image_read or upright.image.shape == (720, 1280, 3)
            are_exact.append(place_of(frame.data, truth) is not None)
        return np.mean(are_exact[-10:])

    with camera_sending(packets, 50) as url:
        camera = NetworkCamera(url, SourceOptions(lost_after_s=30))
        with contextlib.closing(camera.frames(lambda: True)) as frames:
            assert exact_share((361, 640)) == exact_share((360, 640), crop=(0, 0, 0.9, 1)) == 1
            assert exact_share((60, 80), is_image_read=True) == 1
            camera.options = SourceOptions(lost_after_s=30, needs_full_picture=True)
            assert exact_share((360, 640)) == 1 and not caplog.text
            camera.options = SourceOptions(lost_after_s=30)
            assert exact_share((360, 640)) < 0.5
            assert exact_share((361, 640)) == 1
    assert caplog.text.count("sends 1280x720, where 640x360 would do") == 1


@pytest.mark.one_stack
def test_a_stream_settles_on_key_frames(colors):
    packets, _ = moving_clip(f"{H264} -bf 0 -g 12", 12)
    key, last_few = cv2.imread(ffmpeg("-i a.h264 -frames 1 key.png")), []

    def is_settled():
        image = next(stream).frame.image[..., ::-1]
        last_few.append(np.abs(image - key.astype(int)).mean() < 3)
        return last_few[-4:] == [True] * 4

    with camera_sending(packets[5:] + packets[:5], 24) as url, Segmenter(colors.plain) as segmenter:
        stream = segmenter.stream(url, max_fps=2, frozen_after_s=0)
        wait_for(is_settled)
        assert stream.health.camera_restarts == 0


@pytest.mark.parametrize(
    ("main", "small"),
    [
        ("/Streaming/Channels/101", "/Streaming/Channels/102"),
        ("/streaming/channels/1201?key=secret", "/Streaming/Channels/1202"),
        ("/cam/realmonitor?channel=3&subtype=0", "/cam/realmonitor?channel=3&subtype=1"),
        ("/h265Preview_01_main", "/h264Preview_01_sub"),
        ("/stream1", "/stream2"),
        ("/secret", "sub stream"),
    ],
)
def test_the_small_streams_address(main, small):
    advice = where_to_find(f"rtsp://me:secret@camera{main}")
    assert advice.endswith(small) and "secret" not in advice


def test_lag_follows_a_cameras_times_through_a_burst_a_restart_and_a_drift():
    lag_of = functools.partial(Lag().of, is_queued=True)
    stamps_and_arrivals = [(5, 100), (6, 100), (7, 101), (8, 103), (0, 104), (1, 105), (2, 105)]
    assert [round(lag_of(*each)) for each in stamps_and_arrivals] == [0, 0, 0, 1, 1, 1, 0]
    assert max(lag_of(10 + n, 106 + 1.001 * n) for n in range(10_000)) == 0


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 1, 0, 2)])  # the second as with B-frames
@pytest.mark.parametrize("cause", ["clock", "decoder", "link"])
def test_a_slow_clock_is_told_from_a_backlog_at_the_same_rate(cause, order):
    lag, at = Lag(), 0.0
    for count in range(1000):  # 40 s by its times, which take 47.6 s to come
        is_key = count % 20 == 0
        size = 62_000 if is_key else 2000
        at += (size / 5000 if cause == "link" else 1) / 25 / 0.84
        lag.note_packet(size, is_key, at)
        lag_s = lag.of((count - count % 4 + order[count % 4]) / 25, at, cause == "decoder")
    assert lag_s < 0.2 if cause == "clock" else lag_s == pytest.approx(7.6, abs=0.7)


@pytest.mark.parametrize("packets", ["unseen", "all key frames"])
def test_with_no_sign_that_the_link_has_room_late_frames_are_a_backlog(packets):
    lag = Lag()
    for count in range(1000):
        at = count / 25 / 0.84
        if packets != "unseen":
            lag.note_packet(5000, True, at)
        lag_s = lag.of(count / 25, at)
    assert lag_s == pytest.approx(7.6, abs=0.7)
