"""Simulated quantisation. As in training, the gradient takes no notice of the rounding."""

from typing import Any

from framewalk.ops.gradients.backward import Backward, shared, unchanged
from framewalk.ops.registry import gradient


def _with_range(step: Backward) -> Any:
    return step.run(f"{step.node.op}Gradient", step.dy, step.x, step[1], step[2])


gradient("FakeQuantWithMinMaxArgs", lambda s: s.run(f"{s.node.op}Gradient", s.dy, s.x))
gradient("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", *shared(_with_range, 0, 1, 2))
gradient("QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3", unchanged)
gradient("QuantizeAndDequantizeV4", lambda s: s.run(f"{s.node.op}Grad", s.dy, s.x, s[1], s[2])[0])
