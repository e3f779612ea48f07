"""Dtypes, shapes and constants, to a fixed point."""
