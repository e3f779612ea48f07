"""Plans a run once, then executes it in a straight line."""
