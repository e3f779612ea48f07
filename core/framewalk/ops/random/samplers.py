"""Samplers that only training uses. They are typed, but not run."""

from framewalk.graph.types import Shape
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, type_only


def candidates_type(true_classes: Fact, *, num_true: int, num_sampled: int) -> list[Shape]:
    return [(num_sampled,), (true_classes.dim(0), num_true), (num_sampled,)]


def hits_type(*_: Fact) -> list[Shape]:
    return [(None,)] * 3


def box_type(*_: Fact) -> list[Shape]:
    return [(3,), (3,), (1, 1, 4)]


type_only(
    "AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
    "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler",
    Category.RANDOM,
    rule=candidates_type,
)
type_only("ComputeAccidentalHits", Category.RANDOM, rule=hits_type)
type_only(
    "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox",
    Category.RANDOM,
    rule=box_type,
)
