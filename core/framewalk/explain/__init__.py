"""Answers to "why?", from a recording."""
