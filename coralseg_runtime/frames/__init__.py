"""Frames in: Frame and Feed, V4L2 cameras, pictures and the demo."""
