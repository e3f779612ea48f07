"""Questions about a graph that are answered without running it."""
