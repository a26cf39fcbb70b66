"""Teaching by painting: a page on which a few strokes make a model."""
