"""Checks a run against the user's own TensorFlow."""

from framewalk.verify.process import NoTensorFlow
from framewalk.verify.verdict import TOLERANCE, Verdict, verify

__all__ = ["TOLERANCE", "NoTensorFlow", "Verdict", "verify"]
