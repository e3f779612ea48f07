"""`framewalk shapes`: the type of every tensor."""

import argparse

from framewalk.errors import UsageError
from framewalk.session import LoadedModel, type_summary
from framewalk.session.setup import parse_shape
from framewalk_app.cli import options
from framewalk_app.cli.output import say_json, say_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=1,28,28",
        help="give an input a shape; ? or a name leaves an axis open",
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    pairs = [options.split_pair(pair, "x=1,28,28") for pair in arguments.input]
    model = LoadedModel.read(arguments.model, tags=arguments.tags)
    tensors = [model.tensor_name(name, is_input=True) for name, _ in pairs]
    for index, (name, _) in enumerate(pairs):
        if tensors[index] in tensors[:index]:
            raise UsageError(f"{name} is given twice. Leave one out.")
    types = model.infer({name: parse_shape(text) for name, text in pairs})
    if arguments.json:
        say_json({model.file_name(it): type_summary(model, it, types) for it in types})
    elif model.file.converted:  # where every shape is the file's
        quantised = {it: model.root.quantised_type(it) for it in types}
        say_table(
            (model.file_name(it), str(types[it]), str(found.quantisation) if found else "")
            for it, found in quantised.items()
        )
    else:
        say_table(
            (name, str(found), "from the file" if name in types.from_file else "")
            for name, found in types.items()
        )
    return 0
