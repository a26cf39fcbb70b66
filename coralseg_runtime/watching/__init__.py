"""What is followed from frame to frame: zones, lines and tracks, and their events."""
