"""Checks a run against the user's own TensorFlow, in a separate process."""
