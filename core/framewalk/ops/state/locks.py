"""The mutex of a tf.CriticalSection. One step runs at a time here, so a lock has nothing to do."""

from framewalk.ops.context import RunContext
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import no_outputs, scalar_shape
from framewalk.ops.values import Resource, Variant


class Mutex(Resource):
    kind = "mutex"


class Lock(Variant):
    """The token that stands for a held mutex."""

    def __repr__(self) -> str:
        return "lock"


@op("MutexV2", Category.CONTROL, rule=scalar_shape, ignores=("container",))
def mutex(*, shared_name: str, context: RunContext) -> Mutex:
    return Mutex(shared_name or context.node)


@op("MutexLock", Category.CONTROL, rule=scalar_shape)
def lock(_mutex: Mutex) -> Lock:
    return Lock()


@op("ConsumeMutexLock", Category.CONTROL, rule=no_outputs)
def release(_lock: Lock) -> None:
    """Only its control edges matter."""
