"""The main window, and what belongs to the whole application."""
