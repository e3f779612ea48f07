"""What drives this? The gradient of one value, brought back to an input."""
