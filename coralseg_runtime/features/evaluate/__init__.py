"""`coralseg eval`: how good a model's masks are."""

from ...core.seams import Feature

feature = Feature(command=("eval", "score a model against masks, or against another model"))
