"""The child process that receives a network camera. It announces each frame, and sends it if asked.

OpenCV blocks for a long time on a dead connection, and prints addresses with their passwords.
"""

from __future__ import annotations

import json
import os
import struct
import sys
import time
from typing import IO, Any, Iterator, NamedTuple
from urllib.parse import unquote, urlsplit

import cv2
import numpy as np

from ...frames.camera_mode import format_of
from ...frames.jpeg import JPEG
from .decoder import Decoder, Picture, decoder_for
from .lag import Lag
from .refusal import cause_of_refusal
from .schedule import Schedule
from .tls_relay import PORTS, TlsRelay

VARIABLE = "CORALSEG_INTERNAL_CAMERA"  # other users can read arguments, but not the environment
ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": "1000000",  # a picture that has been sent is given back
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FFMPEG_LOGLEVEL": "24",  # warnings, since an HTTP status is one
    "PYTHONUNBUFFERED": "1",  # for C's printf too
}
HAVE_ONE, HAVE_KEY, CAN_FETCH, PASSED_ONE = b"?", b"k", b"!", b"-"  # the last gets no answer
SEND_IT, MAY_BE_ROUGH = 1, 2  # the bits of an answer
# Time of capture, format, height, width, whether BT.709, whether full range, key frames, bytes
HEADER = struct.Struct("d4s2I2?2I")
TOO_SLOW, BEHIND = "too slow", "behind its times"
NO_JPEG = "one picture of another kind"

# With a pattern, FFmpeg would take the %23d of a password for the number of a picture.
_FFMPEG_OPTIONS = "flags;low_delay|analyzeduration;500000|fpsprobesize;0|pattern_type;none"
_NO_TLS = "protocol_blacklist;tls"  # not even where a redirect or a playlist leads: see tls_relay
_QUEUED_S = 0.5  # with no wait for a frame; decoding a key frame causes less
_MOST_SNAPSHOT_BYTES = 32 << 20


class Request(NamedTuple):
    url: str
    transport: str  # of RTSP
    certificate: str | None
    lost_after_s: float
    max_fps: float | None


class _Parent:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self.allows_rough = pipe, False

    def wants(self, offer: bytes) -> bool:
        os.write(self._pipe.fileno(), offer)
        if offer == PASSED_ONE:
            return False
        answer = int.from_bytes(os.read(0, 1), "little")
        self.allows_rough = bool(answer & MAY_BE_ROUGH)
        return bool(answer & SEND_IT)

    def send(self, picture: Picture, captured_at: float, key_frames: int = 0) -> None:
        parts, format, size_hw, *colour = picture
        fields = format.encode(), *size_hw, *colour, key_frames, sum(part.size for part in parts)
        self._pipe.write(HEADER.pack(captured_at, *fields))
        for part in parts:
            self._pipe.write(np.ascontiguousarray(part).data)
        self._pipe.flush()


class _Stream:
    """An open camera, whose frames are JPEGs, packets for `decoder`, or else decoded by OpenCV."""

    def __init__(self, request: Request) -> None:
        self.request, self.capture = request, _open(request)
        self.is_jpeg = format_of(self.capture) == JPEG and self.capture.set(cv2.CAP_PROP_FORMAT, -1)
        self.decoder = decoder_for(self.capture)
        self.count = self.key_frames = 0
        self.is_key = False  # of the packet that the decoder was last given

    def capture_times(self) -> Iterator[float]:
        """Takes each frame, until the stream ends or is too late."""
        capture, limit_s = self.capture, self.request.lost_after_s
        has_times = self.request.url.startswith("rtsp")  # elsewhere FFmpeg may make them up
        lag, caught_up_at = Lag(), time.monotonic()
        while True:
            waits = _times_waited()
            if not capture.grab():
                return
            now, self.count = time.monotonic(), self.count + 1
            # A frame that did not have to be waited for lay in a queue, at most since the last
            # one that did. A decoder that falls behind must not pass its frames off as new.
            if _times_waited() != waits:
                caught_up_at = now
            if self.decoder:
                packet = capture.retrieve()[1].tobytes()
                is_flagged = bool(capture.get(cv2.CAP_PROP_LRF_HAS_KEY_FRAME))
                self.is_key = self.decoder.add(packet, is_flagged)
                self.key_frames += is_flagged
                lag.note_packet(len(packet), self.is_key, now)
            else:
                self.key_frames += capture.get(cv2.CAP_PROP_FRAME_TYPE) == ord("I")
            # That is only a bound. On a busy machine a frame may always be waiting, just one deep.
            captured_at, stamp_s = caught_up_at, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if has_times and stamp_s > 0:
                captured_at = now - lag.of(stamp_s, now, now - caught_up_at > _QUEUED_S)
            if now - captured_at > limit_s:
                print(TOO_SLOW if now - caught_up_at > limit_s else BEHIND, file=sys.stderr)
                return
            yield captured_at


def main(descriptor: str) -> None:
    # OpenCV prints FFmpeg's warnings on stdout, and the parent reads them from stderr. The end of
    # stdout also tells it that this process has loaded.
    os.dup2(2, 1)
    request = Request(*json.loads(os.environ[VARIABLE]))
    if request.url.partition(":")[0] in PORTS:
        os.environ["no_proxy"] = "*"  # or a proxy would be sent what is meant for the relay
        url = TlsRelay(request.certificate).plain_url(request.url)
        request = request._replace(url=url, transport="tcp")
    with open(int(descriptor), "wb") as pipe:
        parent, stream = _Parent(pipe), _Stream(request)
        if stream.decoder:
            _pass_on_video(stream, stream.decoder, parent)
        else:
            _pass_on_pictures(stream, parent)
        if stream.count == 1 and format_of(stream.capture) in ("MPNG", "png "):
            sys.exit(NO_JPEG)
        stream.capture.release()
        if stream.count == 1 and stream.is_jpeg and request.url.startswith("http"):
            _poll_snapshots(request, parent)
        elif not stream.count:
            print(cause_of_refusal(request.url), file=sys.stderr)


def _open(request: Request) -> cv2.VideoCapture:
    options = f"rtsp_transport;{request.transport}|{_FFMPEG_OPTIONS}|{_NO_TLS}"
    patience_ms = 2**31 - 1  # the parent decides when to give up
    parameters = [
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further decoding thread holds a frame back
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, patience_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, patience_ms),
    ]
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = options
    return cv2.VideoCapture(request.url, cv2.CAP_FFMPEG, parameters)


def _pass_on_pictures(stream: _Stream, parent: _Parent) -> None:
    for captured_at in stream.capture_times():
        if parent.wants(HAVE_ONE):
            data = stream.capture.retrieve()[1]
            format, size_hw = (JPEG, (0, 0)) if stream.is_jpeg else ("BGR3", data.shape[:2])
            parent.send(Picture([data], format, size_hw), captured_at, stream.key_frames)
            del data


def _pass_on_video(stream: _Stream, decoder: Decoder, parent: _Parent) -> None:
    """While nothing can be decoded this is silent, so the camera counts as lost."""
    schedule = Schedule(stream.request.max_fps)
    has_begun = is_owed = False
    for captured_at in stream.capture_times():
        schedule.add(captured_at, stream.is_key)
        picture = decoder.newest() if schedule.is_key_turn or not has_begun else None
        has_begun = has_begun or bool(picture)
        if not has_begun:
            continue
        offer = HAVE_KEY if schedule.is_key_turn else HAVE_ONE
        is_owed = is_owed or parent.wants(offer if schedule.is_offered else PASSED_ONE)
        decoder.set_rough(parent.allows_rough and schedule.may_be_rough)
        picture = (picture or decoder.newest()) if is_owed else None
        if picture:
            parent.send(picture, captured_at, stream.key_frames)
            schedule.note_sent()
            is_owed = False
        elif schedule.is_needed:
            decoder.catch_up(may_leave_out=bool(schedule.period_s))


def _poll_snapshots(request: Request, parent: _Parent) -> None:
    """Not through OpenCV, which would decode each picture in full just to open it."""
    import http.client
    import urllib.request as web

    class OneLogin(web.BaseHandler):
        handler_order = 0  # before the digest's handler, which would try a wrong one six times

        def http_error_401(self, asked: web.Request, *_: Any) -> None:
            if asked.has_header("Authorization"):
                raise OSError("HTTP Error 401")

    parts = urlsplit(request.url)
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    logins = web.HTTPPasswordMgrWithDefaultRealm()
    if parts.username is not None:
        logins.add_password(None, url, unquote(parts.username), unquote(parts.password or ""))
    handlers = [web.HTTPDigestAuthHandler(logins), web.HTTPBasicAuthHandler(logins)]
    opener = web.build_opener(OneLogin, *handlers)
    try:
        while parent.wants(CAN_FETCH):
            asked_at = time.monotonic()
            with opener.open(url) as answer:
                if answer.headers.get_content_maintype() == "multipart":
                    return  # a stream after all, which had broken off
                jpeg = answer.read(_MOST_SNAPSHOT_BYTES)
            parent.send(Picture([np.frombuffer(jpeg, np.uint8)], JPEG), asked_at)
    except (OSError, http.client.HTTPException) as error:
        print(error, file=sys.stderr, flush=True)


def _times_waited() -> int:
    import resource

    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
