"""What is drawn on an overlay: legends, marks and their fonts."""
