"""Events, saved with their snapshots."""
