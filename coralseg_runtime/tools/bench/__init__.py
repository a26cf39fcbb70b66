"""The logic of `coralseg bench`."""
