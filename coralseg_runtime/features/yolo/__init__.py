"""YOLO-seg models, which tell objects apart."""

from __future__ import annotations

from typing import Any

from ...core.seams import Feature


class YoloSeg(Feature):
    def family(self, graph: Any, name: str, picture: Any) -> Any:
        if len(graph.outputs) != 2:  # a table and prototypes
            return None
        from .family import Yolo
        from .layout import find_head

        head = find_head(graph, name, picture)
        return head and Yolo(head)


feature = YoloSeg()
