"""What a model file is and wants: graph, rewrites, settings, labels, catalogue. Runs nothing."""
