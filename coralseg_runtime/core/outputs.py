"""What an output is."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .result import Event, Result
    from .stream.base import StreamCore
    from .stream.health import Health


class Output:
    """One stream's. An `Attachment` calls these from one thread, and what they raise ends it."""

    name = "An output"  # for messages
    takes_results = True  # otherwise only events, and a file does not wait for it
    calls_program = False  # then it may be asked to close, or to wait, from inside `tell`
    is_in_step = False  # such outputs get the same results, as a JSON line and its mask must

    def write(self, result: Result) -> None:
        """A slow output skips some of a camera's results, and holds up a file."""

    def tell(self, event: Event, result: Result | None) -> None:
        """No event is skipped, and each comes just before the `write` of its result or a later one.

        One has no result if it came by the clock, or waited too long.
        """

    def idle(self, health: Health) -> None:
        """Called at least twice a second while nothing comes."""

    def close(self) -> None:
        """Finish the output. Called however the run ends."""


class Outputs:
    """One feature's, in a whole run."""

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        """Each stream's outputs. The streams have not started, so no event is missed."""
        return [[] for _ in streams]

    def reload(self) -> None:
        """The user asks for the settings to be read again."""

    def linger(self) -> None:
        """After still pictures on a terminal: wait for as long as somebody may be looking."""

    def close(self) -> None:
        """Free what the streams shared. Called however the run ends, even without `open`."""
