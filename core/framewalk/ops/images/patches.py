"""Every window of an image or volume, flattened into the channels."""

import math

from framewalk.dtypes import Array
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.nn.windows import Sweep, steps_of, sweeping, windows
from framewalk.ops.registry import Category, op


def _patches_type(x: Fact, sweep: Sweep) -> Shape:
    batch, spatial, channels = sweep.split(x.shape)
    depth = shapes.product((*sweep.size, channels))
    return sweep.join(batch, sweep.steps(spatial, sweep.size), depth)


@op("ExtractImagePatches ExtractVolumePatches", Category.IMAGE, rule=sweeping(_patches_type))
@sweeping
def extract_patches(x: Array, sweep: Sweep) -> Array:
    grid = sweep.grid(x.shape)
    return windows(x, grid).reshape(len(x), *steps_of(grid), math.prod(sweep.size) * x.shape[-1])
