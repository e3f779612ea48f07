"""The immutable graph: nodes, op signatures, frames and call paths."""
