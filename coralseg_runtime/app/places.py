"""Settings with their places in the config file, so that an error can say where to look."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Dict, Iterator, NamedTuple

from ..errors import DownloadError, InputError, ModelError, UsageError


class Given(NamedTuple):
    value: Any  # None takes back a default from the top of the file
    place: str


# By key. The values of "zones" and "lines" are lists of Given, each with a Zone or Line.
Section = Dict[str, Given]


@contextmanager
def citing(section: Section, *keys: str) -> Iterator[None]:
    """Adds a key's place to an error. Of several keys, it is the one whose value is quoted."""
    try:
        yield
    except (UsageError, InputError, ModelError) as error:
        for given in filter(None, map(section.get, keys)):
            is_cause = len(keys) == 1 or str(given.value) in str(error)
            if is_cause and not isinstance(error, DownloadError):
                raise type(error)(f"{given.place}: {error}") from None
        raise
