"""What to run for a model: the file with its tail cut off, or the file as it is."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .description import Description
from .graph.flatbuffer import DAMAGE
from .graph.rewrites import cut_tail, keep_only
from .graph.structure import Graph, Layout
from .graph.writer import write_graph
from .score_kinds import infer_kind
from .signature import count_classes


@dataclass(frozen=True, eq=False)
class Plan:
    description: Description
    graph: Graph
    output: Layout
    kind: str  # what `output` holds: a value of --scores, or "" for prototypes
    cut_align: str | None = None  # how the resize that was cut off aligned its pixels
    optimized: bool = False  # whether further rewrites are allowed

    @property
    def outputs(self) -> tuple[int, ...]:
        """The tensors that the engine hands to the task, in this order."""
        family = self.description.family
        return (family and family.outputs) or (self.output.tensor_index,)

    @property
    def kind_is_open(self) -> bool:
        """Whether real outputs could still show that `kind` is wrong."""
        origin = self.description.origins["scores"]
        if origin != "graph":  # of a user's words, only this one can be plainly contradicted
            return origin == "assumed" or self.kind == "probabilities"
        return self.kind == "ids" and count_classes(self.graph, self.output) is None

    def content_of(self, graph: Graph) -> bytes:
        return graph.content if graph is self.description.graph else write_graph(graph)


def plans_for(description: Description, optimize: bool) -> list[Plan]:
    """The best plan first. The last is the untouched file, in case a rewrite does not load."""
    graph, output = description.graph, description.output
    untouched = Plan(description, graph, output, description.settings.scores)
    if not optimize or not graph.rewritable or graph.custom_ops:
        return [untouched]
    if description.family and description.family.outputs:
        return [replace(untouched, optimized=True), untouched]
    try:
        cut = cut_tail(graph, output)
    except DAMAGE:  # in an operator's options; the runtime will say what it makes of them
        return [untouched]
    if cut:
        kind = infer_kind(cut.graph, cut.output)[0] if untouched.kind == "ids" else untouched.kind
        return [Plan(description, cut.graph, cut.output, kind, cut.align, True), untouched]
    if len(graph.outputs) > 1:
        graph = keep_only(graph, untouched.outputs)
    return [replace(untouched, graph=graph, optimized=True), untouched]
