"""What a file's own bytes say: which format it is, and how long it should be."""

from __future__ import annotations

import re
import struct
from pathlib import Path
from typing import BinaryIO

from ..errors import InputError
from ..system.memory import free_bytes

# Pictures that Pillow may not read: the name, how the file starts, and a command that converts it.
_FOREIGN = [
    ("an AVIF picture", rb"....ftyp(avif|mif1.{4,16}avif)", "avifdec IN OUT.png"),
    ("a HEIC picture", rb"....ftyp(hei[cxms]|mif1)", "heif-convert IN OUT.jpg"),
    ("a JPEG XL picture", rb"\xff\x0a|....JXL ", "djxl IN OUT.png"),
    ("a PDF document", rb"%PDF-", "pdftoppm -png IN OUT"),
    ("an SVG drawing", rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<svg", "rsvg-convert IN -o OUT.png"),
]
_RAW_SUFFIXES = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2")
_PNG_OR_JPEG = rb"\x89PNG|\xff\xd8\xff[\xe0\xe1]"
_MP4 = rb"....(ftyp|moov|mdat|wide|free)"
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_WEBP_CANVAS_BYTES = 400_000_000  # what opening the largest allowed WebP reserves


def looks_like_picture(path: Path) -> bool:
    """For a file without a picture's usual suffix. An MJPEG video starts as a JPEG does."""
    head = _head(path)
    is_common = re.match(_PNG_OR_JPEG, head) and "mj" not in path.suffix
    return bool(is_common or _foreign(head) or path.suffix.lower() in _RAW_SUFFIXES)


def refuse_raw(path: Path) -> None:
    """Pillow and FFmpeg would take the thumbnail inside for the picture."""
    if path.suffix.lower() in _RAW_SUFFIXES:
        raise InputError(
            f"{path} is a camera's raw file, which is not supported. Export it as JPEG or PNG."
        )


def unopenable_picture(path: Path) -> InputError:
    """Says why, without calling a good file of another format damaged."""
    head = _head(path)
    foreign, remedy = _foreign(head), "Save it again as an 8-bit JPEG or PNG."
    if foreign:
        cause = f"it is {foreign[0]}, a format that is not supported"
        remedy = f"Convert it to JPEG or PNG, for instance with `{foreign[1]}`."
    elif not head:
        cause, remedy = "it is empty", "Copy it again."
    elif head[8:12] == b"WEBP" and free_bytes() < _WEBP_CANVAS_BYTES:
        cause = "it is a WebP picture that is too large for the free memory, or cut short"
        remedy = "Shrink it first, or copy it again."
    elif re.match(rb"\x89PNG|RIFF....WEBP|GIF8", head, re.DOTALL):
        cause = "it is damaged or cut short"
    elif re.match(rb"\xff\xd8|II[*+]\0|MM\0[*+]", head):
        cause = "it is cut short, or has a depth or channels that are not supported"
    else:
        cause = "it is not a picture in a supported format"
    return InputError(f"Cannot read {path}: {cause}. {remedy}")


def stated_bytes(path: Path) -> int | None:
    """The length that a video's container gives for itself; None if it gives none.

    Frame counts and durations cannot show a cut: a trimmed video lists frames that it does not
    show, and sound may outlast the pictures.
    """
    head = _head(path)
    try:
        with path.open("rb") as file:
            if re.match(_MP4, head, re.DOTALL):
                return _end_of_boxes(file)
            if head.startswith(b"RIFF"):
                return _end_of_riffs(file)
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            return _end_of_segment(head)
        if head.startswith(b"FLV"):
            return (
                int(struct.unpack_from(">d", head, head.index(b"\x08filesize\0") + 10)[0]) or None
            )
        return struct.unpack_from("<Q", head, head.index(_ASF_FILE_PROPERTIES) + 40)[0] or None
    except (ValueError, OverflowError, IndexError, struct.error, OSError):
        return None


def _end_of_boxes(file: BinaryIO) -> int:
    """MP4 and MOV. Phones append data of their own, which is no box."""
    end = 0
    while True:
        file.seek(end)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        size = long_size if size == 1 else size
        if size < 8 or not re.fullmatch(rb"[fs]typ|mo(ov|of)|mdat|wide|free|skip|uuid|sidx", kind):
            return end
        end += size


def _end_of_riffs(file: BinaryIO) -> int | None:
    """AVI, which has one more RIFF chunk for each gigabyte."""
    end = 0
    while True:
        file.seek(end)
        kind, size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        if kind != b"RIFF" or size in (0, 0xFFFFFFFF):  # the last is a recorder's placeholder
            return end or None
        end += 8 + size


def _end_of_segment(head: bytes) -> int | None:
    """Matroska and WebM. The length's leading zeros give its width, and all ones mean unknown."""
    start = head.index(b"\x18\x53\x80\x67") + 4
    width = 9 - head[start].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[start : start + width], "big") & unknown
    return None if size in (0, unknown) else start + width + size


def _foreign(head: bytes) -> tuple[str, str] | None:
    matches = ((name, how) for name, start, how in _FOREIGN if re.match(start, head, re.DOTALL))
    return next(matches, None)


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4096)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
