"""Labelled pictures as labelling tools export them, for `eval` and `teach`."""
