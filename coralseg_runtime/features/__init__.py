"""A folder for each thing that a user can do without. Its `__init__.py` says what it adds."""

# Stages run in this order. Outputs open in it, and close in reverse.
FEATURES = (
    "config", "network", "gstreamer", "video_in", "yolo", "smoothing", "ground", "zones",
    "recording", "window", "events", "history", "mqtt", "web", "preview", "status", "ros",
    "inspect", "labelled", "evaluate", "teach", "bench", "doctor", "models",
)  # fmt: skip
