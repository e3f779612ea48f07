"""How much each part of a tensor matters: over an image, along a signal, or by token."""
