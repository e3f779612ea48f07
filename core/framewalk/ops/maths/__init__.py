"""Elementwise maths, reductions, segments and counting."""
