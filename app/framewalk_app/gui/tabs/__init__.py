"""One tab of the window: a model that is loading, or on show with its canvas and panels."""
