"""Class names and colours, and their files."""
