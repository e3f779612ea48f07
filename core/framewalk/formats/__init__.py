"""Files to graphs and tensors, and back."""
