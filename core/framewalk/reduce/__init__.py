"""Shrinks a model for as long as a command of the user's fails on it in the same way."""

from framewalk.reduce.candidates import suggested_name
from framewalk.reduce.search import Reduction, reduce
from framewalk.reduce.trying import DEFAULT_TIMEOUT, split_command

__all__ = ["DEFAULT_TIMEOUT", "Reduction", "reduce", "split_command", "suggested_name"]
