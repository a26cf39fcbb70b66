"""The logic of `coralseg teach`: a new last layer for Coral's Pascal models."""
