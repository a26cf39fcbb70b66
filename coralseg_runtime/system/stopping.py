"""When the process must have ended, for work that can be left out to make a stop quick."""

import math

deadline = math.inf  # on time.monotonic(); a command sets it when a signal comes
