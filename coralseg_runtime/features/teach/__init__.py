"""`coralseg teach`: a new last layer for Coral's Pascal models, for a user's own classes."""

from __future__ import annotations

from typing import Any

from ...core.seams import Feature

LIMITS = "coralseg/surfaces"  # a constant in a taught file, which other runtimes ignore


class Teach(Feature):
    def family(self, graph: Any, name: str, picture: Any) -> Any:
        if graph.tensors[-1].name != LIMITS:
            return None
        from .family import Taught

        return Taught(graph.tensors[-1])


feature = Teach(command=("teach", "learn your own classes from a few labelled or painted pictures"))
