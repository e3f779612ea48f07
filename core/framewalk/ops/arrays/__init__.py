"""Ops that build, rearrange, index and update tensors without doing arithmetic on them."""
