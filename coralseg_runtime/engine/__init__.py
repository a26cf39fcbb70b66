"""Tensor in, tensor out: the only code that imports TFLite or touches libedgetpu."""
