"""Seeded, valid inputs for each array op. A drawer returns the op's inputs and its attributes."""

import math

import numpy as np

from tests.oracle.harness import draw

REAL = ["float32", "float64", "float16", "int32", "int64"]
NUMBERS = [*REAL, "bfloat16", "uint8", "int8", "int16", "complex64", "complex128"]
ANY = [*NUMBERS, "bool", "string", "string", "int32"]
DRAWERS = {}


def draws(names):
    def register(drawer):
        DRAWERS.update(dict.fromkeys(names.split(), drawer))
        return drawer

    return register


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def between(rng, low, high):
    return int(rng.integers(low, high + 1))


def sizes(rng, least=0, most=4, empty=True):
    choices = [0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5][0 if empty else 1 :]
    return [pick(rng, choices) for _ in range(between(rng, least, most))]


def tensor(rng, shape=None, dtypes=ANY):
    return draw(rng, sizes(rng) if shape is None else shape, pick(rng, dtypes), edges=True)


def like(rng, x, shape):
    return draw(rng, shape, "string" if x.dtype == object else x.dtype.name, edges=True)


def i32(values):
    return np.array(values, np.int32)


def ints(rng, *values):
    """Index tensors of one dtype, either of the two."""
    dtype = pick(rng, [np.int32, np.int64])
    return [np.array(value, dtype) for value in values]


def axis_of(rng, rank):
    return between(rng, -rank, rank - 1)


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


@draws("Shape Size")
def measure(rng, op):
    return [tensor(rng)], {"out_type": pick(rng, ["int32", "int64"])}


@draws("ShapeN")
def shape_n(rng, op):
    x = tensor(rng)
    return [[x, like(rng, x, sizes(rng))]], {}


@draws("Rank ZerosLike")
def any_tensor(rng, op):
    return [tensor(rng)], {}


@draws("OnesLike Where")
def any_numbers(rng, op):
    dtypes = ["float32", "float64", "int32", "int64", "uint8", "complex64", "bool"]
    return [tensor(rng, sizes(rng, 1), dtypes)], {}


@draws("Reshape")
def reshape(rng, op):
    x = tensor(rng)
    target = list(x.shape) if rng.random() < 0.6 else rng.permutation(x.shape).tolist()
    start = between(rng, 0, len(target))
    stop = between(rng, start, len(target))
    target[start:stop] = [math.prod(target[start:stop])]
    if rng.random() < 0.7:
        target[axis_of(rng, len(target))] = -1
    return [x, *ints(rng, target)], {}


@draws("ExpandDims")
def expand_dims(rng, op):
    x = tensor(rng)
    axis = axis_of(rng, x.ndim + 1)
    return [x, *ints(rng, pick(rng, [axis, [axis]]))], {}


@draws("Squeeze")
def squeeze(rng, op):
    x = tensor(rng, [pick(rng, [0, 1, 1, 1, 2, 3]) for _ in sizes(rng)])
    ones = [axis - pick(rng, [0, x.ndim]) for axis, size in enumerate(x.shape) if size == 1]
    return [x], {"squeeze_dims": ones[: between(rng, 0, 2)] * between(rng, 1, 2)}


@draws("Bitcast")
def bitcast(rng, op):
    names = [*NUMBERS, "uint16", "uint32", "uint64"]
    x, target = tensor(rng, dtypes=names), pick(rng, names)
    ratio = draw(rng, (), target).itemsize // x.itemsize
    return [like(rng, x, (*x.shape, ratio)) if ratio > 1 else x], {"type": target}


@draws("Transpose ConjugateTranspose")
def transpose(rng, op):
    x = tensor(rng, dtypes=[*NUMBERS, "bool"])  # strings can abort TensorFlow
    return [x, *ints(rng, rng.permutation(x.ndim) - pick(rng, [0, 0, x.ndim]))], {}


@draws("InvertPermutation")
def invert_permutation(rng, op):
    return ints(rng, rng.permutation(between(rng, 0, 6))), {}


@draws("Reverse")
def reverse(rng, op):
    x = tensor(rng, sizes(rng, empty=False))
    return [x, draw(rng, [x.ndim], "bool")], {}


@draws("ReverseV2")
def reverse_v2(rng, op):
    x = tensor(rng)
    axes = rng.permutation(x.ndim)[: between(rng, 0, x.ndim)] - pick(rng, [0, x.ndim])
    return [x, *ints(rng, axes)], {}


@draws("ReverseSequence")
def reverse_sequence(rng, op):
    x = tensor(rng, sizes(rng, 2), [*NUMBERS, "bool"])
    batch, sequence = rng.permutation(x.ndim)[:2].tolist()
    lengths = rng.integers(x.shape[sequence] + 1, size=x.shape[batch])
    return [x, *ints(rng, lengths)], {"seq_dim": sequence, "batch_dim": batch}


@draws("Roll")
def roll(rng, op):
    x, shape = tensor(rng, sizes(rng, 1, empty=False)), sizes(rng, 0, 1)
    return [x, *ints(rng, rng.integers(-9, 9, shape), rng.integers(-x.ndim, x.ndim, shape))], {}


@draws("Fill")
def fill(rng, op):
    return [*ints(rng, sizes(rng)), tensor(rng, ())], {}


@draws("Empty")
def empty(rng, op):
    return [i32(sizes(rng))], {"dtype": pick(rng, [*REAL, "bool", "string"]), "init": True}


@draws("Tile")
def tile(rng, op):
    x = tensor(rng, sizes(rng, 0, 3))
    return [x, *ints(rng, sizes(rng, x.ndim, x.ndim))], {}


def broadcastable(rng, shape):
    return [pick(rng, [1, size, size]) for size in shape[between(rng, 0, len(shape)) :]]


@draws("BroadcastTo")
def broadcast_to(rng, op):
    shape = sizes(rng)
    return [tensor(rng, broadcastable(rng, shape)), *ints(rng, shape)], {}


@draws("BroadcastArgs BroadcastGradientArgs")
def broadcast_args(rng, op):
    shape = sizes(rng)
    return ints(rng, broadcastable(rng, shape), pick(rng, [shape, broadcastable(rng, shape)])), {}


@draws("OneHot")
def one_hot(rng, op):
    indices = draw(rng, sizes(rng, 0, 3), pick(rng, ["uint8", "int8", "int32", "int64"]), -2, 5)
    on = tensor(rng, ())
    inputs = [indices, i32(between(rng, 0, 4)), on, like(rng, on, ())]
    return inputs, {"axis": between(rng, -1, indices.ndim)}


@draws("Pack")
def pack(rng, op):
    x = tensor(rng, sizes(rng, 0, 2))
    values = [like(rng, x, x.shape) for _ in range(between(rng, 1, 3))]
    return [values], {"axis": axis_of(rng, x.ndim + 1)}


@draws("Unpack")
def unpack(rng, op):
    x = tensor(rng, sizes(rng, 1))
    axis = axis_of(rng, x.ndim)
    return [x], {"axis": axis, "num": x.shape[axis]}


@draws("Concat ConcatV2 ConcatOffset")
def concat(rng, op):
    x = tensor(rng, sizes(rng, 1, 3))
    axis = axis_of(rng, x.ndim)
    parts = [like(rng, x, resized(x.shape, axis, size)) for size in sizes(rng, 2)]
    if op == "ConcatV2":
        return [parts, *ints(rng, axis)], {}
    return [i32(axis), parts if op == "Concat" else [i32(part.shape) for part in parts]], {}


@draws("ParallelConcat")
def parallel_concat(rng, op):
    shape = sizes(rng, 1, empty=False)
    x = tensor(rng, shape, REAL)
    return [np.split(x, len(x))], {"shape": tuple(shape)}


@draws("Split")
def split(rng, op):
    shape, count = sizes(rng, 1, 3), between(rng, 1, 3)
    axis = axis_of(rng, len(shape))
    return [i32(axis), tensor(rng, resized(shape, axis, shape[axis] * count))], {"num_split": count}


@draws("SplitV")
def split_v(rng, op):
    shape, parts = sizes(rng, 1, 3), sizes(rng, 1)
    axis = axis_of(rng, len(shape))
    x = tensor(rng, resized(shape, axis, sum(parts)))
    if len(parts) > 1 and rng.random() < 0.5:
        parts[axis_of(rng, len(parts))] = -1
    return [x, *ints(rng, parts), i32(axis)], {"num_split": len(parts)}


@draws("Slice")
def slice_(rng, op):
    x = tensor(rng)
    begin = [between(rng, 0, size) // 2 for size in x.shape]
    size = [between(rng, -1, size - start) for size, start in zip(x.shape, begin, strict=True)]
    return [x, *ints(rng, begin, size)], {}


def strided_index(rng, shape):
    """begin, end and strides; the masks; and the shape of the slice."""
    kinds = [pick(rng, ["range", "range", "shrink" if size else "range"]) for size in shape]
    entries = list(zip(kinds, shape, strict=True))
    start = between(rng, 0, len(entries))
    if rng.random() < 0.4:
        entries[start : between(rng, start, len(entries))] = [("ellipsis", 0)]
    elif rng.random() < 0.4:
        del entries[start:]
    for _ in range(between(rng, 0 if entries else 1, 1)):
        entries.insert(between(rng, 0, len(entries)), ("new", 0))
    masks = {name: between(rng, 0, 63) for name in ("begin_mask", "end_mask")}
    names = {"ellipsis": "ellipsis_mask", "new": "new_axis_mask", "shrink": "shrink_axis_mask"}
    for wanted, name in names.items():
        masks[name] = sum(1 << bit for bit, (kind, _) in enumerate(entries) if kind == wanted)
    bounds, index = [], []
    for bit, (kind, size) in enumerate(entries):
        begin, end = pick(rng, [0, -1, between(rng, -6, 6)]), pick(rng, [size, between(rng, -6, 6)])
        step = pick(rng, [1, 1, 1, -1, -1, 2, -2, 3])
        if kind == "shrink":
            begin, step = axis_of(rng, size), 1
        bounds.append((begin, end, step))
        span = slice(
            None if masks["begin_mask"] >> bit & 1 else begin,
            None if masks["end_mask"] >> bit & 1 else end,
            step,
        )
        index.append({"range": span, "shrink": begin, "ellipsis": ..., "new": None}[kind])
    return ints(rng, *zip(*bounds, strict=True)), masks, np.empty(shape)[tuple(index)].shape


@draws("StridedSlice")
def strided_slice(rng, op):
    x = tensor(rng)
    bounds, masks, _ = strided_index(rng, x.shape)
    return [x, *bounds], masks


@draws("StridedSliceGrad")
def strided_slice_grad(rng, op):
    shape = sizes(rng, 1)
    bounds, masks, sliced = strided_index(rng, shape)
    return [np.array(shape, bounds[0].dtype), *bounds, tensor(rng, sliced, NUMBERS)], masks


@draws("StridedSliceAssign ResourceStridedSliceAssign TensorStridedSliceUpdate")
def strided_slice_assign(rng, op):
    x = tensor(rng, sizes(rng, 1))
    bounds, masks, sliced = strided_index(rng, x.shape)
    return [x, *bounds, like(rng, x, pick(rng, [sliced, broadcastable(rng, sliced)]))], masks


@draws("Pad PadV2")
def pad(rng, op):
    x = tensor(rng)
    inputs = [x, *ints(rng, rng.integers(3, size=(x.ndim, 2)))]
    return inputs if op == "Pad" else [*inputs, like(rng, x, ())], {}


@draws("MirrorPad MirrorPadGrad")
def mirror_pad(rng, op):
    shape, mode = sizes(rng, empty=False), pick(rng, ["REFLECT", "SYMMETRIC"])
    margins = i32([rng.integers(size + (mode != "REFLECT"), size=2) for size in shape])
    margins = margins.reshape(-1, 2)
    if op == "MirrorPad":
        return [tensor(rng, shape), margins], {"mode": mode}
    x = draw(rng, i32(shape) + margins.sum(1), pick(rng, ["float32", "float64", "int32"]))
    return [x, margins], {"mode": mode}


@draws("SpaceToBatch SpaceToBatchND BatchToSpace BatchToSpaceND")
def space_to_batch(rng, op):
    general = op.endswith("ND")
    block = [between(rng, 1, 3) for _ in sizes(rng, 1, 3)] if general else [between(rng, 2, 3)] * 2
    counts, rest = sizes(rng, len(block), len(block), False), sizes(rng, not general, 1 + general)
    whole = i32(counts) * block
    margins = np.stack([rng.integers(whole // 2 + 1), rng.integers(whole // 2 + 1)], axis=1)
    batch = between(rng, 0, 2)
    if op.startswith("Space"):
        x = tensor(rng, [batch, *whole - margins.sum(1), *rest], REAL)
    else:
        x = tensor(rng, [batch * math.prod(block), *counts, *rest], REAL)
    if general:
        return [x, *ints(rng, block, margins)], {}
    return [x, *ints(rng, margins)], {"block_size": block[0]}


@draws("SpaceToDepth DepthToSpace")
def space_to_depth(rng, op):
    block = between(rng, 2, 3)
    factors = [1, block, block, 1] if op == "SpaceToDepth" else [1, 1, 1, block**2]
    return [tensor(rng, i32(sizes(rng, 4)) * factors)], {"block_size": block}


@draws("Unique UniqueWithCounts")
def unique(rng, op):
    x = tensor(rng, [between(rng, 0, 12)], [*REAL, "bfloat16", "uint8", "bool", "string"])
    return [x], {"out_idx": pick(rng, ["int32", "int64"])}


@draws("UniqueV2 UniqueWithCountsV2")
def unique_v2(rng, op):
    x = draw(rng, sizes(rng, 1, 3, empty=False), pick(rng, ["int32", "float32", "bool"]), 0, 1)
    axis = [] if x.ndim == 1 and rng.random() < 0.5 else [axis_of(rng, x.ndim)]
    return [x.round() if x.dtype.kind == "f" else x, *ints(rng, axis)], {}


@draws("ListDiff")
def list_diff(rng, op):
    x = tensor(rng, [between(rng, 0, 12)], [*REAL, "string"])
    return [x, np.concatenate([x[::3], like(rng, x, sizes(rng, 1, 1))])], {}


@draws("LowerBound UpperBound")
def bound(rng, op):
    rows = np.sort(tensor(rng, [between(rng, 1, 3), between(rng, 0, 9)], REAL))
    return [rows, np.hstack([rows[:, ::2], like(rng, rows, (len(rows), 3))])], {}


@draws("UnravelIndex")
def unravel_index(rng, op):
    dims = sizes(rng, 1, empty=False)
    return ints(rng, rng.integers(math.prod(dims), size=sizes(rng, 0, 1, empty=False)), dims), {}


def formats(rng):
    letters = list(pick(rng, ["NHWC", "NDHWC"]))
    return {name: "".join(rng.permutation(letters)) for name in ("src_format", "dst_format")}


@draws("DataFormatDimMap")
def data_format_dim_map(rng, op):
    return ints(rng, rng.integers(-4, 4, sizes(rng, 0, 2))), formats(rng)


@draws("DataFormatVecPermute")
def data_format_vec_permute(rng, op):
    attrs = formats(rng)
    shape = [len(attrs["src_format"]) - pick(rng, [0, 2]), *pick(rng, [[], [2]])]
    return ints(rng, rng.integers(99, size=shape)), attrs


@draws("DynamicPartition")
def dynamic_partition(rng, op):
    x, count = tensor(rng), between(rng, 1, 3)
    partitions = rng.integers(count, size=x.shape[: between(rng, 0, x.ndim)])
    return [x, i32(partitions)], {"num_partitions": count}


@draws("DynamicStitch ParallelDynamicStitch")
def dynamic_stitch(rng, op):
    """The first part names every row, since TensorFlow leaves the others uninitialised."""
    length, row = between(rng, 1, 5), tensor(rng, sizes(rng, 0, 1))
    indices = [i32(rng.permutation(length))]
    if op == "DynamicStitch":
        indices += [i32(rng.integers(length, size=sizes(rng, 0, 2))) for _ in range(2)]
    else:
        indices = np.array_split(indices[0], 3)
    return [indices, [like(rng, row, (*rows.shape, *row.shape)) for rows in indices]], {}


@draws("Gather GatherV2 ResourceGather")
def gather(rng, op):
    shape = sizes(rng, 1, empty=op != "ResourceGather")
    batch = 0 if op == "Gather" else pick(rng, [0, between(rng, 0, len(shape) - 1)])
    axis = between(rng, batch, len(shape) - 1) if op == "GatherV2" else batch
    shape[axis] += 1
    x = tensor(rng, shape)
    (indices,) = ints(rng, rng.integers(shape[axis], size=shape[:batch] + sizes(rng, 0, 2)))
    if op == "Gather":
        return [x, indices], {}
    if op == "ResourceGather":
        return [x, indices], {"batch_dims": batch, "dtype": dtype_of(x)}
    if batch < indices.ndim:
        batch -= pick(rng, [0, indices.ndim]) if batch else 0
    return [x, indices, *ints(rng, axis - pick(rng, [0, x.ndim]))], {"batch_dims": batch}


def dtype_of(x):
    return "string" if x.dtype == object else x.dtype.name


def coordinates(rng, x, outer, least, op):
    """Indices into `x`, and the attributes that let some of them be outside it."""
    depth = between(rng, least, x.ndim)
    ignore = op != "ResourceGatherNd" and rng.random() < 0.3
    indices = rng.integers(-ignore, i32(x.shape[:depth]) + ignore, (*outer, depth))
    return ints(rng, indices)[0], {"bad_indices_policy": "IGNORE"} if ignore else {}


@draws("GatherNd ResourceGatherNd")
def gather_nd(rng, op):
    x = tensor(rng, sizes(rng, 1, empty=False))
    indices, attrs = coordinates(rng, x, sizes(rng, 0, 2), 0, op)
    return [x, indices], attrs if op == "GatherNd" else {"dtype": dtype_of(x)}


def to_update(rng, op, shape):
    """A tensor, and a way to draw its updates."""
    dtype = pick(rng, ANY if op.endswith("Update") else REAL)
    low = 1 if op.endswith("Div") else -4
    edges = not op.endswith("Div")
    x = draw(rng, shape, dtype, -90, 90, edges)

    def updates(shape):
        values = draw(rng, shape, dtype, low, 4, edges)
        return np.where(rng.random(shape) < 0.5, values, -values) if low == 1 else values

    return x, updates


def both_forms(prefix, kinds):
    return " ".join(f"{form}{prefix}{kind}" for form in ("", "Resource") for kind in kinds.split())


@draws(both_forms("Scatter", "Update Add Sub Mul Div Min Max"))
def scatter(rng, op):
    x, updates = to_update(rng, op, sizes(rng, 1, 3, empty=False))
    (indices,) = ints(rng, rng.integers(len(x), size=sizes(rng, 0, 2)))
    return [x, indices, updates(pick(rng, [(), *[(*indices.shape, *x.shape[1:])] * 3]))], {}


@draws(both_forms("ScatterNd", "Update Add Sub Min Max"))
@draws("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax")
@draws("ScatterNd ScatterNdNonAliasingAdd")
def scatter_nd(rng, op):
    x, draw_updates = to_update(rng, op, sizes(rng, 1, 3, empty=False))
    indices, attrs = coordinates(rng, x, sizes(rng, 1, 2), 1, op)
    updates = draw_updates((*indices.shape[:-1], *x.shape[indices.shape[-1] :]))
    if op == "ScatterNd":
        return [indices, updates, np.array(x.shape, indices.dtype)], attrs
    return [x, indices, updates], attrs


@draws("InplaceUpdate InplaceAdd InplaceSub")
def inplace(rng, op):
    x = tensor(rng, sizes(rng, 1, 3, empty=False), REAL)
    rows = i32(rng.integers(-6, 6, sizes(rng, 1, 1)))
    return [x, rows, like(rng, x, (len(rows), *x.shape[1:]))], {}
