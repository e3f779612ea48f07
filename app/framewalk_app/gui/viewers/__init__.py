"""Widgets that show a value or a run. They know nothing of the document."""
