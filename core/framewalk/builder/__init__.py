"""Graphs from Python, without TensorFlow."""

from framewalk.builder.graph_builder import GraphBuilder

__all__ = ["GraphBuilder"]
