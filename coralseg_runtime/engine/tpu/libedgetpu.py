"""libedgetpu's C API, for listing devices and reading its version. Nothing here opens a TPU."""

from __future__ import annotations

import ctypes
import re
import site
import sysconfig
from pathlib import Path
from typing import NamedTuple

from ...errors import SetupError

LIBRARY = "libedgetpu.so.1"
UNLISTED = "unlisted"  # the path of a TPU that opens although the listing is empty


class Tpu(NamedTuple):
    """Users' numbers go by path. libedgetpu's own change as sticks get their firmware."""

    kind: str  # "pci" or "usb"
    path: str
    name: str  # the device string that means this one, such as "usb:1"
    place: int  # among all kinds, as in ":1"
    library_name: str = ""  # what libedgetpu calls it at the moment

    def answers_to(self, wanted: str) -> bool:
        return wanted in ("", self.kind, self.name, f":{self.place}")


def numbered(found: list[tuple[str, str]]) -> list[Tpu]:
    """From (kind, path) pairs in libedgetpu's order."""

    def by_path(pair: tuple[str, str]) -> list[str]:
        return [part.zfill(9) for part in re.split(r"(\d+)", " ".join(pair))]

    def name(order: list[tuple[str, str]], pair: tuple[str, str]) -> str:
        return f"{pair[0]}:{[other for other in order if other[0] == pair[0]].index(pair)}"

    ours = sorted(found, key=by_path)
    return [Tpu(*pair, name(ours, pair), n, name(found, pair)) for n, pair in enumerate(ours)]


class _Listed(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("path", ctypes.c_char_p))


def fetched_path() -> Path:
    """Where Google's libedgetpu is kept: in the environment that coralseg was installed in."""
    is_users_own = Path(site.getusersitepackages()) in Path(__file__).parents  # by --user
    prefix = site.getuserbase() if is_users_own else sysconfig.get_path("data")
    return Path(prefix, "lib", "coralseg", LIBRARY)


def library_path() -> str:
    """The fetched library, or else the system's."""
    return str(fetched_path()) if fetched_path().exists() else LIBRARY


class Library:
    def __init__(self, path: str | None = None) -> None:
        self.path = path or library_path()
        self.is_fetched = self.path != LIBRARY
        try:
            self._library = ctypes.CDLL(self.path)
        except OSError as error:
            absent = str(error).startswith(LIBRARY) and "No such file" in str(error)
            cause = "is not installed" if absent else f"does not load ({error})"
            raise SetupError(
                f"{LIBRARY} {cause}. For an Edge TPU, run `coralseg doctor`."
            ) from None

    def version(self) -> str:
        self._library.edgetpu_version.restype = ctypes.c_char_p
        return self._library.edgetpu_version().decode(errors="replace")

    def explain_failures(self, on: bool) -> None:
        """Whether it says on stderr why an open fails. It has no other way to tell."""
        self._library.edgetpu_verbosity(int(on))

    def devices(self) -> list[Tpu]:
        """Listed does not mean free or accessible."""
        count = ctypes.c_size_t()
        self._library.edgetpu_list_devices.restype = ctypes.POINTER(_Listed)
        listed = self._library.edgetpu_list_devices(ctypes.byref(count))
        found = [
            ("usb" if listed[n].type else "pci", listed[n].path.decode())
            for n in range(count.value)
        ]
        if listed:
            self._library.edgetpu_free_devices(listed)
        return numbered(found)
