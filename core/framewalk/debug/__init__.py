"""A run is a recording; the debugger is a position in it."""
