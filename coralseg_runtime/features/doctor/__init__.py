"""`coralseg doctor`: why a TPU or camera does not work, and how to fix it."""

from ...core.seams import Feature

feature = Feature(command=("doctor", "check the runtime, TPUs and cameras"))
