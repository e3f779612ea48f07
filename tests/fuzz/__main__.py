"""Fuzz one parser with atheris: python -m tests.fuzz TARGET [CORPUS FOLDER…] [libFuzzer flags]"""

import json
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
    from tests.fuzz.mutations import mutate_graph, mutated_json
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


def mutate_text(text):
    return atheris.Mutate(text.encode(errors="replace"), 200).decode(errors="surrogateescape")


def mutate_workspace(data, max_size, seed):
    rng = Random(seed)
    with suppress(ValueError, RecursionError):
        fields = json.loads(data)
        if rng.random() < 0.8:
            return json.dumps(mutated_json(fields, rng, mutate_text)).encode()[:max_size]
    return atheris.Mutate(data, max_size)


MUTATORS = {"model": mutate_model, "workspace": mutate_workspace}


def main(name, *arguments):
    with TemporaryDirectory() as scratch:
        folder, corpus = Path(scratch), Path(scratch, "corpus")
        corpus.mkdir()
        for index, seed in enumerate(TARGETS[name].seeds(folder)):
            (corpus / str(index)).write_bytes(seed)

        def check(data):
            with suppress(FramewalkError):
                TARGETS[name].check(data, folder)

        mutator = {"custom_mutator": MUTATORS[name]} if name in MUTATORS else {}
        atheris.Setup([sys.argv[0], str(corpus), *arguments], check, **mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    main(*sys.argv[1:])
