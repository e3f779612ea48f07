"""How a gradient goes back through each op, by family."""
