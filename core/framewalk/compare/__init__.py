"""What differs between two models, or between two runs."""
