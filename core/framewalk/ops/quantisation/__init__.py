"""Quantisation, real and simulated."""
