"""Decodes H.264 and H.265 only as far as is needed, with the FFmpeg that OpenCV has loaded.

OpenCV's own capture decodes every frame, and cannot be told otherwise once it is open.
"""

from __future__ import annotations

import ctypes
import functools
import re
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_uint8, c_void_p
from typing import NamedTuple

import cv2
import numpy as np

from ...frames.camera_mode import format_of

# The start of a frame that nothing before it is needed for. FFmpeg's own flag for a key frame is
# also on those of a gradual refresh.
_FRESH_STARTS = {
    "h264": re.compile(rb"\x00\x00\x01[\x25\x45\x65]"),
    "hevc": re.compile(rb"\x00\x00\x01[\x26\x28]"),
}
_YUV420P, _BGR24, _YUVJ420P = 0, 3, 12  # FFmpeg's numbers
_BT709, _FULL_RANGE, _BILINEAR = 1, 2, 2


class _Packet(ctypes.Structure):
    """The start of an AVPacket. This and _Frame are the same in FFmpeg 3 and all since."""

    _fields_ = (("buf", c_void_p), ("times", c_int64 * 2), ("data", c_char_p), ("size", c_int))


class _Frame(ctypes.Structure):
    _fields_ = (
        ("data", POINTER(c_uint8) * 8),
        ("linesize", c_int * 8),
        ("extended_data", c_void_p),
        *((name, c_int) for name in ("width", "height", "nb_samples", "format")),
    )


class Picture(NamedTuple):
    parts: list[np.ndarray]  # valid until the next frame is decoded
    format: str
    size_hw: tuple[int, ...] = (0, 0)
    is_bt709: bool = False
    is_full_range: bool = False


def decoder_for(capture: cv2.VideoCapture) -> Decoder | None:
    """If there is one, the capture gives packets from now on."""
    codec = format_of(capture).lower()
    if codec not in _FRESH_STARTS or not _ffmpeg():
        return None
    header = capture.retrieve(flag=int(capture.get(cv2.CAP_PROP_CODEC_EXTRADATA_INDEX)))[1]
    parameters = b"" if header is None else header.tobytes()
    is_bare = not parameters.startswith(b"\1")  # as MP4 and FLV keep it, packets have no marks
    return Decoder(codec, parameters) if is_bare and capture.set(cv2.CAP_PROP_FORMAT, -1) else None


@functools.lru_cache(maxsize=None)
def _ffmpeg() -> ctypes.CDLL | None:
    """A library's handle also finds the functions of those that it is linked to."""
    av = ctypes.CDLL(getattr(cv2, "_native", cv2).__file__)
    if not hasattr(av, "avcodec_send_packet"):  # this OpenCV loads FFmpeg as a plugin
        return None
    av.avcodec_find_decoder_by_name.restype = av.avcodec_alloc_context3.restype = c_void_p
    av.sws_getCachedContext.restype = c_void_p
    av.av_packet_alloc.restype, av.av_frame_alloc.restype = POINTER(_Packet), POINTER(_Frame)
    return av


class Decoder:
    """Packets are held until they are asked for. A key frame makes those before it needless."""

    def __init__(self, codec: str, parameters: bytes = b"") -> None:
        av = _ffmpeg()
        assert av
        self._av, self._codec, self._is_rough = av, codec, False
        kind = c_void_p(av.avcodec_find_decoder_by_name(codec.encode()))
        self._context, self._converter = c_void_p(av.avcodec_alloc_context3(kind)), c_void_p()
        if av.avcodec_open2(self._context, kind, None) < 0:
            sys.exit(f"no decoder for {codec}")
        self._packet = av.av_packet_alloc()
        self._frame, self._spare = av.av_frame_alloc(), av.av_frame_alloc()
        self._held: list[bytes] = []
        self._parameters = parameters  # which an RTSP camera may give only in its description
        self._in_a_row = 0  # frames decoded since any was left out

    def add(self, packet: bytes, is_flagged_key: bool) -> bool:
        """Returns whether it is a key frame."""
        is_key = is_flagged_key and bool(_FRESH_STARTS[self._codec].search(packet))
        if is_key and self._held:
            self._held, self._in_a_row = [], 0
            self._av.avcodec_flush_buffers(self._context)
        self._held.append(self._parameters + packet)
        self._parameters = b""
        return is_key

    def set_rough(self, is_rough: bool) -> None:
        """Leaves the edges of blocks unsmoothed, except in key frames."""
        if is_rough != self._is_rough and self._codec == "h264":
            self._set(b"skip_loop_filter", b"nokey" if is_rough else b"default")
        self._is_rough = is_rough

    def catch_up(self, may_leave_out: bool) -> None:
        """It may leave out the frames that no other builds on."""
        for packet in self._held:
            self._decode(packet, may_leave_out)
        self._held = []

    def newest(self) -> Picture | None:
        """None if more packets must come first, as after a gap where frames are out of order."""
        if not self._held:
            return None
        packet = self._held.pop()
        self.catch_up(may_leave_out=True)
        is_new = self._decode(packet, may_leave_out=False)
        return self._picture() if is_new and self._in_a_row > self._get(b"has_b_frames") else None

    def _decode(self, packet: bytes, may_leave_out: bool) -> bool:
        self._set(b"skip_frame", b"noref" if may_leave_out else b"default")
        self._in_a_row = 0 if may_leave_out else self._in_a_row + 1
        self._packet.contents.data, self._packet.contents.size = packet, len(packet)
        self._av.avcodec_send_packet(self._context, self._packet)  # a damaged one gives no frame
        is_new = False
        while self._av.avcodec_receive_frame(self._context, self._spare) == 0:
            self._frame, self._spare, is_new = self._spare, self._frame, True
        return is_new

    def _picture(self) -> Picture:
        frame = self._frame.contents
        height, width = size_hw = frame.height, frame.width
        if frame.format not in (_YUV420P, _YUVJ420P):
            return Picture([self._as_bgr(frame)], "BGR3", size_hw)
        planes = [
            np.ctypeslib.as_array(data, (height // times, stride))[:, : width // times]
            for data, stride, times in zip(frame.data, frame.linesize, (1, 2, 2))
        ]
        is_full_range = frame.format == _YUVJ420P or self._get(b"color_range") == _FULL_RANGE
        return Picture(planes, "YU12", size_hw, self._get(b"colorspace") == _BT709, is_full_range)

    def _as_bgr(self, frame: _Frame) -> np.ndarray:
        av, height, width = self._av, frame.height, frame.width
        shapes = width, height, frame.format, width, height, _BGR24
        self._converter = c_void_p(
            av.sws_getCachedContext(self._converter, *shapes, _BILINEAR, None, None, None)
        )
        bgr = np.empty((height + 1, width, 3), np.uint8)  # it may write past the last row
        target = (c_void_p * 4)(bgr.ctypes.data), (c_int * 4)(3 * width)
        av.sws_scale(self._converter, frame.data, frame.linesize, 0, height, *target)
        return bgr[:height]

    def _set(self, name: bytes, value: bytes) -> None:
        self._av.av_opt_set(self._context, name, value, 0)

    def _get(self, name: bytes) -> int:
        value = c_int64()
        self._av.av_opt_get_int(self._context, name, 0, byref(value))
        return value.value
