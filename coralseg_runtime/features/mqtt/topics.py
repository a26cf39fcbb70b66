"""The names of a node's topics."""

from __future__ import annotations


class Topics:
    """Names must be single levels: without /, + or #."""

    def __init__(self, node: str) -> None:
        self.node = node
        self.status = f"coralseg/{node}/status"

    def health(self, camera: str) -> str:
        return f"coralseg/{self.node}/{camera}/health"

    def zone(self, camera: str, zone: str) -> str:
        return f"coralseg/{self.node}/{camera}/zones/{zone}"

    def line(self, camera: str, line: str) -> str:
        return f"coralseg/{self.node}/{camera}/lines/{line}"

    def events(self, camera: str) -> str:
        return f"coralseg/{self.node}/{camera}/events"

    def snapshot(self, camera: str) -> str:
        return f"coralseg/{self.node}/{camera}/snapshot"

    def filters(self) -> list[str]:
        """Match all that this node has ever retained for a camera, and nothing else."""
        return [self.zone("+", "+"), self.line("+", "+"), self.snapshot("+"), self.health("+")]
