"""Pairs the tensors of two runs by their values, whatever their graphs are like."""
