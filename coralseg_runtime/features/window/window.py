"""The overlay in a window or on HDMI, through GStreamer, since our OpenCV is headless."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import subprocess
import threading
from typing import Any

import cv2
import numpy as np

from ...core.outputs import Output, Outputs
from ...core.overlay import Painter, blind_card
from ...core.result import Result
from ...core.settings import Run
from ...core.stream.health import Health
from ...errors import OutputError, Stopped
from ...imaging.fit import letterbox
from ...system.child import Child

log = logging.getLogger("coralseg")

_LARGEST_HW = (1080, 1920)
_USE_SERVE = "Use --serve to watch in a browser."


def _why_no_window() -> str | None:
    if not (os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")):
        return f"There is no screen: neither DISPLAY nor WAYLAND_DISPLAY is set. {_USE_SERVE}"
    if not shutil.which("gst-launch-1.0"):
        return f"A window needs gstreamer1.0-tools and gstreamer1.0-x. {_USE_SERVE}"
    return None


class Windows(Outputs):
    def __init__(self, run: Run, by_default: bool) -> None:
        obstacle = _why_no_window()
        if obstacle and not by_default:
            raise OutputError(obstacle)
        self._windows = [
            [Display(paint, camera.display)]
            if not obstacle and (camera.display or by_default)
            else []
            for camera, paint in zip(run.cameras, run.painters)
        ]

    def open(self, streams: list[Any]) -> list[list[Any]]:
        return self._windows

    def linger(self) -> None:
        log.info("Close the window or press Ctrl-C to finish.")
        next(filter(None, self._windows))[0].wait_until_closed()

    def close(self) -> None:
        for (window,) in filter(None, self._windows):
            window.remove()


class Display(Output):
    """A thread feeds it the newest picture, so a slow screen never slows the run."""

    name = "The window"

    def __init__(self, paint: Painter, required: bool) -> None:
        self._paint, self._required = paint, required
        self._child: Child | None = None
        self._size_hw = (480, 640)
        self._picture: np.ndarray | None = None
        self._has_news = threading.Event()
        self._has_failed = False

    def write(self, result: Result) -> None:
        if not self._has_failed:
            self._show(self._paint(result))

    def idle(self, health: Health) -> None:
        card = blind_card(health, self._size_hw) if self._child and not self._has_failed else None
        if card is not None:
            self._show(card)

    def wait_until_closed(self) -> None:
        """GStreamer notices a closed window only when it draws, so the picture is sent again."""
        while self._picture is not None and not self._has_failed:
            self._show(self._picture)
            assert self._child
            self._child.ended.wait(0.3)

    def remove(self) -> None:
        """Not `close`, since the last picture may stay after its stream has ended."""
        if self._child:
            self._child.stop()
            self._has_news.set()

    def _show(self, picture: np.ndarray) -> None:
        if self._child is None:
            shrink = min(1, *(limit / side for limit, side in zip(_LARGEST_HW, picture.shape)))
            self._size_hw = (
                max(1, int(picture.shape[0] * shrink)),
                max(1, int(picture.shape[1] * shrink)),
            )
            self._child = Child.of_program(
                _command(*self._size_hw), stdin=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"}
            )
            threading.Thread(target=self._feed, args=(self._child,), daemon=True).start()
        if self._child.ended.is_set():
            self._handle_end(self._child)
        self._picture = picture
        self._has_news.set()

    def _feed(self, child: Child) -> None:
        assert child.process.stdin
        with contextlib.suppress(OSError), child.process.stdin as pipe:
            while self._has_news.wait() and not child.ended.is_set():
                self._has_news.clear()
                assert self._picture is not None
                pipe.write(
                    cv2.cvtColor(letterbox(self._picture, self._size_hw), cv2.COLOR_BGR2BGRA).data
                )
                pipe.flush()

    def _handle_end(self, child: Child) -> None:
        reason = child.last_words("ERROR")
        if "closed" in reason:
            raise Stopped
        message = f"The window failed ({reason or child.how_it_ended()}). {_USE_SERVE}"
        if self._required:
            raise OutputError(message)
        log.warning("%s", message)
        self._has_failed = True


def _command(height: int, width: int) -> list[str]:
    # Not autovideosink: with no usable screen it picks a fake sink, and shows nothing in silence.
    wayland = os.environ.get("WAYLAND_DISPLAY") and (
        not os.environ.get("DISPLAY") or _has_element("waylandsink")
    )
    return (
        "gst-launch-1.0 -q --no-fault fdsrc blocksize=1048576 ! rawvideoparse format=bgrx "
        f"width={width} "
        f"height={height} ! videoconvert ! videoscale ! "
        f"{'waylandsink' if wayland else 'ximagesink'} sync=false"
    ).split()


def _has_element(name: str) -> bool:
    return subprocess.run(["gst-inspect-1.0", "--exists", name], check=False).returncode == 0
