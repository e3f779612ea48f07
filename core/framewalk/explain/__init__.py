"""Answers to "why?", from a recording."""

from framewalk.explain.answers import Link
from framewalk.explain.findings import Finding
from framewalk.explain.gradient import why_gradient
from framewalk.explain.questions import QUESTIONS, Question

__all__ = ["QUESTIONS", "Finding", "Link", "Question", "why_gradient"]
