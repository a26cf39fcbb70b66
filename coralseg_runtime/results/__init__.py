"""A frame's result, and the grids, instances and regions under it."""
