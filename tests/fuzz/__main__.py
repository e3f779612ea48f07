"""Fuzz one parser with atheris: python -m tests.fuzz TARGET [CORPUS FOLDER…] [libFuzzer flags]"""

import sys
from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import atheris
from google.protobuf.message import DecodeError

with atheris.instrument_imports(include=["framewalk"]):
    from framewalk.errors import FramewalkError
    from framewalk.ops.registry import all_ops
    from framewalk.schemas import message_class
    from tests.fuzz.mutations import mutate_graph
    from tests.fuzz.targets import TARGETS

    all_ops()


def mutate_model(data, max_size, seed):
    rng = Random(seed)
    with suppress(DecodeError):
        graph_def = message_class("GraphDef").FromString(data)
        if graph_def.node and rng.random() < 0.8:
            mutate_graph(graph_def, rng)
            return graph_def.SerializeToString()[:max_size]
    return atheris.Mutate(data, max_size)


def main(name, *arguments):
    with TemporaryDirectory() as scratch:
        folder, corpus = Path(scratch), Path(scratch, "corpus")
        corpus.mkdir()
        for index, seed in enumerate(TARGETS[name].seeds(folder)):
            (corpus / str(index)).write_bytes(seed)

        def check(data):
            with suppress(FramewalkError):
                TARGETS[name].check(data, folder)

        mutator = {"custom_mutator": mutate_model} if name == "model" else {}
        atheris.Setup([sys.argv[0], str(corpus), *arguments], check, **mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    main(*sys.argv[1:])
