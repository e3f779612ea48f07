"""Jobs that stand on a whole model."""
