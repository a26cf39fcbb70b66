"""Arguments and wiring, a file for each command. The logic lives in the library."""
