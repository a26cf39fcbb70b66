"""Results out: a small file for each kind of output."""
