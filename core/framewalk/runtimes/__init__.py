"""Ops that another runtime computes, one at a time, in a helper process."""
