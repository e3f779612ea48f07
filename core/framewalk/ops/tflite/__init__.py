"""TensorFlow Lite's ops. LiteRT computes them, and only variables and tables are kept here."""
