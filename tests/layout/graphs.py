"""Graphs to lay out: written by hand, and drawn at random."""

from google.protobuf import text_format
from hypothesis import strategies as st

from framewalk import GraphBuilder
from framewalk.formats.graph_defs import read_graph
from framewalk.graph.calls import Body
from framewalk.schemas import message_class
from tests.internals import loaded

SCOPES = ("", "a/", "b/", "a/x/", "a/y/", "b/x/", "gradients/", "save/")
ANY_OP = (
    *("Const", "Identity", "AddV2", "NoOp", "Split", "VariableV2", "StridedSlice", "Unheard"),
    *("Enter", "Exit", "Merge", "Switch", "NextIteration", "LoopCond", "While", "If", "SaveV2"),
)


def graph_def_of(*nodes, library=""):
    """Each node is "name Op input...", or with attributes in text form, a pair."""
    graph_def = text_format.Parse(library, message_class("GraphDef")())
    for node in nodes:
        words, attributes = (node, "") if isinstance(node, str) else node
        name, op, *inputs = words.split()
        text_format.Merge(attributes, graph_def.node.add(name=name, op=op, input=inputs))
    return graph_def


def body_of(*nodes, library=""):
    return Body(read_graph(graph_def_of(*nodes, library=library)))


def attr(name, value):
    return f'attr {{ key: "{name}" value {{ {value} }} }}'


def calls(**functions):
    return " ".join(attr(role, f'func {{ name: "{name}" }}') for role, name in functions.items())


def scalar(value):
    return attr("value", f"tensor {{ dtype: DT_INT32 tensor_shape {{}} int_val: {value} }}")


def function(name, parameters, returns, *nodes):
    inputs = " ".join(f'input_arg {{ name: "{each}" type: DT_INT32 }}' for each in parameters)
    outputs = " ".join(f'output_arg {{ name: "o{i}" type: DT_INT32 }}' for i in range(len(returns)))
    rets = " ".join(f'ret {{ key: "o{i}" value: "{each}" }}' for i, each in enumerate(returns))
    body = " ".join(f"node_def {{ {node} }}" for node in graph_def_of(*nodes).node)
    return f'function {{ signature {{ name: "{name}" {inputs} {outputs} }} {body} {rets} }}'


def library_of(*functions):
    return f"library {{ {' '.join(functions)} }}"


def tf1_counter():
    """`i` counts up to `n`; in the body, a conditional adds to `total` or doubles it."""
    graph = GraphBuilder()
    n = graph.placeholder("int32", (), name="n")

    def body(i, total):
        return i + 1, graph.cond(i < 2, lambda: total + i, lambda: total * 2)

    _, total = graph.while_loop(lambda i, _: i < n, body, {"i": 0, "total": 1})
    graph.op("Identity", total, name="result")
    return graph


def tf2_counter():
    return body_of(
        "n Placeholder",
        ("zero Const", scalar(0)),
        ("while While zero n", calls(cond="test", body="step")),
        "while/Identity Identity while",
        "result Neg while/Identity",
        library=library_of(
            function("test", ["i", "n"], ["Less:z:0"], "Less Less i n"),
            function(
                "step",
                ["i", "n"],
                ["Identity:output:0", "n"],
                ("one Const", scalar(1)),
                "add AddV2 i one:output:0",
                "Identity Identity add:z:0",
            ),
            function("spare", ["x"], ["Neg:y:0"], "Neg Neg x"),
        ),
    )


def tf2_choice():
    return body_of(
        "p Placeholder",
        "x Placeholder",
        ("cond If p x", calls(then_branch="up", else_branch="down")),
        "result Abs cond",
        library=library_of(
            function("up", ["x"], ["Square:y:0"], "Square Square x"),
            function("down", ["x"], ["Neg:y:0"], "Neg Neg x"),
        ),
    )


def chain(length, scope=lambda index: ""):
    names = ["x", *(f"{scope(index)}n{index}" for index in range(length))]
    return body_of("x Placeholder", *(f"{names[i + 1]} Neg {names[i]}" for i in range(length)))


@st.composite
def programs(draw):
    """Sound graphs with scopes, control edges, conditionals and loops."""
    graph = GraphBuilder()

    def extend(values, depth):
        values = list(values)
        for _ in range(draw(st.integers(1, 12 if depth == 0 else 3))):
            x, y = draw(st.sampled_from(values)), draw(st.sampled_from(values))
            kind = draw(st.sampled_from(["add", "add", "constant", "wait", "cond", "loop"]))
            with graph.scope(draw(st.sampled_from("abc"))):
                values.append(step(kind if depth < 2 else "add", x, y, values, depth))
        return values[-1]

    def step(kind, x, y, values, depth):
        def inner(*more):
            return extend([*values, *more], depth + 1)

        if kind == "cond":
            return graph.cond(x < y, inner, inner)
        if kind == "loop":
            return graph.while_loop(lambda i, _: i < y, lambda i, v: (i + 1, inner(i, v)), [0, x])[
                1
            ]
        with graph.control_dependencies([y] if kind == "wait" else []):
            return x + (y if kind == "add" else 3)

    extend([graph.placeholder("int32", (), name=name) for name in "xy"], 0)
    return loaded(graph.model()).root


@st.composite
def tangles(draw):
    """Any op wired to anything: cycles, missing inputs and malformed loops."""
    endings = st.sampled_from(["n", "m", "pred_id", "switch_t", "Switch", "Assign", "read"])
    name = st.builds(str.__add__, st.sampled_from(SCOPES), endings)
    names = draw(st.lists(name, max_size=24, unique=True))
    source = st.builds(
        str.format, st.sampled_from(["{}", "{}", "{}:1", "^{}"]), st.sampled_from([*names, "gone"])
    )
    frames = st.sampled_from([attr("frame_name", f's: "{frame}"') for frame in "fg"])
    extras = st.sampled_from(
        ["", attr("is_constant", "b: true"), scalar(1), calls(cond="f", body="f")]
    )
    return body_of(
        *(
            (
                " ".join(
                    [name, draw(st.sampled_from(ANY_OP)), *draw(st.lists(source, max_size=3))]
                ),
                f"{draw(frames)} {draw(extras)}",
            )
            for name in names
        ),
        library=library_of(function("f", ["x"], ["Neg:y:0"], "Neg Neg x")),
    )


@st.composite
def wide_graphs(draw):
    """Enough nodes in one scope to be cut into parts, with hubs among them."""
    random = draw(st.randoms(use_true_random=True))
    nodes = ["n0 Placeholder"]
    for index in range(1, draw(st.integers(50, 130))):
        sources = [random.choice([0, random.randrange(index), index - 1]) for _ in range(2)]
        nodes.append(f"n{index} Split n{sources[0]}:{random.randrange(5)} n{sources[1]}")
    return body_of(*nodes)
