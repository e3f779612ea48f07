"""Who computes a session's ops. Only the user chooses, so no workspace holds any of this."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from framewalk.errors import UsageError
from framewalk.loaded_model import LoadedModel, PathLike
from framewalk.session.runs import Runs
from framewalk.wording import listed

KERNELS = {
    "own": "Framewalk computes every op",
    "missing": "TensorFlow computes the ops that Framewalk lacks",
    "tensorflow": "TensorFlow computes every op that it may",
}


class Kernels:
    """Which ops go to the user's TensorFlow: none, those that Framewalk lacks, or all that may."""

    def __init__(self, model: LoadedModel, runs: Runs) -> None:
        self._model, self._runs = model, runs
        self.choice = "own"
        self.python = ""
        self.libraries: tuple[Path, ...] = ()
        self.computed_by: dict[str, str] = {}  # by path, in the last run that was not recorded

    @property
    def description(self) -> str:
        names = [library.name for library in self.libraries]
        return KERNELS[self.choice] + (f", with {listed(names)}." if names else ".")

    def take_over(self, other: "Kernels") -> None:
        """For a model that is read again. Should a library have gone, the user chooses anew."""
        with suppress(UsageError):
            self.choose(other.choice, other.python, other.libraries)

    def choose(
        self, choice: str, python: PathLike = "", libraries: Iterable[PathLike] = ()
    ) -> None:
        """Drops the run on show, whose values came from other kernels. It starts nothing."""
        if choice not in KERNELS:
            raise UsageError(f"{choice!r} names no kernels. Choose one of {', '.join(KERNELS)}.")
        paths = tuple(dict.fromkeys(Path(it).expanduser().absolute() for it in libraries))
        if choice == "own" and paths:
            raise UsageError('Only TensorFlow loads an op library. Choose the kernels "missing".')
        if (choice, str(python), paths) == (self.choice, self.python, self.libraries):
            return
        runtime = None
        if choice != "own":
            from framewalk.runtimes.tensorflow import TensorFlowRuntime  # most runs never need it

            runtime = TensorFlowRuntime(choice == "tensorflow", str(python), paths)
        self._runs.stop()
        self.end_helper()
        self._model.requests.use(runtime)
        self.choice, self.python, self.libraries = choice, str(python), paths

    def end_helper(self) -> None:
        """Another starts when a run needs one."""
        if runtime := self._model.requests.runtime:
            runtime.close()
