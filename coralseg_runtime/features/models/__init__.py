"""`coralseg models`: list the catalogue, or download from it."""

from ...core.seams import Feature

feature = Feature(command=("models", "list or download the catalogue's models"))
