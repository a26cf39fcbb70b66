"""Reads, rewrites and writes a .tflite file. Runs nothing."""
