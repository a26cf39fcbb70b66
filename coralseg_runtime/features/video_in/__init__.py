"""Video files as a source."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...core.seams import Feature


class Videos(Feature):
    def files(self, path: Path) -> Any:
        from .video import Video

        return Video(path)


feature = Videos()
