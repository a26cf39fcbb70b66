"""The wait after a refused login. Many cameras lock the account after a few in a short time."""

from __future__ import annotations

from time import monotonic

from ..errors import SourceError

_FIRST_MINUTES, _MOST_MINUTES = 5, 30


class LoginPause:
    def __init__(self) -> None:
        self._minutes, self._ends_at, self._refusal = 0, 0.0, ""

    def start(self, refusal: str) -> SourceError:
        self._minutes = min(2 * self._minutes or _FIRST_MINUTES, _MOST_MINUTES)
        self._ends_at = monotonic() + 60 * self._minutes
        self._refusal = (
            f"{refusal} So that the camera does not lock the account, "
            f"a run that waits leaves {self._minutes} minutes before its next login."
        )
        return SourceError(self._refusal)

    def check(self) -> None:
        """Repeats the refusal while the pause lasts."""
        if monotonic() < self._ends_at:
            raise SourceError(self._refusal)

    def reset(self) -> None:
        self._minutes = 0
