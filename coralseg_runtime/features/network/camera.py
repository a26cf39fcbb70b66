"""An RTSP, HTTP or TCP camera: its address, its frames from `receiver`, and its faults by name."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import re
import subprocess
import threading
import time
from typing import Callable
from urllib.parse import quote, unquote_to_bytes

from ...errors import InputError, SourceError
from ...frames.base import AskedMode, LiveFrames
from ...frames.jpeg import JPEG, JpegFrame
from ...frames.login_pause import LoginPause
from ...frames.options import SourceOptions
from ...frames.pace import Pace
from ...frames.piped import Pipe, PipedSource
from ...frames.raw import Colorimetry, RawFrame
from ...system.child import Child
from ...system.redaction import redact
from . import receiver, tls_relay
from .refusal import NOT_MD5, WEB_PAGE
from .schedule import KEY_WAIT_S
from .small_stream import Demand, NotedFrame, where_to_find

log = logging.getLogger("coralseg")

# Receivers load in turns. Many at once would all miss their first frame, and all start again.
_LOADING = threading.Semaphore(2)
_SNAPSHOTS_A_SECOND = 5.0  # where no rate is asked for
_BT709_SHARES = (0.2126, 0.0722)
# People leave @, / and ? in passwords, so a login reaches to the last @ that is not in the query.
_LOGIN = re.compile(r"([^:/]*):(.*?)@([^@]*|[^@/]+/[^@?]*\?\w+=.*)")
# A host and its port, which would look like a login if an @ follows
_HOST_AND_PORT = re.compile(r"\[|[\w.-]*\.[\w-]+:\d+/|[\w-]+:\d+/[^@]*\?\w+=")
_ONLY_UDP = ("failed: 461", "Nonmatching transport")  # FFmpeg's own prefer_tcp knows only the first
_STATUS = re.compile(r"(?:(?:OPTIONS|DESCRIBE|SETUP|PLAY) failed:|HTTP [Ee]rror) ([45]\d\d)\b")
_CHECK_PATH = "Check the path in its address."
_STATUSES = {
    "400": f"Bad Request. {_CHECK_PATH}",
    "401": "Unauthorized. Check the user and the password, as in rtsp://USER:PASSWORD@HOST/PATH.",
    "403": "Forbidden. Check what this user may see, in the camera's settings.",
    "404": f"Not Found. {_CHECK_PATH}",
    "453": "Not Enough Bandwidth. It may have too many viewers.",
    "503": "Service Unavailable. It may be starting, or have too many viewers.",
}
# Only these known phrases are passed on: FFmpeg may print any part of a malformed address.
_FAULTS = {
    receiver.TOO_SLOW: "is decoded more slowly than it is sent. Use a smaller stream of it.",
    receiver.BEHIND: "falls behind, by its frames' own times. Use a smaller stream of the camera, "
    "or a faster link.",
    tls_relay.OTHER_CERTIFICATE: "has another certificate than the one given, or that has expired. "
    "Save its present one, as docs/cameras.md shows.",
    "certificate is not valid for": "has a certificate for another name. Use that name in its "
    "address, or save the certificate as docs/cameras.md shows, and give it as --certificate.",
    "certificate verify failed": "has a certificate that is not trusted, such as a self-signed "
    "one. To trust it, save it as docs/cameras.md shows, and give the file as --certificate.",
    tls_relay.TO_PLAIN: "redirects to an address with no encryption. If you accept that, give "
    "that address itself.",
    "on blacklist": "leads to an encrypted address whose certificate cannot be checked from there. "
    "Give the rtsps:// or https:// address of the stream itself.",
    "wrong version number": "has no encryption on that port. Check the port, or use http:// or "
    "rtsp://.",
    "Port missing": "needs a port, as in tcp://HOST:8888.",
    receiver.NO_JPEG: "gives one picture that is not a JPEG. Use its JPEG snapshot, or its stream.",
    WEB_PAGE: "gives a web page, not pictures. Its manual has its stream's address.",
    NOT_MD5: "asks for its password by SHA-256 digest, which FFmpeg cannot give. In the camera's "
    "security settings, set the digest algorithm for RTSP and the web to MD5 alone.",
    "Connection refused": "refused the connection. Check the port, and that its stream is on.",
    tls_relay.UNKNOWN_NAME: "has a name that is not known. Check it, or use its IP address.",
    "No route to host": "cannot be reached. Check its address, its power and the network.",
    "Network is unreachable": "cannot be reached. Check this machine's network.",
}


class NetworkCamera(PipedSource):
    first_frame_s = 15.0  # connecting, and waiting for a key frame

    def __init__(self, url: str, options: SourceOptions) -> None:
        super().__init__(f"Camera {redact(url)}", options)
        self._urls, self._asked = _readings(url), AskedMode(options)
        self._certificate = (
            _checked_certificate(str(options.certificate)) if options.certificate else None
        )
        self._snapshots = Pace(options.max_fps or options.fps or _SNAPSHOTS_A_SECOND)
        self._transport, self._is_leaving = "tcp", False
        self._pause, self._is_refused = LoginPause(), False
        self._demand, self._has_advised = Demand(), False

    def frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        """A refusal may make `_explain` change the password's reading or the transport."""
        self._pause.check()
        tried = set()
        while True:
            tried.add((self._urls[0], self._transport))
            self._is_refused = False
            try:
                yield from super().frames(is_wanted)
            except SourceError as error:
                if (self._urls[0], self._transport) not in tried:
                    continue
                if self._is_refused:
                    raise self._pause.start(str(error)) from None
                raise

    def interrupt(self) -> None:
        self._is_leaving = True
        super().interrupt()

    def _launch(self, descriptor: int) -> Child:
        limits = self.options.lost_after_s, self.options.max_fps
        request = receiver.Request(self._urls[0], self._transport, self._certificate, *limits)
        with _LOADING:
            if self._is_leaving:
                raise SourceError(f"{self.name} was closed.")
            self._child = child = Child.of_module(
                receiver.__name__,
                descriptor,
                name="coralseg-camera",
                pass_fds=[descriptor],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, **receiver.ENVIRONMENT, receiver.VARIABLE: json.dumps(request)},
            )
            assert child.process.stdout
            child.process.stdout.read()  # it closes this once it has loaded, before it connects
        return child

    def _receive(self, pipe: Pipe, child: Child, is_wanted: Callable[[], bool]) -> LiveFrames:
        assert child.process.stdin
        while True:
            offer = pipe.read(1).tobytes()
            if offer == receiver.PASSED_ONE:
                yield None
                continue
            if offer == receiver.CAN_FETCH:
                self._wait_for_snapshot(child, is_wanted)
            elif offer == receiver.HAVE_KEY:
                _wait_briefly(is_wanted)
            is_sent = offer == receiver.CAN_FETCH or is_wanted()
            answer = receiver.SEND_IT * is_sent | receiver.MAY_BE_ROUGH * self._is_oversized
            with contextlib.suppress(BrokenPipeError):  # the next read says so
                os.write(child.process.stdin.fileno(), bytes([answer]))
            yield self._read_frame(pipe) if is_sent else None
            if offer == receiver.HAVE_KEY:  # until it is taken, or the next would replace it
                _wait_briefly(lambda: not is_wanted())

    def _wait_for_snapshot(self, child: Child, is_wanted: Callable[[], bool]) -> None:
        while not (self._snapshots.is_due(time.monotonic()) and is_wanted()):
            if child.ended.wait(0.01):
                return
        self._snapshots.take(time.monotonic())

    def _read_frame(self, pipe: Pipe) -> JpegFrame | RawFrame:
        header = receiver.HEADER.unpack(pipe.read(receiver.HEADER.size).data)
        captured_at, format, height, width, is_bt709, is_full_range, key_frames, size = header
        frame: JpegFrame | RawFrame
        if format.decode() == JPEG:
            frame = JpegFrame(pipe.read(size).tobytes(), captured_at)
        else:
            colour = Colorimetry(*(_BT709_SHARES if is_bt709 else Colorimetry()[:2]), is_full_range)
            data = pipe.read(size)
            frame = NotedFrame(data, format.decode(), (height, width), captured_at, colour)
            frame.key_frames, frame.demand = key_frames, self._demand
            if self._is_oversized and not self._has_advised:
                self._advise_small_stream(height, width)
        self._pause.reset()
        if all(frame.size_hw):
            self._asked.compare(self.name, frame.size_hw, 0, "Set that in the camera.")
        return frame

    @property
    def _is_oversized(self) -> bool:
        return self._demand.is_low and not self.options.needs_full_picture

    def _advise_small_stream(self, height: int, width: int) -> None:
        self._has_advised = True
        rows, columns = self._demand.most_hw
        log.warning(
            f"{self.name} sends {width}x{height}, where {columns}x{rows} would do. Its smaller "
            f"stream would cost far less to decode. {where_to_find(self._urls[0])}"
        )

    def _explain(self, child: Child, what: str) -> SourceError:
        words = child.last_lines()
        if any(phrase in words for phrase in _ONLY_UDP):
            self._transport = "udp"
        for phrase, fault in _FAULTS.items():
            if phrase in words:
                return SourceError(f"{self.name} {fault}")
        for status in _STATUS.findall(words)[-1:]:
            meaning = _STATUSES.get(status, "as its status. Check its address and its settings.")
            self._is_refused = status in ("401", "403")  # cameras give either for a wrong password
            if status == "401":
                self._urls.reverse()
            return SourceError(f"{self.name} answered {status} {meaning}")
        if not self._urls[0].startswith(("rtsp", "http", "tcp")):
            return SourceError(
                f"{self.name} {what}. Check the start of its address, such as rtsp:// or http://."
            )
        return SourceError(f"{self.name} {what}. Check the address and the network.")


def _wait_briefly(condition: Callable[[], bool]) -> None:
    give_up_at = time.monotonic() + KEY_WAIT_S
    while not condition() and time.monotonic() < give_up_at:
        time.sleep(KEY_WAIT_S / 10)


def _readings(url: str) -> list[str]:
    """As FFmpeg needs it. There are two if a password has a %41, which may or may not mean A."""
    scheme, _, rest = url.strip().partition("://")
    login = None if _HOST_AND_PORT.match(rest) else _LOGIN.fullmatch(rest)
    logins = [""]
    if login:
        user, password, rest = login.groups()
        user = quote(unquote_to_bytes(user), "")
        passwords = dict.fromkeys([unquote_to_bytes(password), os.fsencode(password)])
        logins = [f"{user}:{quote(each, '')}@" for each in passwords]
    place, mark, query = rest.replace(" ", "%20").partition("?")
    if scheme.lower().startswith("http"):
        query = query.replace("#", "%23")  # of a password, since a camera has no use for a fragment
    return [f"{scheme.lower()}://{each}{place}{mark}{query}" for each in logins]


def _checked_certificate(path: str) -> str:
    import ssl

    try:
        ssl.create_default_context(cafile=os.path.expanduser(path))
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"Cannot use {path}: {cause}. Give the camera's PEM file.") from None
    return os.path.abspath(os.path.expanduser(path))
