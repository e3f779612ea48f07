"""Gradients of element-wise maths. Where there is a choice, as at a tie, each is TensorFlow's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.ops.gradients.backward import Backward, conj, unchanged
from framewalk.ops.registry import gradient

Slope = Callable[[Backward], Any]
_ROOT_PI = math.sqrt(math.pi)


def slopes(names: str, *derivatives: Slope | None) -> None:
    """Declare element-wise ops by their derivative in each input."""
    gradient(names, *[it and (lambda s, it=it: s.dy * conj(it(s))) for it in derivatives])


def _where(condition: Any, dy: Any) -> Any:
    return np.where(condition, dy, 0)


gradient("Floor Ceil Round Rint FloorDiv TruncateDiv ZerosLike OnesLike StopGradient")
gradient(
    """Cast PlaceholderWithDefault Snapshot DeepCopy GuaranteeConst DebugGradientIdentity
    EnsureShape CheckNumerics CheckNumericsV2 XlaSharding Print Real""",
    unchanged,
)
gradient("IdentityN XlaOptimizationBarrier", lambda s: s.dys)
gradient("_SwitchN", lambda s: next(dy for dy in s.dys if dy is not None))

gradient("Add AddV2", unchanged, unchanged)
gradient("Sub", unchanged, lambda s: -s.dy)
gradient("Neg", lambda s: -s.dy)
gradient("NextAfter", unchanged)
slopes("Mul", lambda s: s[1], lambda s: s.x)
gradient("Div RealDiv", lambda s: s.dy / conj(s[1]), lambda s: s.dy * conj(-s.x / s[1] / s[1]))
gradient(
    "DivNoNan",
    lambda s: _where(s[1] != 0, s.dy / conj(s[1])),
    lambda s: s.dy * conj(_where(s[1] != 0, -s.x / s[1] / s[1])),
)
gradient(
    "MulNoNan",
    lambda s: _where(s[1] != 0, s.dy * conj(s[1])),
    lambda s: _where(s.dy != 0, s.dy * conj(s.x)),
)
gradient("FloorMod", unchanged, lambda s: -s.dy * np.floor(s.x / s[1]))
gradient("Mod TruncateMod", unchanged, lambda s: -s.dy * np.trunc(s.x / s[1]))
slopes("SquaredDifference", lambda s: 2 * (s.x - s[1]), lambda s: 2 * (s[1] - s.x))
slopes(
    "Pow",
    lambda s: s[1] * s.x ** (s[1] - 1),
    lambda s: s.y * _where(s.x != 0 if np.iscomplexobj(s.x) else s.x > 0, np.log(s.x)),
)
slopes("Xlogy", lambda s: np.log(s[1]), lambda s: _where(s.x != 0, s.x / s[1]))
slopes("Xlog1py", lambda s: np.log1p(s[1]), lambda s: _where(s.x != 0, s.x / (1 + s[1])))
slopes("Xdivy", lambda s: _where(s.x != 0, 1 / s[1]), lambda s: _where(s.x != 0, -s.x / s[1] ** 2))
slopes("Atan2", lambda s: s[1] / (s.x**2 + s[1] ** 2), lambda s: -s.x / (s.x**2 + s[1] ** 2))
gradient("Maximum", lambda s: _where(s.x >= s[1], s.dy), lambda s: np.where(s.x >= s[1], 0, s.dy))
gradient("Minimum", lambda s: _where(s.x <= s[1], s.dy), lambda s: np.where(s.x <= s[1], 0, s.dy))
gradient(
    "ClipByValue",
    lambda s: np.where((s.x < s[1]) | (s.x > s[2]), 0, s.dy),
    lambda s: _where(s.x < s[1], s.dy),
    lambda s: _where(s.x > s[2], s.dy),
)
gradient(
    "Select SelectV2",
    None,
    lambda s: s.run(s.node.op, s.x, s.dy, np.zeros_like(s.dy)),
    lambda s: s.run(s.node.op, s.x, np.zeros_like(s.dy), s.dy),
)
gradient("Cross", lambda s: np.cross(s[1], s.dy), lambda s: np.cross(s.dy, s.x))

for _name in ("Sigmoid", "Tanh"):
    gradient(_name, lambda s: s.run(f"{s.node.op}Grad", conj(s.y), s.dy))
gradient("Sqrt Rsqrt Reciprocal Inv", lambda s: s.run(f"{s.node.op}Grad", s.y, s.dy))

_SLOPES: dict[str, Slope] = {
    "Abs": lambda s: np.sign(s.x),
    "Square": lambda s: 2 * s.x,
    "Exp": lambda s: s.y,
    "Expm1": lambda s: np.exp(s.x),
    "Log": lambda s: 1 / s.x,
    "Log1p": lambda s: 1 / (1 + s.x),
    "Sin": lambda s: np.cos(s.x),
    "Cos": lambda s: -np.sin(s.x),
    "Tan": lambda s: 1 / np.cos(s.x) ** 2,
    "Sinh": lambda s: np.cosh(s.x),
    "Cosh": lambda s: np.sinh(s.x),
    "Asin": lambda s: 1 / np.sqrt(1 - s.x**2),
    "Acos": lambda s: -1 / np.sqrt(1 - s.x**2),
    "Atan": lambda s: 1 / (1 + s.x**2),
    "Asinh": lambda s: 1 / np.cosh(s.y),
    "Acosh": lambda s: 1 / np.sinh(s.y),
    "Atanh": lambda s: 1 / (1 - s.x**2),
    "Erf": lambda s: 2 / _ROOT_PI * np.exp(-(s.x**2)),
    "Erfc": lambda s: -2 / _ROOT_PI * np.exp(-(s.x**2)),
    "Erfinv": lambda s: _ROOT_PI / 2 * np.exp(s.y**2),
    "Ndtri": lambda s: math.sqrt(2 * math.pi) * np.exp(s.y**2 / 2),
    "Lgamma": lambda s: s.run("Digamma", s.x),
    "Digamma": lambda s: s.run("Polygamma", np.ones_like(s.x), s.x),
    "BesselI0": lambda s: s.run("BesselI1", s.x),
    "BesselI0e": lambda s: s.run("BesselI1e", s.x) - np.sign(s.x) * s.y,
}
for _name, _slope in _SLOPES.items():
    slopes(_name, _slope)


def _sign(step: Backward) -> Any:
    """A complex sign turns with its input."""
    if not np.iscomplexobj(step.x):
        return np.zeros_like(step.dy)
    return _where(step.x != 0, 1j * step.y * (step.dy * conj(step.y)).imag / abs(step.x))


gradient("Sign", _sign)
gradient("Complex", lambda s: s.dy.real, lambda s: s.dy.imag)
gradient("Conj", lambda s: conj(s.dy))
gradient("Imag", lambda s: 1j * s.dy)
gradient("Angle", lambda s: -s.dy * (1 / (s.x.imag + 1j * s.x.real)))
gradient("ComplexAbs", lambda s: _where(s.y != 0, s.dy * s.x / s.y))
