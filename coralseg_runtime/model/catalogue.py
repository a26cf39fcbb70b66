"""The models that coralseg knows by name and by hash, and where their files are."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import DownloadError, ModelError

log = logging.getLogger("coralseg")


class ModelFile(NamedTuple):
    name: str
    sha256: str
    size: int

    def matches(self, content: bytes) -> bool:
        return len(content) == self.size and hashlib.sha256(content).hexdigest() == self.sha256


class KnownModel(NamedTuple):
    name: str
    description: str
    plain: ModelFile
    compiled: ModelFile | None
    url: str | None  # of the folder; None for a model that ships in the package
    settings: dict[str, Any]

    @property
    def files(self) -> list[ModelFile]:
        return [self.compiled, self.plain] if self.compiled else [self.plain]


def bundled_dir() -> Path:
    """models/, which is inside the package once installed and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "models" if (package / "models").is_dir() else package.parent / "models"


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "coralseg"


@lru_cache(maxsize=None)
def catalogue() -> dict[str, KnownModel]:
    entries = json.loads((bundled_dir() / "catalogue.json").read_text(encoding="utf-8"))
    return {
        name: KnownModel(
            name,
            entry["description"],
            ModelFile(**entry["plain"]),
            ModelFile(**entry["compiled"]) if "compiled" in entry else None,
            entry.get("url"),
            entry["settings"],
        )
        for name, entry in entries.items()
    }


def identify(content: bytes) -> KnownModel | None:
    known = catalogue().values()
    return next((model for model in known if any(f.matches(content) for f in model.files)), None)


def find_file(file: ModelFile, beside: Path | None = None) -> Path | None:
    """Look beside another file (under any name), in CORALSEG_MODEL_DIR, then in the cache."""
    own_dir = os.environ.get("CORALSEG_MODEL_DIR")
    folders = [Path(own_dir).expanduser()] if own_dir else []
    places = [folder / file.name for folder in (*folders, cache_dir(), bundled_dir())]
    neighbours = sorted(beside.parent.glob("*.tflite")) if beside else []
    for path in neighbours + places:
        try:
            if path.stat().st_size == file.size and file.matches(path.read_bytes()):
                return path
        except PermissionError:
            if path in places and os.path.exists(path):  # a download would not be the remedy
                raise ModelError(
                    f"This user may not read {path}. Run `sudo chmod a+r` on it."
                ) from None
        except OSError:
            continue
    if folders and os.path.exists(places[0]):  # the cache is ours to repair, but this folder is not
        raise ModelError(
            f"{places[0]} is unreadable or is not Coral's file: its checksum differs. "
            "Delete it, or give its path to --model to run it as a model of your own."
        )
    return None


def fetch(model: KnownModel, file: ModelFile) -> Path:
    """The file's path, after downloading it into the user's cache if need be."""
    found = find_file(file)
    if found:
        return found
    from ..system.atomic import write_atomically
    from ..system.download import download

    url = f"{(os.environ.get('CORALSEG_MODEL_URL') or model.url or '').rstrip('/')}/{file.name}"
    target = cache_dir() / file.name
    try:
        content = download(url, file.sha256, file.size)
        if content is None:
            raise DownloadError("what arrived has the wrong checksum")
        write_atomically(target, content, durable=True)
    except (OSError, DownloadError) as error:
        raise DownloadError(
            f"Cannot download {file.name}: {error}. Fetch {url} elsewhere and put it in "
            f"{target.parent}, or in the folder that CORALSEG_MODEL_DIR names."
        ) from None
    log.info("Downloaded %s", target)
    return target
