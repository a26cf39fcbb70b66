"""Videos as people bring them."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import call, core_of, error_of, plain, records, save_video, stripes, wait_for
from video_tools import ffmpeg, probe

from coralseg_runtime import Segmenter
from coralseg_runtime.core.sources import open_input
from coralseg_runtime.errors import InputError

CLIP = "-f lavfi -i testsrc2=s=160x120:r=15:d=2"
UNEVEN_TIMES = [n / 30 for n in range(20)] + [2 / 3 + n / 2 for n in range(10)]


def uneven_video(name):
    times = "settb=1/30,setpts='if(lt(N,20),N,20+(N-20)*15)'"
    return ffmpeg(
        f"-f lavfi -i testsrc2=s=160x120:r=30:d=1 -vf {times} -fps_mode passthrough {name}"
    )


def positions(name, max_fps=None):
    return [frame.position_s for frame in open_input(name).frames(max_fps)]


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv"])
def test_positions_are_true_at_a_variable_rate(name):
    assert positions(uneven_video(name)) == pytest.approx(UNEVEN_TIMES, abs=0.001)


def test_the_output_keeps_those_times(run):
    call(*run, "--input", uneven_video("in.mp4"), "--output", "out.mp4")
    assert probe("out.mp4")[1] == pytest.approx(UNEVEN_TIMES, abs=0.001)


@pytest.mark.parametrize("how", ["in.mkv", "-c:v mjpeg in.avi"])
def test_an_avi_keeps_the_speed_of_a_video_with_fewer_frames_than_its_stated_rate(run, how):
    sparse = ffmpeg(f"{CLIP} -vf select='not(mod(n,5))' -fps_mode passthrough {how}")
    call(*run, "--input", sparse, "--output", "out.avi")
    assert probe("out.avi")[1] == pytest.approx(np.arange(6) / 3, abs=0.001)


def test_an_avi_has_every_frame_of_a_variable_rate(run):
    call(*run, "--input", uneven_video("in.mp4"), "--output", "out.avi")
    times = probe("out.avi")[1]
    assert len(times) == 30 and times[-1] == pytest.approx(UNEVEN_TIMES[-1], abs=0.5)


@pytest.mark.parametrize("name", ["out.mp4", "out.avi"])
def test_recordings_joined_across_a_night_are_written_without_it(run, name):
    parts = [ffmpeg(f"{CLIP} -output_ts_offset {at_s} {at_s}.ts") for at_s in (10, 36_000)]
    Path("joined.ts").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    call(*run, "--input", "joined.ts", "--output", name)
    assert probe(name)[1] == pytest.approx(np.arange(60) / 15, abs=0.001)


def test_positions_go_on_where_times_start_again_or_are_absent():
    Path("joined.ts").write_bytes(Path(ffmpeg(f"{CLIP} in.ts")).read_bytes() * 2)
    assert positions("joined.ts") == pytest.approx(np.arange(60) / 15, abs=0.001)
    assert positions(ffmpeg(f"{CLIP} in.mjpeg")) == pytest.approx(np.arange(30) / 25)


def test_max_fps_takes_frames_by_time_and_converts_no_other(monkeypatch):
    used, real = [], cv2.VideoCapture

    class Watched:
        def __init__(self, path):
            self._real = real(path)

        def __getattr__(self, name):
            used.append(name)
            return getattr(self._real, name)

    monkeypatch.setattr(cv2, "VideoCapture", Watched)
    frames = list(open_input(uneven_video("in.mp4")).frames(max_fps=1))
    assert [frame.sequence for frame in frames] == [0, 21, 23, 25, 27, 29]
    assert [frame.position_s for frame in frames[1:]] == pytest.approx(np.arange(1, 6) + 1 / 6)
    assert used.count("retrieve") == 6 and "read" not in used


@pytest.mark.parametrize(("degrees", "name"), [(90, "a.mp4"), (180, "a.mov"), (270, "a.mp4")])
def test_a_phones_rotation_is_applied(degrees, name):
    save_video("stored.mp4", [stripes()[0]] * 2)
    ffmpeg(f"-i stored.mp4 -c copy -metadata:s:v rotate={degrees} {name}")
    shown = cv2.imread(ffmpeg(f"-i {name} -frames:v 1 shown.png"))
    image = next(open_input(name).frames()).image
    assert image.shape == shown.shape == ((96, 192, 3) if degrees == 180 else (192, 96, 3))
    assert np.abs(image - shown.astype(int)).mean() < 4


CONTAINERS = [
    "-movflags faststart in.mp4", "-movflags frag_keyframe -g 5 in.mov", "in.mkv",
    "-deadline realtime in.webm", "-c:v mjpeg in.avi", "in.flv", "in.wmv",
]  # fmt: skip


@pytest.mark.parametrize("name", ["in.ts", "in.m2ts"])
def test_a_transport_stream_that_ends_inside_a_packet_is_cut(name):
    whole = Path(ffmpeg(f"{CLIP} {name}")).read_bytes()
    Path(name).write_bytes(whole + bytes(100))  # as a recorder pads it
    assert len(positions(name)) == 30
    Path(name).write_bytes(whole[:-2000])
    with pytest.raises(InputError, match="is cut short"):
        positions(name)


@pytest.mark.parametrize("how", CONTAINERS)
def test_a_cut_is_reported_after_the_frames_before_it(how):
    path, done = Path(ffmpeg(f"{CLIP} {how}")), []
    assert len(positions(str(path))) == 30
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(InputError, match="is cut short"):
        done.extend(open_input(str(path)).frames())
    assert 15 < len(done) < 30


@pytest.mark.parametrize(
    ("how", "zeros_to"), [*((how, 1) for how in CONTAINERS if "frag" not in how), ("in.mp4", 0.7)]
)
def test_a_download_with_zeros_in_it_is_reported(how, zeros_to):
    path = Path(ffmpeg(f"{CLIP} {how}"))
    content = np.fromfile(path, np.uint8)
    content[len(content) // 2 : int(len(content) * zeros_to)] = 0
    content.tofile(path)
    with pytest.raises(InputError, match="damaged"):
        positions(str(path))


def test_a_cut_video_gives_exit_2_and_keeps_its_output(run):
    content = Path(ffmpeg(f"{CLIP} in.mkv")).read_bytes()
    Path("in.mkv").write_bytes(content[: len(content) // 2])
    error = error_of(*run, "--input", "in.mkv", "--output", "out.mp4", status=2)
    assert f"cut short. {len(probe('out.mp4')[1])} of its 30 frames" in error


def test_whole_videos_that_show_fewer_frames_than_they_list(run):
    ffmpeg(f"{CLIP} in.mp4")
    trimmed = ffmpeg("-ss 1 -i in.mp4 -c copy trimmed.mp4")
    assert len(records(call(*run, "--input", trimmed).stdout)) == 15
    assert len(positions(ffmpeg(f"{CLIP} -f lavfi -i sine=d=6 long_sound.mkv"))) == 30
    with Path(shutil.copy("in.mp4", "phone.mp4")).open("ab") as file:
        file.write(b"\x7f\0\0\0what a phone appends")
    assert len(positions("phone.mp4")) == 30


@pytest.mark.parametrize("coding", ["open-gop=1", "intra-refresh=1"])
def test_longer_sound_is_no_damage_where_frames_build_on_those_before_a_key_frame(coding):
    clip = "-f lavfi -i testsrc2=s=160x120:r=15:d=4 -f lavfi -i sine=d=9"
    assert len(positions(ffmpeg(f"{clip} -x264-params {coding}:keyint=15 in.mkv"))) == 60


def test_a_screen_recording_may_stand_still_while_its_sound_goes_on(run):
    pause = "-vf setpts='PTS+gt(N,14)*120/TB' -fps_mode passthrough"
    ffmpeg(f"{CLIP} -f lavfi -i anullsrc=r=48000:cl=mono:d=122 {pause} -c:a mp2 -b:a 32k in.mkv")
    assert len(records(call(*run, "--input", "in.mkv").stdout)) == 30


def test_a_video_that_does_not_open_says_why():
    content = Path(ffmpeg(f"{CLIP} in.mp4")).read_bytes()
    Path("no_index.mp4").write_bytes(content[: len(content) // 2])
    Path("notes.mp4").write_text("words")
    for name, cause in [
        ("no_index.mp4", "cut short"),
        ("notes.mp4", "not a picture or video"),
        (ffmpeg("-f lavfi -i sine=d=1 sound.m4a"), "only sound"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_input(name)


def test_a_file_waits_for_its_reader(colors):
    with Segmenter(colors.plain) as segmenter:
        stream = segmenter.stream(save_video("in.avi", [plain(n % 3) for n in range(40)]))
        assert next(stream).frame.sequence == 0
        ahead = core_of(stream)._ahead
        wait_for(lambda: len(ahead._places) == ahead.most_places)
        assert stream.health.frames == 1
        assert [result.frame.sequence for result in stream] == list(range(1, 40))
