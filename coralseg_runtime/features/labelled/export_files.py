"""Reads an export's JSON or XML piece by piece: parsed whole, it takes seven times its size."""

from __future__ import annotations

import io
import json
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, Iterator
from xml.etree import ElementTree

from ...errors import InputError

_MOST_BYTES = 100_000_000


def read_json(path: Path) -> Any:
    """For a file that labels one picture."""
    with _opened(path, "JSON", (ValueError, RecursionError)) as file:
        return json.load(file)


def json_events(path: Path) -> Iterator[tuple[str, str, Any]]:
    """Each value's place, such as "images.item.id", its kind and itself."""
    return _streamed(path, "parse")


def json_items(path: Path, place: str) -> Iterator[Any]:
    return _streamed(path, "items", place)


def json_members(path: Path, place: str) -> Iterator[tuple[str, Any]]:
    return _streamed(path, "kvitems", place)


def xml_elements(path: Path) -> Iterator[ElementTree.Element]:
    """Each as it ends. Clear those that are done with."""
    with _opened(path, "XML", (ElementTree.ParseError, ValueError, LookupError)) as file:
        yield from (element for _, element in ElementTree.iterparse(file))


def _streamed(path: Path, function: str, *place: str) -> Iterator[Any]:
    import ijson

    with _opened(path, "JSON", (ijson.JSONError, ValueError)) as file:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        with io.TextIOWrapper(file, encoding) as text:
            as_utf8 = SimpleNamespace(read=lambda size: text.read(size).encode())
            # With use_float, it would refuse the ids of over 64 bits that some converters write.
            yield from getattr(ijson, function)(as_utf8, *place)


@contextmanager
def _opened(path: Path, form: str, invalid: tuple[type[Exception], ...]) -> Iterator[BinaryIO]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over the limit of 100 MB. Export fewer pictures.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except invalid as error:
        cause = " ".join(str(error).replace("(right here) ------^", "").split())
        raise InputError(f"{path} is not valid {form}: {cause}. Export it again.") from None
