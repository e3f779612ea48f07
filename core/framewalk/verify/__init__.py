"""Checks a run against the user's own TensorFlow, or a converted model's own runtime."""

from framewalk.runtimes.pythons import NoTensorFlow
from framewalk.verify.models import verify_model
from framewalk.verify.verdict import TOLERANCE, Verdict, verify

__all__ = ["TOLERANCE", "NoTensorFlow", "Verdict", "verify", "verify_model"]
