"""The dtypes for which TensorFlow has a CPU kernel of an op."""

from tensorflow.python.framework import kernels

from framewalk import dtypes
from framewalk.graph.signatures import signature_of

PLAIN = [
    name for name in dtypes.NUMPY if not name.startswith(("q", "float8")) and name[-2:] != "t4"
]


def kernel_dtypes(op):
    registered = {
        dtypes.from_enum(number)
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type == "CPU" and not kernel.label
        for constraint in kernel.constraint
        if constraint.name == "T"
        for number in constraint.allowed_values.list.type
    }
    allowed = signature_of(op).allowed.get("T", PLAIN)
    found = [name for name in PLAIN if name in registered and name in allowed]
    assert found, f"TensorFlow has no CPU kernel for {op}"
    return found
