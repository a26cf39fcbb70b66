"""Just enough Matroska to give ffmpeg raw pictures with their times, which bare pixels lack.

An element is an id, a length and a body: see RFC 9559.
"""

from __future__ import annotations


def stream_header(size_hw: tuple[int, int], fps: float) -> bytes:
    """Opens an endless stream of I420 pictures. `fps` says only how long the last one lasts."""
    picture = _number("B0", size_hw[1]) + _number("BA", size_hw[0]) + _element("2EB524", b"I420")
    track = [
        _number("D7", 1),  # TrackNumber
        _number("83", 1),  # TrackType: video
        _element("86", b"V_UNCOMPRESSED"),  # CodecID
        _number("23E383", round(1e9 / fps)),  # DefaultDuration, in nanoseconds
        _element("E0", picture),  # Video: PixelWidth, PixelHeight and UncompressedFourCC
    ]
    parts = [
        _element("1A45DFA3", _element("4282", b"matroska")),  # EBML: DocType
        bytes.fromhex("18538067 FF"),  # Segment, of unknown length
        _element("1549A966", _number("2AD7B1", 1000)),  # Info: times are in microseconds
        _element("1654AE6B", _element("AE", b"".join(track))),  # Tracks: TrackEntry
    ]
    return b"".join(parts)


def picture_header(at_s: float, pixel_bytes: int) -> bytes:
    """What goes before a picture's pixels: a Cluster, with its Timestamp and one SimpleBlock."""
    block = _element("A3", bytes.fromhex("81 0000 80"), pixel_bytes)  # track 1, no delay, keyframe
    return _element("1F43B675", _number("E7", round(at_s * 1e6)) + block, pixel_bytes)


def _element(hex_id: str, body: bytes, bytes_to_follow: int = 0) -> bytes:
    length = b"\x01" + (len(body) + bytes_to_follow).to_bytes(7, "big")
    return bytes.fromhex(hex_id) + length + body


def _number(hex_id: str, value: int) -> bytes:
    return _element(hex_id, value.to_bytes(8, "big"))
