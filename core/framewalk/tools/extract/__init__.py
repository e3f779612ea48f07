"""Cuts a part out of a model, as a GraphDef that stands alone."""
