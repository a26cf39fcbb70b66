"""Downloads a file whose checksum is known."""

from __future__ import annotations

import hashlib
import http.client
import urllib.request

from tqdm import tqdm

from ..errors import DownloadError


def download(url: str, sha256: str, most_bytes: int) -> bytes | None:
    """None if what arrives is another file. Raises DownloadError, with the cause alone."""
    content = bytearray()
    try:
        with urllib.request.urlopen(url, timeout=15) as response, tqdm(
            desc=url.rpartition("/")[2], unit="B", unit_scale=True, leave=False, disable=None
        ) as progress:
            progress.total = getattr(response, "length", None)
            for chunk in iter(lambda: response.read(65_536), b""):
                content += chunk
                progress.update(len(chunk))
                if len(content) > most_bytes:
                    break
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(str(getattr(error, "reason", error))) from None
    return bytes(content) if hashlib.sha256(content).hexdigest() == sha256 else None
