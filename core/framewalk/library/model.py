"""A model, as Python programs see it."""

import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from framewalk.analysis.problems import Problem
from framewalk.dtypes import Array
from framewalk.edit import (
    Edit,
    EditValue,
    SaveReport,
    SetInputShape,
    edited,
    is_graph_name,
    repaired,
    save_model,
    save_report,
    set_value,
    type_of_value,
)
from framewalk.engine.feeding import as_tensor
from framewalk.formats.debug_info import SourceLine
from framewalk.graph.quantisation import Quantisation
from framewalk.graph.types import Dim, TensorType
from framewalk.library.debugger import Debugger
from framewalk.library.samples import Each, SampleRuns, open_results
from framewalk.library.window import Exporter
from framewalk.limits import RECORDING_BUDGET
from framewalk.loaded_model import LoadedModel, PathLike
from framewalk.presentation import ResultChoices, ResultReading, read_results
from framewalk.reduce import DEFAULT_TIMEOUT, Reduction, reduce, split_command
from framewalk.session import Request, Session, feeds_from, read_input, run_values, with_options
from framewalk.session.data_set import DataSet
from framewalk.session.feeding import plain_feeds
from framewalk.session.summary import LayerSummary, layer_summaries
from framewalk.session.workspaces.exporting import ModelOrigin
from framewalk.session.workspaces.file import save_workspace
from framewalk.wording import counted

_TYPES_SHOWN = 3


def load(
    path: PathLike,
    writable: PathLike | None = None,
    *,
    tags: str | Iterable[str] | None = None,
    signature: str | None = None,
    kernels: str = "own",
    python: PathLike | None = None,
    op_libraries: PathLike | Iterable[PathLike] = (),
) -> "Model":
    """Open a model's file or folder. `writable` is the one folder in which its ops may write.

    `tags`, such as "train" or ["serve", "gpu"], choose among a SavedModel's graphs. A key or a
    short name that several signatures share means the one in the signature being run; where a call
    leaves that open, it is `signature`, or else the default one.

    With `kernels="missing"`, the TensorFlow at `python` computes the ops that Framewalk lacks,
    which include those of `op_libraries`. With "tensorflow" it computes every op that it may.
    A TensorFlow Lite file takes "reference" or "xnnpack" in place of LiteRT's built-in kernels.
    """
    loaded = LoadedModel.read(path, writable, tags, signature)
    model = Model(loaded, ModelOrigin(loaded, Path(path)))
    libraries = [op_libraries] if isinstance(op_libraries, str | os.PathLike) else op_libraries
    model._session.kernels.choose(kernels, python or "", libraries)
    return _closing_its_runtime(model)


def _closing_its_runtime(model: "Model") -> "Model":
    if runtime := model._loaded.requests.runtime:  # at once, and not when its cycles are collected
        weakref.finalize(model, runtime.close)
    return model


class TensorTypes(Mapping[str, TensorType]):
    """Each tensor's type, by "path:port" or its name in its file. Any other name serves too."""

    def __init__(self, types: Mapping[str, TensorType], loaded: LoadedModel) -> None:
        self._types, self._loaded = types, loaded

    def __repr__(self) -> str:
        shown = [f"{name} {self[name]}" for name in islice(self, _TYPES_SHOWN)]
        more = ", …" * (len(self) > _TYPES_SHOWN)
        return f"<Types of {counted(len(self), 'tensor')}: {', '.join(shown)}{more}>"

    def __getitem__(self, name: str) -> TensorType:
        if name not in self._types and self._loaded.requests.has(name):
            name = self._loaded.tensor_name(name)
        return self._types[name]

    def __iter__(self) -> Iterator[str]:
        return map(self._loaded.file_name, self._types)

    def __len__(self) -> int:
        return len(self._types)


class Model:
    """A graph with its variables, to run, type, check and debug. `load` gives one.

    A tensor goes by a signature's key, by its path such as "while/body/add:0", by that path
    without a SavedModel's nameless calls, or by any unique ending of either.
    """

    def __init__(self, loaded: LoadedModel, origin: ModelOrigin | None = None) -> None:
        self._loaded = loaded
        self._session = Session(loaded)
        self._exporter = Exporter(self._session, origin or ModelOrigin(loaded))

    def __repr__(self) -> str:
        file = self._loaded.file
        parts = [f"{file.format} with {counted(len(file.graph.nodes), 'node')}"]
        parts += [
            f"{key}({', '.join(signature.inputs)}) -> {', '.join(signature.outputs)}"
            for key, signature in file.signatures.items()
        ]
        return f"<Model {file.path or 'in memory'}: {'; '.join(parts)}>"

    def _repr_html_(self) -> str:
        from framewalk.session.pages.cells import model_cell

        return model_cell(self._loaded)

    def open_window(self) -> None:
        """Open the window on this model, with its edits. It is another process."""
        exporter = self._exporter
        exporter.open_window(lambda path: save_workspace(path, exporter.workspace(path)))

    @property
    def computed_by(self) -> dict[str, str]:
        """The nodes that another runtime computed in the last `run`: its name, by their paths."""
        return dict(self._session.kernels.computed_by)

    def run(
        self,
        fetches: Iterable[str],
        feeds: Mapping[str, Any] | None = None,
        targets: Iterable[str] = (),
        *,
        stand_ins: Mapping[str, Any] | None = None,
    ) -> list[Array]:
        """The values of `fetches`. `targets` are nodes to run for their effects.

        Variables keep their values from run to run. A stand-in replaces a node's output each time
        that the node would run, so unlike a feed it also works inside a branch or a loop.
        """
        fetches = fetches if isinstance(fetches, str) else list(fetches)
        given = plain_feeds(self._loaded, feeds or {}, fetches)
        request = self._loaded.requests.make(fetches, given, targets, stand_ins)
        self._warn_of_clipping(request)
        return self._session.compute(request)

    def interpret(
        self,
        feeds: Mapping[str, Any] | None = None,
        fetches: Iterable[str] | None = None,
        **choices: Any,
    ) -> ResultReading:
        """Run, and read the outputs as classes, boxes, points, a mask or a waveform.

        `choices` are `view`, `output`, `item`, `labels`, `box_order`, `point_order`, `units`,
        `min_score` and `rate`. The rest are suggested, and the reading's title and notes say so.
        """
        chosen, loaded = ResultChoices.of(**choices), self._loaded
        wanted = fetches or loaded.default_fetches()
        wanted = wanted if isinstance(wanted, str) else list(wanted)
        request = loaded.requests.make(wanted, plain_feeds(loaded, feeds or {}, wanted))
        self._warn_of_clipping(request)
        return read_results(run_values(loaded, request, self._session.compute(request)), chosen)

    def read(self, source: PathLike, name: str | None = None, **options: Any) -> dict[str, Array]:
        """Feeds from a file, as the commands read it. With a `name`, a fill serves too.

        With none, a file's columns go to the inputs of the same names, or all of it to the only
        input. `options` are those of --with, such as `rate=16000` or `scale="0..1"`.
        """
        model = self._loaded
        word = source if isinstance(source, str) else Path(source)
        named, files = ([(name, word)], []) if name else ([], [Path(source)])
        feeds = feeds_from(model, named, files, partial(warnings.warn, stacklevel=3))
        given = {tensor: it.source for tensor, it in feeds.items()}
        sources = with_options(model, given, [(key, str(it)) for key, it in options.items()])
        return {
            model.public_name(it, is_input=True): read_input(model, it, sources[it], feed.name)
            for it, feed in feeds.items()
        }

    def run_each(
        self,
        fetches: Iterable[str],
        samples: Each,
        feeds: Mapping[str, Any] | None = None,
        *,
        carry: bool = False,
        feed_back: Mapping[str, str] | None = None,
        expected: Any = None,
        labels: PathLike | None = None,
        block: int = 0,
        hop: int = 0,
    ) -> SampleRuns:
        """One run for each sample. A bad one has a `fault`, and the rest go on.

        `samples` is a file or a folder, or one of those, an array or a list for each input. A
        sound is cut into blocks, one every `hop`. Each run starts from the present variables, which
        stay as they are, or with `carry` from what the last one left. `feed_back` gives an input
        an output of the last run. `expected`, a path or a list, is of the first fetch; `labels` is
        a file that names its classes.
        """
        path = Path(expected) if isinstance(expected, str | os.PathLike) else None
        named = None if labels is None else Path(labels)
        data = DataSet(feedback=feed_back or {}, block=block, hop=hop, expected=path)
        results = open_results(
            self._session, fetches, samples, feeds or {}, data, carry, expected, named
        )
        results.run()
        for tensor, note in results.sampler.clipped.items():
            warnings.warn(f"{self._loaded.naming.name(tensor)}: {note}", stacklevel=2)
        return SampleRuns(results, self._exporter)

    def _warn_of_clipping(self, request: Request) -> None:
        for tensor, note in request.notes.items():
            warnings.warn(f"{self._loaded.naming.name(tensor)}: {note}", stacklevel=3)

    def debug(
        self,
        fetches: Iterable[str],
        feeds: Mapping[str, Any] | None = None,
        memory_budget: int = RECORDING_BUDGET,
        *,
        targets: Iterable[str] = (),
        stand_ins: Mapping[str, Any] | None = None,
    ) -> Debugger:
        """A debugger at the start of such a run. It works on its own copy of the variables.

        Recorded values beyond `memory_budget` bytes move to a temporary file.
        """
        fetches = fetches if isinstance(fetches, str) else list(fetches)
        given = plain_feeds(self._loaded, feeds or {}, fetches)
        request = self._loaded.requests.make(fetches, given, targets, stand_ins)
        self._warn_of_clipping(request)
        run, kept = self._session.record(request, memory_budget), {}
        for name, value in (stand_ins or {}).items():
            site, port = run.requests.find(name, is_input=True)
            kept[f"{site.path}:{port}"] = as_tensor(value, site, port)
        return Debugger(run, self._exporter, kept)

    def infer(self, inputs: Mapping[str, Sequence[Dim] | None] | None = None) -> TensorTypes:
        """The type of every tensor. `inputs` gives shapes to inputs, to narrow the rest."""
        return TensorTypes(self._loaded.infer(inputs), self._loaded)

    def quantisation(self, name: str) -> Quantisation | None:
        """A tensor's `scales`, `zero_points` and `axis`; None unless it is quantised.

        Its `real(integers)` gives the values that they stand for.
        """
        site, port = self._loaded.requests.find(name)
        return site.node.quantisation(port)

    def layers(self) -> list[LayerSummary]:
        """The chosen signature's layers, in the file's order."""
        return layer_summaries(self._loaded)

    def stack(self, name: str) -> list[SourceLine]:
        """The Python that made a node, innermost first. Empty if the file does not say."""
        return self._session.sources.stack_of(self._loaded.requests.find_node(name).path)

    def check(self, target: str | None = None) -> list[Problem]:
        """What is wrong with the graph or its weights, found without a run. Errors come first.

        A target of "tflite", "onnx", "tfjs" or "serving" adds each node that it will refuse.
        """
        return self._loaded.check() if target is None else self._loaded.check_for(target).problems

    def edited(
        self,
        *edits: Edit,
        values: Mapping[str, Any] | None = None,
        inputs: Mapping[str, Sequence[int | None]] | None = None,
        repair: str | Iterable[str] = (),
    ) -> "Model":
        """A new model, with `edits` from `framewalk.edit` and then these changes.

        `values` sets constants, weights, inputs or other tensors, and `inputs` gives inputs other
        shapes. `repair` cures the problems of these kinds, or "all" that have a cure.
        """
        self._loaded.refuse_converted("An edit or a repair")
        model = edited(self._loaded, edits) if edits else self._loaded
        changes: list[Edit] = [
            SetInputShape(model.requests.find(name, is_input=True)[0].path, tuple(shape))
            for name, shape in (inputs or {}).items()
        ]
        for name, value in (values or {}).items():
            changes.append(
                set_value(model, name, EditValue.like(value, type_of_value(model, name)))
            )
        kinds = [repair] if isinstance(repair, str) else list(repair)
        result = Model(repaired(edited(model, changes), kinds)[0], self._exporter.origin)
        result._session.kernels.take_over(self._session.kernels)
        return _closing_its_runtime(result)

    def save(
        self, path: PathLike, feeds: Mapping[str, Any] | None = None, *, flatten: bool = False
    ) -> SaveReport:
        """As a frozen graph if the name ends in .pb or .pbtxt, and otherwise as a SavedModel.

        Variables have their saved values, whatever runs have done to them. The report compares the
        file with the unedited model, on `feeds` or else on random inputs.
        """
        self._loaded.refuse_converted("Saving")
        place = Path(path)
        notes = save_model(self._loaded, place, frozen=is_graph_name(place), flatten=flatten)
        return save_report(self._loaded, place, feeds and plain_feeds(self._loaded, feeds), notes)

    def reduce(
        self,
        path: PathLike,
        command: str | Sequence[PathLike],
        *,
        match: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Callable[[Reduction], object] = lambda _: None,
    ) -> Reduction:
        """Write to `path` as small a part of this model as still makes `command` fail.

        In the command, "{}" stands for the model to try. A try fails when it prints `match`, or
        else when it exits as the first one did. It may take `timeout` seconds.
        """
        words = split_command(command) if isinstance(command, str) else [str(it) for it in command]
        return reduce(self._loaded, Path(path), words, match, timeout, progress)

    def reset(self) -> None:
        """Put the variables, tables and random streams back as they were just after loading."""
        self._session.variables.reset()
