"""Data sets and streams: one run for each sample."""
