"""Gradients, by going backwards through a recording."""

from framewalk.debug.gradients.sweep import Backpropagation

__all__ = ["Backpropagation"]
