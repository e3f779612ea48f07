"""Special functions: SciPy's, with TensorFlow's answers at the edges of their domains."""

from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.types import Shape
from framewalk.ops.blas import scipy_module
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import broadcast_shape, merge, same_shape

_FRESNEL_SETTLES = 36974  # beyond which TensorFlow gives the limit
_SCIPY_NAMES = {
    "BesselI0e": "i0e",
    "BesselI1e": "i1e",
    "BesselJ0": "j0",
    "BesselJ1": "j1",
    "Dawsn": "dawsn",
    "Erf": "erf",
    "Erfc": "erfc",
    "Erfinv": "erfinv",
    "Ndtri": "ndtri",
    "Spence": "spence",
}


def _special() -> Any:
    return scipy_module("special")


def _kernel_for(scipy_name: str) -> Callable[[Array], Array]:
    return lambda x: getattr(_special(), scipy_name)(widen(x))


for _name, _scipy_name in _SCIPY_NAMES.items():
    op(_name, Category.MATH, rule=same_shape)(_kernel_for(_scipy_name))


@op("BesselI0 BesselI1", Category.MATH, rule=same_shape)
def modified_bessel(x: Array, *, op: str) -> Array:
    """It overflows where the exponential does, a little before it must."""
    x = widen(x)
    return np.exp(abs(x)) * getattr(_special(), f"i{op[-1]}e")(x)


@op("BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1", Category.MATH, rule=same_shape)
def bessel_of_second_kind(x: Array, *, op: str) -> Array:
    """A negative number counts as 0, where these are infinite."""
    return getattr(_special(), op.removeprefix("Bessel").lower())(np.maximum(widen(x), 0))


@op("Digamma", Category.MATH, rule=same_shape)
def digamma(x: Array) -> Array:
    return np.where(x == 0, -np.inf, _special().digamma(widen(x)))


@op("Lgamma", Category.MATH, rule=same_shape)
def lgamma(x: Array) -> Array:
    return np.where(np.isinf(x), np.inf, _special().gammaln(widen(x)))


@op("Expint", Category.MATH, rule=same_shape)
def expint(x: Array) -> Array:
    return np.where(x < 0, np.nan, _special().expi(widen(x)))


@op("FresnelSin FresnelCos", Category.MATH, rule=same_shape)
def fresnel(x: Array, *, op: str) -> Array:
    x = widen(x)
    integral = _special().fresnel(x)[op == "FresnelCos"]
    return np.where(abs(x) > _FRESNEL_SETTLES, np.copysign(0.5, x), integral)


@op("Igamma", Category.MATH, rule=broadcast_shape)
def igamma(a: Array, x: Array) -> Array:
    return np.select([x == 0, a <= 0], [0, np.nan], _special().gammainc(widen(a), widen(x)))


@op("Igammac", Category.MATH, rule=broadcast_shape)
def igammac(a: Array, x: Array) -> Array:
    return np.where(a <= 0, np.nan, _special().gammaincc(widen(a), widen(x)))


@op("IgammaGradA", Category.MATH, rule=broadcast_shape)
def igamma_grad_a(a: Array, x: Array) -> Array:
    """A five-point difference, taken of whichever tail is smaller so that no digits cancel."""
    special = _special()
    a, x = a.astype(np.float64), x.astype(np.float64)
    step = 1e-3 * np.minimum(a, np.sqrt(a))

    def slope(tail: Callable[[Array, Array], Array]) -> Array:
        near = tail(a + step, x) - tail(a - step, x)
        far = tail(a + 2 * step, x) - tail(a - 2 * step, x)
        return (8 * near - far) / (12 * step)

    derivative = np.where(x < a, slope(special.gammainc), -slope(special.gammaincc))
    return np.where(x == 0, 0, derivative)


@op("RandomGammaGrad", Category.MATH, rule=broadcast_shape)
def random_gamma_grad(a: Array, sample: Array) -> Array:
    """How a gamma sample moves with its shape parameter, at a fixed quantile."""
    a, x = a.astype(np.float64), sample.astype(np.float64)
    density = np.exp((a - 1) * np.log(x) - x - _special().gammaln(a))
    return np.where(x == 0, 0, -igamma_grad_a(a, x) / density)


@op("Zeta", Category.MATH, rule=broadcast_shape)
def zeta(x: Array, q: Array) -> Array:
    # At a pole, the two sides agree only for an even power.
    undefined = (q <= 0) & (q == np.floor(q)) & (x != 1) & (x % 2 != 0)
    return np.where(undefined, np.nan, _special().zeta(x, q))


@op("Polygamma", Category.MATH, rule=broadcast_shape)
def polygamma(n: Array, x: Array) -> Array:
    special = _special()
    n, x = n.astype(np.float64), x.astype(np.float64)
    higher = (-1) ** (n + 1) * special.gamma(n + 1) * zeta(n + 1, x)
    first = np.where(x == 0, np.nan, special.digamma(x))
    return np.select([(n < 0) | (n != np.floor(n)), n == 0], [np.nan, first], higher)


def betainc_type(*inputs: Fact) -> Shape:
    """Scalars go with anything; the other inputs must have one shape."""
    shape: Shape = None
    for tensor in inputs:
        if tensor.shape:
            shape = merge(shape, tensor.shape, "The shapes of the inputs that are not scalars")
    return () if all(tensor.shape == () for tensor in inputs) else shape


@op("Betainc", Category.MATH, rule=betainc_type)
def betainc(a: Array, b: Array, x: Array) -> Array:
    # With a parameter of 0 all the mass is at one end, and TensorFlow keeps that value throughout.
    inside = (x >= 0) & (x <= 1) & (a + b > 0)
    return np.select([inside & (a == 0), inside & (b == 0)], [1, 0], _special().betainc(a, b, x))
