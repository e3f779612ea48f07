"""Changes that leave a graph a valid protobuf and a workspace valid JSON, and so reach further."""

from contextlib import suppress
from random import Random

import numpy as np
import onnx

from framewalk.formats.tflite.flat import schema
from framewalk.graph.signatures import op_defs
from framewalk.ops.registry import all_ops

NUMBERS = (0, 1, 2, 3, -1, -2, 7, 20, 21, 64, 101, 2**31 - 1, -(2**31))


def mutate_graph(graph_def, rng: Random):
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    nodes = rng.choice([body for body in bodies if body])
    node, other = rng.choice(nodes), rng.choice(nodes)
    match rng.randrange(8):
        case 0:
            _change_op(node, rng)
        case 1 if node.input:
            name = rng.choice([other.name, f"^{other.name}", f"{other.name}:1", *other.input])
            node.input[rng.randrange(len(node.input))] = name
        case 2:
            node.input[:] = rng.choice([node.input[1:], [*node.input, other.name]])
        case 3 if node.attr:
            del node.attr[rng.choice(sorted(node.attr))]
        case 4 if node.attr and other.attr:
            value = other.attr[rng.choice(sorted(other.attr))].SerializeToString()
            node.attr[rng.choice(sorted(node.attr))].ParseFromString(value)
        case 5 if graph_def.library.function:
            _change_a_field(rng.choice(graph_def.library.function), rng)
        case _:
            _change_a_field(node, rng)


def _change_op(node, rng):
    """To one with as many inputs, with the attributes that it needs."""
    ops = [op_defs()[name] for name in sorted(all_ops()) if name in op_defs()]
    op_def = rng.choice([op for op in ops if len(op.input_arg) == len(node.input)] or ops)
    node.op = op_def.name
    for attr in op_def.attr:
        if attr.name not in node.attr and not attr.HasField("default_value"):
            if attr.type in ("int", "type"):
                setattr(node.attr[attr.name], attr.type.replace("int", "i"), rng.choice((1, 3)))
            else:
                node.attr[attr.name].list.i.extend(rng.choices(NUMBERS[:4], k=4))


def _change_a_field(message, rng):
    if not message.ListFields():
        return
    field, value = rng.choice(message.ListFields())
    if field.message_type is not None:
        if field.message_type.GetOptions().map_entry:
            value = value[rng.choice(sorted(value))]
        elif hasattr(value, "add"):
            value = value.add() if rng.random() < 0.2 else rng.choice(value)
        if not isinstance(value, str):
            _change_a_field(value, rng)
    elif type(value) in (int, float) and "uint" not in field.name:
        with suppress(ValueError):  # some releases of protobuf refuse an unknown enum value
            setattr(message, field.name, rng.choice(NUMBERS))
    elif isinstance(value, bytes) and value:
        setattr(message, field.name, bytes([rng.choice(NUMBERS) % 256]) + value[1:])
    elif hasattr(value, "append") and type(value[0]) is int and "uint" not in field.name:
        value[rng.randrange(len(value))] = rng.choice(NUMBERS)
    else:
        message.ClearField(field.name)


def mutated_json(value, rng, mutate_text):
    """With one leaf changed, so that the rest still parses."""
    if isinstance(value, dict | list) and value and rng.random() < 0.95:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutated_json(value[key], rng, mutate_text)
        return value
    if isinstance(value, str) and rng.random() < 0.9:
        return mutate_text(value)
    return rng.choice((None, True, -1, 0, 2**31, 2**70, 1e999, "", [], {}))


def mutate_records(model, rng):
    """Changes one number, name or list in a decoded TensorFlow Lite file."""
    records, leaves = [model], []
    for record in records:
        for key, value in record.items():
            if isinstance(value, dict | list):
                records += [value] if isinstance(value, dict) else value
            elif isinstance(value, np.ndarray | int) and np.any(value):
                leaves += [(record, key)] * (3 if key in ("inputs", "outputs") else 1)
            elif key in ("type", "name", "builtin_code"):
                leaves.append((record, key))
    record, key = rng.choice(leaves)
    value = record[key]
    if key.endswith("builtin_code"):
        record |= {"builtin_code": rng.randrange(215), "deprecated_builtin_code": 0}
    elif key in ("type", "name"):
        record[key] = rng.choice(sorted(schema().numbers["TensorType"]))
    elif isinstance(value, np.ndarray):
        value = np.resize(value, max(len(value) + rng.choice((-1, 0, 0, 1)), 0))
        if len(value):
            value[rng.randrange(len(value))] = np.array(rng.choice(NUMBERS)).astype(value.dtype)
        record[key] = value
    else:
        record[key] = rng.randrange(2 if isinstance(value, bool) else 4)


def mutate_onnx(model, rng):
    """Changes one node, constant or stated type, in any graph or function."""
    holders = [model.graph, *model.functions]
    for holder in holders:
        holders += [it.g for node in holder.node for it in node.attribute if it.HasField("g")]
    nodes = [node for holder in holders for node in holder.node]
    node, other = rng.choice(nodes), rng.choice(nodes)
    names = rng.choice([node.input, node.input, node.output])
    match rng.randrange(8):
        case 0:
            fitting = (it for it in onnx.defs.get_all_schemas() if it.min_input <= len(node.input))
            node.op_type = rng.choice(sorted(it.name for it in fitting))
        case 1 if names:
            names[rng.randrange(len(names))] = rng.choice(["", *other.input, *other.output])
        case 2:
            names[:] = rng.choice([names[1:], names[:-1], [*names, *other.output]])
        case 3 if node.attribute:
            del node.attribute[rng.randrange(len(node.attribute))]
        case 4 | 5 if node.attribute:
            _change_a_field(rng.choice(node.attribute), rng)
        case 6 if ends := [*model.graph.input, *model.graph.initializer]:
            _change_a_field(rng.choice(ends), rng)
        case _:
            _change_a_field(model, rng)
