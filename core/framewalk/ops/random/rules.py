"""The type rules that the stateful and stateless random ops share."""

from framewalk.errors import ShapeError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import requested_shape
from framewalk.ops.facts import Fact


def integers_type(shape: Fact, *others: Fact) -> Shape:
    for bound in others[-2:]:
        shapes.with_rank(bound.shape, 0, "minval or maxval")
    return requested_shape(shape)


def multinomial_type(logits: Fact, samples: Fact, *_: Fact) -> Shape:
    batch, classes = shapes.with_rank(logits.shape, 2, "The logits")
    if classes == 0:
        raise ShapeError("The logits have no class to draw.")
    shapes.with_rank(samples.shape, 0, "num_samples")
    return shapes.concat((batch,), samples.as_shape() or (None,))
