"""From a graph to geometry: what is folded, what is grouped, and where everything goes."""
