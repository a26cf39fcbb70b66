"""What the page may change of one camera, and the config file with those changes."""

from __future__ import annotations

import copy
from typing import Any

from ruamel.yaml import YAMLError

from ...core.seams import features
from ...errors import UsageError
from ...system.text_files import as_written
from .yaml_editing import rewritten
from .yaml_nodes import parse, value_of


def changed(content: bytes, camera: str, changes: Any) -> bytes:
    """Each change has `keys`, and their new `value` or the last one's new `name`. None removes.

    No other camera changes, whatever it shares with this one. Raises UsageError.
    """
    _check(changes)
    try:
        text, encoding = as_written(content)
        mark = content[: -len(text.encode(encoding))]  # of the byte order, if it has one
        wanted = parse(text).value()
        defaults: dict[tuple[str, ...], Any] = {
            ("cameras", name, key): copy.deepcopy(wanted.get(key, {}))
            for name in wanted.get("cameras", ())
            for key in (change["keys"][0] for change in changes)
        }
        for change in changes:
            _apply(change, _section_of(wanted, camera, change["keys"][0]))
        # A name that is not ASCII is in double quotes, where these escapes are YAML's own.
        return mark + rewritten(text, wanted, defaults).encode(encoding, "backslashreplace")
    except UsageError:
        raise
    except (YAMLError, ValueError, LookupError, RecursionError):
        raise UsageError("The page cannot make this change in this file. Use an editor.") from None


def _check(changes: Any) -> None:
    allowed = [key.split(".") for f in features().values() for key in getattr(f, "saved_keys", ())]
    listed: list[Any] = changes if isinstance(changes, list) and changes else [None]
    for change in listed:
        is_change = isinstance(change, dict) and set(change) ^ {"keys"} in ({"value"}, {"name"})
        keys = change["keys"] if is_change else None
        if not isinstance(keys, list) or not all(
            isinstance(key, str) for key in [*keys, change.get("name", "")]
        ):
            raise UsageError("Send a list of changes, each with keys, and a value or a name.")
        within = keys[:-1] if "name" in change else keys  # or it could become another setting
        if not any(within[: len(start)] == start for start in allowed):
            names = ", ".join(".".join(start) for start in allowed)
            raise UsageError(f"The page may change only {names}. Use an editor for the rest.")


def _section_of(file: dict[str, Any], camera: str, key: str) -> dict[str, Any]:
    """A camera that shares the top's key with others gets a copy of its own."""
    cameras = file.get("cameras")
    if not cameras or (len(cameras) == 1 and key in file and key not in cameras[camera]):
        return file
    cameras[camera].setdefault(key, copy.deepcopy(file.get(key, {})))
    return cameras[camera]


def _apply(change: dict[str, Any], section: dict[str, Any]) -> None:
    *outer, last = change["keys"]
    for key in outer:
        section = section.setdefault(key, {})
        if not isinstance(section, dict):
            raise ValueError("it has no keys")
    if "name" in change:
        if change["name"] in section:
            raise UsageError(f"Another is called {change['name']!r} already. Choose a new name.")
        section[change["name"]] = section.pop(last)
    elif change["value"] is None:
        section.pop(last, None)
    else:
        section[last] = value_of(change["value"])
