"""`coralseg inspect`: what a model takes and gives."""

from ...core.seams import Feature

feature = Feature(command=("inspect", "show what a model takes and gives, and how it would be run"))
