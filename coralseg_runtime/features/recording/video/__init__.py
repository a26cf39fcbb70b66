"""The overlay as a video file."""
