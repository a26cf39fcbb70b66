"""`coralseg bench`: speed and memory on this machine."""

from ...core.seams import Feature

feature = Feature(command=("bench", "measure speed and memory on this machine"))
