"""The TensorArray itself: slots that are written once, under TensorFlow's rules."""

from dataclasses import dataclass

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import LimitError, OpError
from framewalk.graph.types import Shape, format_shape
from framewalk.limits import MAX_SLOTS, check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.context import RunContext
from framewalk.ops.values import Access, Resource


class SlotError(OpError):
    """A refusal that one slot's past explains."""

    def __init__(self, message: str, array: "TensorArray", slot: int) -> None:
        super().__init__(message)
        self.array = array
        self.slot = slot


@dataclass(slots=True)
class _Slot:
    """One place in a TensorArray."""

    shape: tuple[int, ...]
    value: Array | None = None  # None stands for zeros
    is_read: bool = False
    is_cleared: bool = False


def check_slot_count(count: int) -> None:
    if count < 0:
        raise OpError(f"The size must not be negative, but is {count}.")
    if count > MAX_SLOTS:
        raise LimitError(f"{count:,} slots are beyond the limit of {MAX_SLOTS:,}. Check the size.")


class TensorArray(Resource):
    kind = "TensorArray"
    handle_shape = (2,)

    def __init__(self, name: str, dtype: str, size: int, element_shape: Shape) -> None:
        super().__init__(name)
        check_slot_count(size)
        self.dtype = dtype
        self.size = size
        self.element_shape = element_shape
        self.grows = False
        self.clears_after_read = True
        self.has_identical_shapes = False
        self.is_gradient = False
        self.is_closed = False
        self.gradients: dict[str, TensorArray] = {}
        self._slots: dict[int, _Slot] = {}

    def narrow_element_shape(self, shape: Shape) -> None:
        self.element_shape = shapes.merge(
            self.element_shape, shape, f"The element shapes of {self.name} and of this op"
        )

    def write(self, index: int, value: Array, context: RunContext) -> None:
        if self.grows and index >= self.size:
            check_slot_count(index + 1)
            self.size = index + 1
        self._check_index(index, "write")
        if not shapes.compatible(self.element_shape, value.shape):
            raise OpError(
                f"Cannot write shape {format_shape(value.shape)} to slot {index} of {self.name}, "
                f"whose elements have shape {format_shape(self.element_shape)}."
            )
        if self.has_identical_shapes:
            self.element_shape = value.shape
        if slot := self._slots.get(index):
            value = self._accumulate(slot, index, value)
        self._slots[index] = _Slot(value.shape, value)
        context.log(self, Access.WRITE, index, value)

    def _accumulate(self, slot: _Slot, index: int, value: Array) -> Array:
        if slot.is_read or not self.is_gradient:
            past = "read" if slot.is_read else "written"
            message = f"Slot {index} of {self.name} has already been {past}. Check the index."
            raise SlotError(message, self, index)
        shapes.merge(slot.shape, value.shape, f"The shapes added up in slot {index}")
        return value if slot.value is None else slot.value + value

    def read(self, index: int, context: RunContext) -> Array:
        self._check_index(index, "read")
        slot = self._slots.get(index) or self._zero_slot(index)
        if slot.is_cleared:
            message = (
                f"Slot {index} of {self.name} was cleared by an earlier read. "
                "Make the array with clear_after_read=False to read it twice."
            )
            raise SlotError(message, self, index)
        value = dtypes.zeros(slot.shape, self.dtype) if slot.value is None else slot.value
        slot.is_read = True
        if self.clears_after_read:
            slot.value, slot.is_cleared = None, True
        context.log(self, Access.CLEAR if slot.is_cleared else Access.READ, index)
        return value

    def _zero_slot(self, index: int) -> _Slot:
        shape = shapes.known(self.element_shape)
        if shape is None:
            message = (
                f"Slot {index} of {self.name} was never written, and its element shape "
                f"{format_shape(self.element_shape)} is not known well enough to read it as zeros. "
                "Check that each write's flow is used."
            )
            raise SlotError(message, self, index)
        check_tensor_size(shape, dtypes.to_numpy(self.dtype).itemsize)
        return self._slots.setdefault(index, _Slot(shape))

    def _check_index(self, index: int, verb: str) -> None:
        if not 0 <= index < self.size:
            advice = "Check the index" + (", or set dynamic_size." if verb == "write" else ".")
            message = f"Cannot {verb} slot {index} of {self.name}, whose size is {self.size}."
            raise SlotError(f"{message} {advice}", self, index)

    def gradient(self, source: str, prefix: tuple[int, ...], context: RunContext) -> "TensorArray":
        """The array in which the gradients of these slots add up, each with `prefix` axes."""
        self.grows = False
        if source not in self.gradients:
            shape = shapes.concat(prefix, self.element_shape)
            gradient = TensorArray(context.node, self.dtype, self.size, shape)
            gradient.is_gradient = True
            gradient.has_identical_shapes = self.has_identical_shapes
            gradient._slots = {i: _Slot(prefix + slot.shape) for i, slot in self._slots.items()}
            self.gradients[source] = gradient
            context.log(gradient, Access.CREATE, self.size)
        return self.gradients[source]

    def close(self, context: RunContext) -> None:
        self._slots.clear()
        self.is_closed = True
        context.log(self, Access.CLOSE)
