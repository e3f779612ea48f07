"""TensorFlow Lite's files. Reading and writing one needs no LiteRT."""
