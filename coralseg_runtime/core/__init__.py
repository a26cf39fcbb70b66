"""The path of a frame: settings, the segmenter, its result, streams, the site and the command."""
