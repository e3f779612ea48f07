"""Who computes a session's ops. Only the user starts TensorFlow, so no workspace chooses that."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from framewalk.errors import UsageError
from framewalk.loaded_model import LoadedModel, PathLike
from framewalk.runtimes.own import own_runtime
from framewalk.runtimes.runtime import Runtime
from framewalk.session.events import Event, Events
from framewalk.session.runs import Runs
from framewalk.wording import listed

_BY_FORMAT = {
    "": {
        "own": "Framewalk computes every op",
        "missing": "TensorFlow computes the ops that Framewalk lacks",
        "tensorflow": "TensorFlow computes every op that it may",
    },
    ".tflite": {
        "builtin": "LiteRT's built-in kernels compute the ops",
        "reference": "LiteRT's reference kernels compute the ops",
        "xnnpack": "XNNPACK computes the ops that it can, and LiteRT's built-in kernels the rest",
    },
    ".onnx": {"own": "ONNX Runtime computes the ops"},
}
KERNELS = tuple(dict.fromkeys(choice for choices in _BY_FORMAT.values() for choice in choices))


class Kernels:
    """Which ops go to the user's TensorFlow, or which of LiteRT's kernels compute them."""

    def __init__(self, model: LoadedModel, events: Events, runs: Runs) -> None:
        self._model, self._events, self._runs = model, events, runs
        converted = model.file.converted
        self.choices = _BY_FORMAT[converted.suffix if converted else ""]
        self.choice = self._usual = next(iter(self.choices))
        self.python = ""
        self.libraries: tuple[Path, ...] = ()
        self.computed_by: dict[str, str] = {}  # by path, in the last run that was not recorded

    @property
    def description(self) -> str:
        names = [library.name for library in self.libraries]
        return self.choices[self.choice] + (f", with {listed(names)}." if names else ".")

    @property
    def needs_tensorflow(self) -> bool:
        return self.choice != "own" and self._model.file.converted is None

    @property
    def kernel_set(self) -> str:
        """What a workspace keeps: the choice among a format's own kernels, unless it is usual."""
        return self.choice if self._model.file.converted and self.choice != self._usual else ""

    def restore(self, kernel_set: str) -> None:
        if self._model.file.converted:
            self.choose(kernel_set if kernel_set in self.choices else "own")

    def take_over(self, other: "Kernels") -> None:
        """For a model that is read again. Should a library have gone, the user chooses anew."""
        with suppress(UsageError):
            self.choose(other.choice, other.python, other.libraries)

    def choose(
        self, choice: str, python: PathLike = "", libraries: Iterable[PathLike] = ()
    ) -> None:
        """Drops the run on show, whose values came from other kernels. It starts nothing."""
        file = self._model.file
        choice, python = (
            self._usual if choice == "own" else choice,
            "" if file.converted else python,
        )
        if choice not in self.choices:
            of_format = f" for {file.format}" * (choice in KERNELS)
            advice = f"Choose {'one of ' * (len(self.choices) > 1)}{', '.join(self.choices)}."
            raise UsageError(f"{choice!r} names no kernels{of_format}. {advice}")
        paths = tuple(dict.fromkeys(Path(it).expanduser().absolute() for it in libraries))
        if paths:
            self._model.refuse_converted("An op library")
        if choice == "own" and paths:
            raise UsageError('Only TensorFlow loads an op library. Choose the kernels "missing".')
        if (choice, str(python), paths) == (self.choice, self.python, self.libraries):
            return
        runtime: Runtime | None = None
        if file.converted:
            settings = () if choice == self._usual else (choice,)
            runtime = self._model.own_runtime = own_runtime(file, *settings)
        elif choice != "own":
            from framewalk.runtimes.tensorflow import TensorFlowRuntime  # most runs never need it

            runtime = TensorFlowRuntime(choice == "tensorflow", str(python), paths)
        self._runs.stop()
        self.end_helper()
        self._model.requests.use(runtime)
        self.choice, self.python, self.libraries = choice, str(python), paths
        self._events.emit(Event.SETUP)

    def end_helper(self) -> None:
        """Another starts when a run needs one."""
        if runtime := self._model.requests.runtime:
            runtime.close()
