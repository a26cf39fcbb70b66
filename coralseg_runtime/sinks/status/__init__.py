"""How a run is doing, for the terminal and for systemd."""
