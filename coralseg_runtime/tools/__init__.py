"""The logic of inspect, eval, bench and doctor. A run imports none of it."""
