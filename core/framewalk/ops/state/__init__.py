"""Ops on things that hold tensors: variables, TensorArrays, stacks, lists and optionals."""
