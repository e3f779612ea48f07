"""Seeded random programs of nested loops, branches and containers, which always run to their end.

A program has three kinds of value: a `count` is a small int32 scalar that is not negative, a
`vector` is float32[3], and `rows` is float32[n,3] for some n of 1 or more. Only counts steer the
control flow, so that rounding cannot change a program's course.
"""

import random
from dataclasses import dataclass

import numpy as np

from framewalk import GraphBuilder, Model

KINDS = ("count", "vector", "rows")


@dataclass(frozen=True)
class Program:
    graph: GraphBuilder
    model: Model
    fetches: list[str]
    feeds: dict[str, np.ndarray]


def random_program(seed, depth=2, dtype="float32"):
    """`depth` is how far loops and branches may nest. In float64, all of it has a gradient."""
    maker = _Maker(seed, dtype)
    g, rng = maker.g, maker.rng
    batch, fixed = rng.randint(1, 4), rng.randint(1, 3)
    feeds = {
        "x:0": maker.floats(batch, 3),
        "y:0": maker.floats(rng.randint(1, 4), 3),
        "n:0": np.array(rng.randint(0, 3), np.int32),
    }
    x, y = g.placeholder(dtype, [None, 3], "x"), g.placeholder(dtype, [None, 3], "y")
    pool = {
        "count": [g.placeholder("int32", [], "n"), g.constant(rng.randint(1, 3))],
        "vector": [g.constant(maker.floats(3))],
        "rows": [x, y, g.constant(maker.floats(fixed, 3))],
    }
    pool = maker.block(pool, depth, steps=2)
    for kind, value in maker.loop(pool, depth - 1):
        pool[kind].append(value)
    pool = maker.block(pool, depth, steps=3)
    made = [value for values in pool.values() for value in values]
    fetches = [value.named(f"out_{index}").name for index, value in enumerate(made)]
    return Program(g, g.model(), fetches, feeds)


class _Maker:
    """Each step takes the values that are in reach, and returns new ones with their kinds."""

    def __init__(self, seed, dtype):
        self.dtype = dtype
        self.rng = random.Random(seed)
        self.g = GraphBuilder()

    def floats(self, *shape):
        values = [self.rng.uniform(-1, 1) for _ in range(int(np.prod(shape)))]
        return np.array(values, self.dtype).reshape(shape)

    def pick(self, pool, kind):
        """The newer a value, the likelier."""
        return self.rng.choices(pool[kind], range(1, len(pool[kind]) + 1))[0]

    def block(self, pool, depth, steps):
        pool = {kind: list(values) for kind, values in pool.items()}
        nesting = [self.loop, self.cond, self.collect, self.list_loop, self.rank_loop]
        for _ in range(steps):
            if depth > 0 and self.rng.random() < 0.4:
                made = self.rng.choices(nesting, (3, 3, 2, 1, 1))[0](pool, depth - 1)
            else:
                made = [self.rng.choice([self.count, self.vector, self.rows, self.rows])(pool)]
            for kind, value in made:
                pool[kind].append(value)
        return pool

    def height(self, rows):
        return self.g.op("Shape", rows)[0]

    def count(self, pool):
        a, b, rows = (self.pick(pool, kind) for kind in ("count", "count", "rows"))
        recipes = [
            lambda: (a + b) % 4,
            lambda: a * 2 % 3,
            lambda: self.height(rows),
            lambda: self.g.op("Size", rows) // 3,
            lambda: self.g.op("Minimum", a, b),
        ]
        return "count", self.rng.choice(recipes)()

    def vector(self, pool):
        g = self.g
        count, vector, rows = (self.pick(pool, kind) for kind in KINDS)
        recipes = [
            lambda: g.op("Mean", rows, 0),
            lambda: rows[count % self.height(rows)],
            lambda: g.op("Tanh", vector + g.cast(count, self.dtype)),
            lambda: (
                g.bitcast(g.bitcast(vector, "uint8"), "float32")
                if self.dtype == "float32"
                else vector * vector
            ),
            lambda: self.array_of(rows).read(count % self.height(rows)),
        ]
        return "vector", self.rng.choice(recipes)()

    def rows(self, pool):
        g = self.g
        count, vector, rows, other = (self.pick(pool, kind) for kind in (*KINDS, "rows"))
        recipes = [
            lambda: g.op("Tanh", rows @ self.floats(3, 3) + vector),
            lambda: g.op("ConcatV2", [rows, vector[None]], 0),
            lambda: g.op("ConcatV2", [rows, other], 0)[:5],
            lambda: rows[: count + 1],
            lambda: g.op("Fill", [count % 3 + 1, 3], np.array(0.5, self.dtype)) * vector,
            lambda: g.op("Reshape", g.op("Transpose", rows, [1, 0]), g.op("Shape", rows)),
            lambda: g.op("Reshape", g.op("Reshape", rows, [-1]), [self.height(rows), -1]),
            lambda: g.op("Tile", vector[None], [self.height(other), 1]),
            lambda: g.op("Pack", [vector, rows[0]]),
            lambda: self.array_of(rows).gather([0, self.height(rows) - 1]),
            lambda: self.array_of(rows).stack(),
            lambda: self.split_and_join(rows),
        ]
        return "rows", self.rng.choice(recipes)()

    def array_of(self, rows):
        array = self.g.tensor_array(self.dtype, self.height(rows), clear_after_read=False)
        return array.unstack(rows)

    def split_and_join(self, rows):
        array = self.g.tensor_array(self.dtype, 2, identical_element_shapes=False)
        return array.split(rows, [1, self.height(rows) - 1]).concat()

    def cond(self, pool, depth):
        kinds = self.rng.choices(KINDS, k=self.rng.randint(1, 2))

        def branch():
            inner = self.block(pool, depth, self.rng.randint(0, 2))
            return [self.pick(inner, kind) for kind in kinds]

        predicate = self.pick(pool, "count") % 2 < 1
        return list(zip(kinds, self.g.cond(predicate, branch, branch), strict=True))

    def repeat(self, pool, starts, step, at_least=0):
        """Run `step(i, *variables)` up to three times. Any variable may change its shape."""
        limit = self.pick(pool, "count") % (4 - at_least) + at_least
        return self.g.while_loop(
            lambda i, *_: i < limit,
            lambda i, *variables: (i + 1, *step(i, *variables)),
            [0, *starts],
            [(), *[None] * len(starts)],
        )

    def inside(self, pool, depth, values):
        pool = {kind: [*pool[kind], *[v for k, v in values if k == kind]] for kind in KINDS}
        return self.block(pool, depth, self.rng.randint(1, 3))

    def loop(self, pool, depth):
        kinds = self.rng.choices(KINDS, (1, 1, 3), k=self.rng.randint(1, 3))

        def step(i, *variables):
            inner = self.inside(pool, depth, [("count", i), *zip(kinds, variables, strict=True)])
            return [self.pick(inner, kind) for kind in kinds]

        results = self.repeat(pool, [self.pick(pool, kind) for kind in kinds], step)
        return list(zip(["count", *kinds], results, strict=True))

    def collect(self, pool, depth):
        """Fill a TensorArray in a loop, perhaps through a branch."""
        g, kind = self.g, self.rng.choice(("vector", "rows"))
        array = g.tensor_array(
            self.dtype,
            dynamic_size=True,
            clear_after_read=False,
            identical_element_shapes=kind == "vector",
        )

        def step(i, array):
            inner = self.inside(pool, depth, [("count", i), (kind, array.read(i))])

            def write():
                return array.write(i + 1, self.pick(inner, kind))

            return [g.cond(i < 1, write, write) if self.rng.random() < 0.3 else write()]

        _, array = self.repeat(pool, [array.write(0, self.pick(pool, kind))], step)
        whole = array.stack() if kind == "vector" else array.concat()[:6]
        return [("count", array.size()), (kind, array.read(array.size() - 1)), ("rows", whole)]

    def list_loop(self, pool, depth):
        """Push to a TensorList, whose element shape only the pushes tell."""
        g, kind = self.g, self.rng.choice(("vector", "rows"))

        def step(i, items):
            item = self.pick(self.inside(pool, depth, [("count", i)]), kind)
            return [g.op("TensorListPushBack", items, item)]

        empty = g.op("EmptyTensorList", -1, -1, element_dtype=self.dtype)
        _, items = self.repeat(pool, [empty], step, at_least=1)
        _, last = g.op("TensorListPopBack", items, -1, element_dtype=self.dtype)
        made = [("count", g.op("TensorListLength", items)), (kind, last)]
        if kind == "vector":
            made.append(("rows", g.op("TensorListStack", items, -1, element_dtype=self.dtype)))
        return made

    def rank_loop(self, pool, _depth):
        """A loop variable that gains an axis at each iteration."""
        g = self.g
        _, deep = self.repeat(
            pool, [self.pick(pool, "rows")], lambda _, rows: [g.op("ExpandDims", rows, 0)]
        )
        return [("count", g.op("Rank", deep)), ("rows", g.op("Reshape", deep, [-1, 3]))]
