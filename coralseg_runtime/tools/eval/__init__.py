"""The logic of `coralseg eval`."""
