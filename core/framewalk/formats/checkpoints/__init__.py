"""TensorFlow's checkpoints. Both versions are read; the second, the "bundle", is written."""
