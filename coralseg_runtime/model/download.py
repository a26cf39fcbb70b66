"""Fetches a catalogue model's file into the user's cache."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from ..errors import DownloadError
from ..system.atomic import write_atomically
from .catalogue import KnownModel, ModelFile, cache_dir, find_file

log = logging.getLogger("coralseg")


def fetch(model: KnownModel, file: ModelFile) -> Path:
    """The file's path, after downloading it if need be."""
    return find_file(file) or _download(model, file)


def _download(model: KnownModel, file: ModelFile) -> Path:
    import http.client

    url = f"{(os.environ.get('CORALSEG_MODEL_URL') or model.url or '').rstrip('/')}/{file.name}"
    target = cache_dir() / file.name
    try:
        content = _read_url(url, file)
        if not file.matches(content):
            raise ValueError("what arrived has the wrong checksum")
        write_atomically(target, content, durable=True)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(
            f"Cannot download {file.name}: {getattr(error, 'reason', error)}. Fetch {url} "
            f"elsewhere and put it in {target.parent}, "
            "or in the folder that CORALSEG_MODEL_DIR names."
        ) from None
    log.info("Downloaded %s", target)
    return target


def _read_url(url: str, file: ModelFile) -> bytes:
    import urllib.request

    from tqdm import tqdm

    content = bytearray()
    with urllib.request.urlopen(url, timeout=15) as response, tqdm(
        desc=file.name, total=file.size, unit="B", unit_scale=True, leave=False, disable=None
    ) as progress:
        while len(content) <= file.size:
            chunk = response.read(65_536)
            if not chunk:
                break
            content += chunk
            progress.update(len(chunk))
    return bytes(content)
