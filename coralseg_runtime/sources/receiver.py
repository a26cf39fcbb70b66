"""The child process that receives a network camera. It announces each frame, and sends it if asked.

OpenCV blocks for a long time on a dead connection, and prints addresses with their passwords.
"""

from __future__ import annotations

import json
import os
import struct
import sys
import time
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

import cv2

from .camera_mode import format_of
from .jpeg import JPEG

if TYPE_CHECKING:
    import ssl

VARIABLE = "CORALSEG_INTERNAL_CAMERA"  # other users can read arguments, but not the environment
ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": "1000000",  # a picture that has been sent is given back
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FFMPEG_LOGLEVEL": "24",  # warnings, since an HTTP status is one
    "PYTHONUNBUFFERED": "1",  # for C's printf too
}
HAVE_ONE, CAN_FETCH, SEND_IT, DROP_IT = b"?", b"!", b"y", b"n"
HEADER = struct.Struct("d4s4I")  # time of capture, format, height, width, key frames, bytes
TOO_SLOW, BEHIND, OTHER_CERTIFICATE = "too slow", "behind its times", "another certificate"
WEB_PAGE, NO_JPEG = "gave text/html", "one picture of another kind"

# With a pattern, FFmpeg would take the %23d of a password for the number of a picture.
_FFMPEG_OPTIONS = "flags;low_delay|analyzeduration;500000|fpsprobesize;0|pattern_type;none"
_CLOCK_ERROR = 0.002  # how much slower than ours a camera's clock may run
_MOST_SNAPSHOT_BYTES = 32 << 20


class Request(NamedTuple):
    url: str
    transport: str  # of RTSP
    certificate: str | None
    lost_after_s: float


class Lag:
    """How much longer than at best the frames now take to come, by the camera's own times."""

    def __init__(self) -> None:
        self._lag_s, self._stamp_s, self._arrived_at = 0.0, float("inf"), 0.0

    def of(self, stamp_s: float, arrived_at: float) -> float:
        if stamp_s > self._stamp_s:  # times that start again, or stand still, tell nothing
            waited_s = (arrived_at - self._arrived_at) * (1 - _CLOCK_ERROR)
            self._lag_s = max(0.0, self._lag_s + waited_s - (stamp_s - self._stamp_s))
        self._stamp_s, self._arrived_at = stamp_s, arrived_at
        return self._lag_s


def main(descriptor: str) -> None:
    # OpenCV prints FFmpeg's warnings on stdout, and the parent reads them from stderr. The end of
    # stdout also tells it that this process has loaded.
    os.dup2(2, 1)
    request = Request(*json.loads(os.environ[VARIABLE]))
    with open(int(descriptor), "wb") as pipe:
        ending = _pass_on_stream(request, pipe)
        if ending == "one picture" and request.url.startswith("http"):
            _poll_snapshots(request, pipe)
        elif ending == "nothing" and request.url.startswith("http"):
            _print_answer(request)


def _open(request: Request) -> cv2.VideoCapture:
    options = f"rtsp_transport;{request.transport}|{_FFMPEG_OPTIONS}"
    if request.certificate:
        path = request.certificate.replace("'", r"'\''")
        options += f"|tls_verify;1|ca_file;'{path}'|verifyhost;{_certified_name(request)}"
    patience_ms = 2**31 - 1  # the parent decides when to give up
    parameters = [
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further decoding thread holds a frame back
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, patience_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, patience_ms),
    ]
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", options)
    return cv2.VideoCapture(request.url, cv2.CAP_FFMPEG, parameters)


def _pass_on_stream(request: Request, pipe: IO[bytes]) -> str:
    capture = _open(request)
    # JPEGs are passed on as they are. Other codecs build on earlier frames, so all are decoded.
    is_jpeg = format_of(capture) == JPEG and capture.set(cv2.CAP_PROP_FORMAT, -1)
    lag = Lag() if request.url.startswith("rtsp") else None  # elsewhere FFmpeg may make times up
    caught_up_at, count, key_frames = time.monotonic(), 0, 0
    while True:
        waits = _times_waited()
        if not capture.grab():
            if count == 1 and format_of(capture) in ("MPNG", "png "):
                sys.exit(NO_JPEG)
            return "one picture" if is_jpeg and count == 1 else "ended" if count else "nothing"
        now, count = time.monotonic(), count + 1
        key_frames += capture.get(cv2.CAP_PROP_FRAME_TYPE) == ord("I")
        # A frame that did not have to be waited for lay in a queue, at most since the last
        # one that did. A decoder that falls behind must not pass its frames off as new.
        if _times_waited() != waits:
            caught_up_at = now
        # That is only a bound. On a busy machine a frame may always be waiting, just one deep.
        stamp_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        captured_at = now - lag.of(stamp_s, now) if lag and stamp_s > 0 else caught_up_at
        if now - captured_at > request.lost_after_s:
            is_too_slow = now - caught_up_at > request.lost_after_s
            print(TOO_SLOW if is_too_slow else BEHIND, file=sys.stderr, flush=True)
            return "late"
        if _is_wanted(pipe, HAVE_ONE):
            data = capture.retrieve()[1]
            format, size_hw = (JPEG, (0, 0)) if is_jpeg else ("BGR3", data.shape[:2])
            pipe.write(HEADER.pack(captured_at, format.encode(), *size_hw, key_frames, data.nbytes))
            pipe.write(data.data)
            pipe.flush()
            del data


def _poll_snapshots(request: Request, pipe: IO[bytes]) -> None:
    """Not through OpenCV, which would decode each picture in full just to open it."""
    import http.client
    import urllib.request as web

    parts = urlsplit(request.url)
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    logins = web.HTTPPasswordMgrWithDefaultRealm()
    if parts.username is not None:
        logins.add_password(None, url, unquote(parts.username), unquote(parts.password or ""))
    handlers = [web.HTTPDigestAuthHandler(logins), web.HTTPBasicAuthHandler(logins)]
    opener = web.build_opener(*handlers, web.HTTPSHandler(context=_trust(request)))
    try:
        while _is_wanted(pipe, CAN_FETCH):
            asked_at = time.monotonic()
            with opener.open(url) as answer:
                if answer.headers.get_content_maintype() == "multipart":
                    return  # a stream after all, which had broken off
                jpeg = answer.read(_MOST_SNAPSHOT_BYTES)
            pipe.write(HEADER.pack(asked_at, JPEG.encode(), 0, 0, 0, len(jpeg)) + jpeg)
            pipe.flush()
    except (OSError, http.client.HTTPException) as error:
        print(error, file=sys.stderr, flush=True)


def _print_answer(request: Request) -> None:
    """FFmpeg is silent about a web page, and about a 401 that offers no way to log in."""
    import http.client
    import urllib.request as web

    if urlsplit(request.url).username is not None:
        return  # cameras lock a user out after a few wrong logins
    try:
        with web.urlopen(request.url, context=_trust(request)) as answer:
            print("gave", answer.headers.get_content_type(), file=sys.stderr)
    except (OSError, http.client.HTTPException) as error:
        print(error, file=sys.stderr)


def _is_wanted(pipe: IO[bytes], offer: bytes) -> bool:
    os.write(pipe.fileno(), offer)
    return os.read(0, 1) == SEND_IT


def _trust(request: Request) -> ssl.SSLContext:
    import ssl

    context = ssl.create_default_context(cafile=request.certificate)
    context.check_hostname = not request.certificate  # a camera's own seldom names its address
    context.verify_flags = ssl.VERIFY_DEFAULT  # nor does it meet Python 3.13's strict rules
    return context


def _certified_name(request: Request) -> str:
    """The name in the camera's certificate, since FFmpeg insists on checking one."""
    import socket
    import ssl

    parts = urlsplit(request.url)
    address = parts.hostname, parts.port or (443 if parts.scheme == "https" else 322)
    try:
        with _trust(request).wrap_socket(socket.create_connection(address)) as link:
            fields: Any = link.getpeercert()
    except OSError as error:
        sys.exit(OTHER_CERTIFICATE if isinstance(error, ssl.CertificateError) else str(error))
    names = [*fields.get("subjectAltName", ()), *sum(fields["subject"], ())]
    kinds = ("DNS", "IP Address", "commonName")
    return next((name for kind, name in names if kind in kinds), parts.hostname or "")


def _times_waited() -> int:
    import resource

    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
