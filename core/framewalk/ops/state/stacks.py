"""Stacks, on which a TF1 loop leaves values for its gradient loop."""

from framewalk.dtypes import Array
from framewalk.errors import LimitError, OpError
from framewalk.limits import MAX_SLOTS
from framewalk.ops import shapes
from framewalk.ops.context import RuleContext, RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.state import handles
from framewalk.ops.values import Access, Resource, Value


class Stack(Resource):
    kind = "stack"
    handle_shape = (2,)

    def __init__(self, name: str, dtype: str, max_size: int) -> None:
        super().__init__(name)
        self.dtype = dtype
        self.max_size = max_size  # negative for no limit
        self.items: list[Value] = []
        self.is_closed = False


def _open(stack: Value, dtype: str) -> Stack:
    if not isinstance(stack, Stack):
        raise OpError(f"It needs a stack, but got {stack}.")
    if stack.is_closed:
        raise OpError(f"Stack {stack.name} has been closed.")
    if stack.dtype != dtype:
        raise OpError(f"Stack {stack.name} holds {stack.dtype}, not {dtype}.")
    return stack


def stack_type(*_max_size: Fact, elem_type: str, context: RuleContext) -> Fact:
    # TensorFlow's own rule and kernel disagree on the shape of this handle.
    return Fact(None, content=handles.Handle(frozenset({context.node}), elem_type))


@op("Stack StackV2", Category.CONTAINER, rule=stack_type, ignores=("stack_name",))
def create(max_size: Array | None = None, *, elem_type: str, context: RunContext) -> Stack:
    stack = Stack(context.node, elem_type, -1 if max_size is None else max_size.item())
    context.log(stack, Access.CREATE)
    return stack


def push_type(stack: Fact, item: Fact, *, context: RuleContext) -> Fact:
    handles.store(context, stack, item, Stack.kind)
    return item


@op("StackPush StackPushV2", Category.CONTAINER, rule=push_type, ignores=("swap_memory",))
def push(stack: Stack, item: Value, *, T: str, context: RunContext) -> Value:
    slot = len(_open(stack, T).items)
    if slot == stack.max_size:
        raise OpError(f"Stack {stack.name} is full, at its max_size of {stack.max_size}.")
    if slot == MAX_SLOTS:
        raise LimitError(f"Stack {stack.name} has reached the limit of {MAX_SLOTS:,} slots.")
    stack.items.append(item)
    context.log(stack, Access.WRITE, slot, item)
    return item


def pop_type(stack: Fact, *, context: RuleContext) -> Fact:
    return handles.load(context, stack, Stack.kind)


@op("StackPop StackPopV2", Category.CONTAINER, rule=pop_type)
def pop(stack: Stack, *, elem_type: str, context: RunContext) -> Value:
    if not _open(stack, elem_type).items:
        raise OpError(f"Stack {stack.name} is empty: there are more pops than pushes.")
    context.log(stack, Access.CLEAR, len(stack.items) - 1)
    return stack.items.pop()


@op("StackClose StackCloseV2", Category.CONTAINER, rule=shapes.no_outputs)
def close(stack: Stack, *, context: RunContext) -> None:
    stack.items.clear()
    stack.is_closed = True
    context.log(stack, Access.CLOSE)
