"""Widgets and helpers that know nothing of a document."""
