"""Parsing tf.Example and tf.SequenceExample messages."""

from typing import TypeAlias

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.strings.features import (
    FeatureLists,
    Features,
    dense_shapes_of,
    feature_keys,
    parse_messages,
    ragged_shapes,
    sparse_shapes,
)

Names: TypeAlias = tuple[str, ...]
Shapes: TypeAlias = tuple[Shape, ...]


def _batch_shape(serialized: Fact, op: str) -> Shape:
    if not op.endswith("V2"):
        return shapes.with_rank(serialized.shape, 0 if "Single" in op else 1, "The examples")
    if (serialized.rank or 0) > 1:
        shape = format_shape(serialized.shape)
        raise ShapeError(f"The examples must be a scalar or a vector, but have shape {shape}.")
    return serialized.shape


def example_type(
    serialized: Fact,
    *_: object,
    op: str,
    sparse_types: Names,
    Tdense: Names,
    dense_shapes: Shapes,
    ragged_value_types: Names = (),
) -> list[Shape]:
    batch = _batch_shape(serialized, op)
    return [
        *sparse_shapes(len(sparse_types), batch, 1),
        *dense_shapes_of(len(Tdense), batch, dense_shapes),
        *ragged_shapes(len(ragged_value_types), batch, 1),
    ]


def _features(serialized: Array) -> Features:
    examples = parse_messages(serialized, "Example")
    return Features([example.features for example in examples], serialized.ndim == 1)


@op("ParseSingleExample", Category.STRING, rule=example_type)
def parse_single_example(
    serialized: Array,
    defaults: list[Array],
    *,
    sparse_keys: Names,
    dense_keys: Names,
    sparse_types: Names,
    dense_shapes: Shapes,
) -> list[Array]:
    features = _features(serialized)
    return [
        *features.sparse(sparse_keys, sparse_types),
        *features.dense(dense_keys, defaults, dense_shapes),
    ]


@op("ParseExample", Category.STRING, rule=example_type)
def parse_example(
    serialized: Array,
    _names: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    defaults: list[Array],
    *,
    sparse_types: Names,
    dense_shapes: Shapes,
) -> list[Array]:
    features = _features(serialized)
    return [
        *features.sparse(feature_keys(sparse_keys), sparse_types),
        *features.dense(feature_keys(dense_keys), defaults, dense_shapes),
    ]


@op("ParseExampleV2", Category.STRING, rule=example_type)
def parse_example_v2(
    serialized: Array,
    _names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    defaults: list[Array],
    *,
    sparse_types: Names,
    dense_shapes: Shapes,
    ragged_value_types: Names,
) -> list[Array]:
    features = _features(serialized)
    return [
        *features.sparse(feature_keys([sparse_keys]), sparse_types),
        *features.dense(feature_keys([dense_keys]), defaults, dense_shapes),
        *features.ragged(feature_keys([ragged_keys]), ragged_value_types),
    ]


def sequence_example_type(
    serialized: Fact,
    *_: object,
    op: str,
    context_sparse_types: Names,
    Tcontext_dense: Names,
    context_dense_shapes: Shapes,
    feature_list_sparse_types: Names,
    feature_list_dense_types: Names,
    feature_list_dense_shapes: Shapes,
    context_ragged_value_types: Names = (),
    feature_list_ragged_value_types: Names = (),
) -> list[Shape]:
    batch = _batch_shape(serialized, op)
    steps, dense_lists = shapes.concat(batch, (None,)), len(feature_list_dense_types)
    return [
        *sparse_shapes(len(context_sparse_types), batch, 1),
        *dense_shapes_of(len(Tcontext_dense), batch, context_dense_shapes),
        *ragged_shapes(len(context_ragged_value_types), batch, 1),
        *sparse_shapes(len(feature_list_sparse_types), batch, 2),
        *dense_shapes_of(dense_lists, steps, feature_list_dense_shapes),
        *[batch] * (0 if "Single" in op else dense_lists),
        *ragged_shapes(len(feature_list_ragged_value_types), batch, 2),
    ]


def _context_and_lists(serialized: Array) -> tuple[Features, FeatureLists]:
    examples, batched = parse_messages(serialized, "SequenceExample"), serialized.ndim == 1
    return (
        Features([example.context for example in examples], batched, untyped=()),
        FeatureLists([example.feature_lists for example in examples], batched),
    )


@op("ParseSingleSequenceExample", Category.STRING, rule=sequence_example_type)
def parse_single_sequence_example(
    serialized: Array,
    optional_lists: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    sparse_list_keys: list[Array],
    dense_list_keys: list[Array],
    defaults: list[Array],
    _name: Array,
    *,
    context_sparse_types: Names,
    context_dense_shapes: Shapes,
    feature_list_sparse_types: Names,
    feature_list_dense_types: Names,
    feature_list_dense_shapes: Shapes,
) -> list[Array]:
    features, lists = _context_and_lists(serialized)
    keys, optional = feature_keys(dense_list_keys), feature_keys([optional_lists])
    dense_lists = lists.dense(keys, feature_list_dense_types, feature_list_dense_shapes, optional)
    return [
        *features.sparse(feature_keys(sparse_keys), context_sparse_types),
        *features.dense(feature_keys(dense_keys), defaults, context_dense_shapes),
        *lists.sparse(feature_keys(sparse_list_keys), feature_list_sparse_types),
        *dense_lists[: len(keys)],
    ]


@op(
    "ParseSequenceExample", Category.STRING, rule=sequence_example_type, ignores=("Ncontext_dense",)
)
def parse_sequence_example(
    serialized: Array,
    _names: Array,
    defaults: list[Array],
    *,
    context_sparse_keys: Names,
    context_sparse_types: Names,
    context_dense_keys: Names,
    context_dense_shapes: Shapes,
    feature_list_sparse_keys: Names,
    feature_list_sparse_types: Names,
    feature_list_dense_keys: Names,
    feature_list_dense_types: Names,
    feature_list_dense_shapes: Shapes,
    feature_list_dense_missing_assumed_empty: Names,
) -> list[Array]:
    features, lists = _context_and_lists(serialized)
    keys, optional = feature_list_dense_keys, feature_list_dense_missing_assumed_empty
    return [
        *features.sparse(context_sparse_keys, context_sparse_types),
        *features.dense(context_dense_keys, defaults, context_dense_shapes),
        *lists.sparse(feature_list_sparse_keys, feature_list_sparse_types),
        *lists.dense(keys, feature_list_dense_types, feature_list_dense_shapes, optional),
    ]


@op("ParseSequenceExampleV2", Category.STRING, rule=sequence_example_type)
def parse_sequence_example_v2(
    serialized: Array,
    _names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    sparse_list_keys: Array,
    dense_list_keys: Array,
    ragged_list_keys: Array,
    is_optional: Array,
    defaults: list[Array],
    *,
    context_sparse_types: Names,
    context_dense_shapes: Shapes,
    context_ragged_value_types: Names,
    feature_list_sparse_types: Names,
    feature_list_dense_types: Names,
    feature_list_dense_shapes: Shapes,
    feature_list_ragged_value_types: Names,
) -> list[Array]:
    if is_optional.shape != dense_list_keys.shape:
        raise OpError("feature_list_dense_missing_assumed_empty needs one flag for each key.")
    features, lists = _context_and_lists(serialized)
    keys, optional = feature_keys([dense_list_keys]), feature_keys([dense_list_keys[is_optional]])
    return [
        *features.sparse(feature_keys([sparse_keys]), context_sparse_types),
        *features.dense(feature_keys([dense_keys]), defaults, context_dense_shapes),
        *features.ragged(feature_keys([ragged_keys]), context_ragged_value_types),
        *lists.sparse(feature_keys([sparse_list_keys]), feature_list_sparse_types),
        *lists.dense(keys, feature_list_dense_types, feature_list_dense_shapes, optional),
        *lists.ragged(feature_keys([ragged_list_keys]), feature_list_ragged_value_types),
    ]
