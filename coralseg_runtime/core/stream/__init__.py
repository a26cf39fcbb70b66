"""Runs a source through the pipeline on background threads."""
