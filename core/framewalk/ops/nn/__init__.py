"""Neural network layers, their gradients, and losses."""
