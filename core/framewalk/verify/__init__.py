"""Checks a run against the user's own TensorFlow."""

from framewalk.runtimes.pythons import NoTensorFlow
from framewalk.verify.verdict import TOLERANCE, Verdict, verify

__all__ = ["TOLERANCE", "NoTensorFlow", "Verdict", "verify"]
