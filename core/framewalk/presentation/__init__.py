"""What the debugging panels show, worked out without Qt."""
