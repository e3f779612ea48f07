"""Gradients of the ops on images."""

from framewalk.ops.gradients.backward import sizes
from framewalk.ops.registry import gradient

gradient("ResizeBilinear ResizeBicubic", lambda s: s.run(f"{s.node.op}Grad", s.dy, s.x))
gradient(
    "ResizeNearestNeighbor",
    lambda s: s.run("ResizeNearestNeighborGrad", s.dy, sizes(s.shape()[1:3])),
)
