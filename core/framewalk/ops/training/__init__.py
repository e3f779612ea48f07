"""Optimisers: ops that take one step of training, by updating a variable and its slots."""
