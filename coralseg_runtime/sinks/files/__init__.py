"""Pictures, masks and JSON lines, as files."""
