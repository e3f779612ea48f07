"""Holds inference to every value of every iteration of a run."""

import numpy as np

from framewalk import dtypes
from tests.internals import loaded


def assert_inference_holds(model, fetches, feeds, inputs=None):
    """Returns how many values were compared, and how many of those had a known rank."""
    types = loaded(model).infer(inputs)
    assert not types.errors, types.errors
    debugger = model.debug(fetches, feeds)
    debugger.resume()
    symbols, compared, ranked = {}, 0, 0
    for name in (*feeds, *types):
        fact = types.fact(name)
        if fact.dtype in ("resource", "variant"):
            continue
        for entry in debugger.history(name):
            value = entry.value
            where = f"{name} at {entry.frames}: inferred {fact}, got {value!r}"
            assert dtypes.name_of(value.dtype) == fact.dtype, where
            compared += 1
            if fact.shape is not None:
                ranked += 1
                assert_dims(fact.shape, value.shape, symbols, where)
            if fact.value is not None and fact.dtype == "string":
                np.testing.assert_array_equal(value, fact.value, where)
            elif fact.value is not None:
                np.testing.assert_allclose(value, fact.value, 1e-6, err_msg=where)
            if fact.partial is not None:
                assert_dims(fact.partial.ravel(), value.ravel().tolist(), symbols, where)
    return compared, ranked


def assert_dims(dims, sizes, symbols, where):
    assert len(dims) == len(sizes), where
    for dim, size in zip(dims, sizes, strict=True):
        expected = symbols.setdefault(dim, size) if isinstance(dim, str) else dim
        assert expected in (None, size), where
