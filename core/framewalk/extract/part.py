"""The part of a model between chosen inputs and outputs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from framewalk.analysis.weights import resource_of, unread_weights
from framewalk.engine.binding import why_it_cannot_run
from framewalk.errors import FramewalkError, GraphError, UsageError
from framewalk.extract import freezing
from framewalk.extract.converted import converted_part
from framewalk.extract.draft import PartDraft, every_node, node_def
from framewalk.extract.edges import Edges, is_merge_of_branches
from framewalk.extract.ends import UNUSED_INPUT, find_ends
from framewalk.extract.state import add_initialisers, contents_of
from framewalk.extract.writing import Part
from framewalk.formats.graph_defs import TensorFlowNode, role_of
from framewalk.formats.tfjs.own_ops import notes_on_tfjs_ops
from framewalk.graph.calls import Body, Site
from framewalk.graph.frames import schedule
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import INPUTS, PASSING_ON, Role
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.wording import listed

_DECLARATIONS = TENSORFLOW.ops_with(Role.VARIABLE, Role.TABLE)


def extract(
    model: LoadedModel,
    fetches: Iterable[str],
    inputs: Iterable[str] = (),
    freeze: bool = False,
    replaced: Iterable[str] = (),
) -> Part:
    """All that `fetches` need, back to `inputs`, which become placeholders.

    `replaced` names the tensors that the user's runs take from elsewhere, which the part does not.
    """
    if not (fetches := list(fetches)):
        raise UsageError("A part needs an output. Name one.")
    if model.file.converted:
        return converted_part(model, model.file.converted, fetches, inputs)
    body, wanted, targets, cut, types, tensor = find_ends(model, fetches, list(inputs))
    edges = Edges(body)
    needed = nodes_of_part(edges, [*(t.node for t in wanted if t not in cut), *targets], cut)
    _check_cut(edges, needed, cut, wanted)
    draft = PartDraft(body)
    sources = copy_nodes(draft, edges, needed, cut, types)
    notes = _missing_weights(draft, model) if not freeze else []
    notes += _unread_tables(draft, model) + _still_computed(model, replaced, tensor, needed, cut)
    if first := add_initialisers(draft, model.loaded_state, variables=not freeze):
        notes.append(f"In TensorFlow, run {first} first: it gives the variables their values.")
    graph_def = draft.graph_def()
    notes += notes_on_tfjs_ops(every_node(graph_def))
    if freeze and (frozen := freezing.freeze(graph_def, model.loaded_state)):
        notes.append(f"Variables frozen: {len(frozen)}.")
    outputs = [f"{sources[t]}:0" if t in sources else body.prefix + str(t) for t in wanted]
    ran = tuple(body.prefix + name for name in targets)
    return Part(graph_def, _placeholders(draft), (*outputs, *ran), tuple(notes), ran)


def nodes_of_part(edges: Edges, roots: Iterable[str], cut: Collection[TensorRef]) -> set[str]:
    needed = _needed_nodes(edges.body, roots, cut)
    return needed | _rest_of_loops(edges, needed, cut)


def _needed_nodes(body: Body, roots: Iterable[str], cut: Collection[TensorRef]) -> set[str]:
    """What TensorFlow would run, if `cut` were fed."""
    needed = body.graph.ancestors(roots, cut)
    for flaw in schedule(body.graph, needed, cut).flaws:
        raise GraphError(flaw.message, body.prefix + flaw.node)
    return needed


def _check_cut(
    edges: Edges, needed: set[str], cut: Collection[TensorRef], wanted: Collection[TensorRef]
) -> None:
    graph, prefix = edges.graph, edges.body.prefix
    for tensor in cut:
        users = [n for n in graph.consumers[tensor.node] if n.name in needed and tensor in n.inputs]
        if not users and tensor not in wanted:
            raise UsageError(UNUSED_INPUT, prefix + tensor.node)
        if not edges.is_plain(tensor) or any(takes_as_ref(node, tensor) for node in users):
            raise UsageError(
                "It stands for a variable, an array, a list or a table, which a placeholder "
                "cannot. Choose a tensor that is written to it or read from it.",
                prefix + tensor.node,
            )
    merges = [graph.nodes[name] for name in needed if graph.nodes[name].role is Role.MERGE]
    before, after = (edges.branches(), edges.branches(cut)) if cut and merges else ({}, {})
    for node in (node for node in merges if node.name in before):
        chose, chooses = (is_merge_of_branches(node, it[node.name]) for it in (before, after))
        if chose and not chooses:
            raise UsageError(
                "An input lies in one of the branches that meet here, and a placeholder is live "
                "even when its branch is not taken. Choose a tensor before the Switch.",
                prefix + node.name,
            )


def takes_as_ref(node: Node, tensor: TensorRef) -> bool:
    pairs = zip(node.inputs, node.input_args(), strict=False)
    return any(source == tensor and arg.is_ref for source, arg in pairs)


def _rest_of_loops(edges: Edges, needed: set[str], cut: Collection[TensorRef]) -> set[str]:
    """The other variables of the needed loops, unless they take further inputs or state."""
    graph = edges.graph
    exits = [
        node.name
        for frame in (edges.body.schedule.root.walk() if edges.body.has_loops else ())
        if any(enter.name in needed for enter in frame.enters)
        for node in frame.exits
        if node.name not in needed
    ]
    rest: set[str] = set()
    for name in exits:
        with suppress(FramewalkError):
            more = _needed_nodes(edges.body, [name], cut) - needed
            if all(_is_self_contained(graph.nodes[it]) for it in more):
                rest |= more
    return rest


def _is_self_contained(node: Node) -> bool:
    if node.role is Role.INPUT or node.signature is None or why_it_cannot_run(node):
        return False
    takes_ref = any(arg.is_ref for arg in node.signature.inputs)
    return node.op.startswith("TensorArray") or not (node.signature.is_stateful or takes_ref)


def copy_nodes(
    draft: PartDraft,
    edges: Edges,
    needed: Collection[str],
    cut: Iterable[TensorRef],
    types: Mapping[str, TensorType],
) -> dict[TensorRef, str]:
    """Copy the `needed` nodes. Returns the placeholder that stands for each tensor in `cut`."""
    body, sources = edges.body, {}

    def placeholder(name: str, tensor: TensorRef) -> str:
        known = types.get(body.prefix + str(tensor), TensorType(None, None))
        dtype = edges.dtype(tensor) or known.dtype
        if dtype is None:
            message = "Its dtype is not known, so it cannot be an input. Choose a later tensor."
            raise UsageError(message, body.prefix + tensor.node)
        return draft.placeholder(name, dtype, known.shape)

    for tensor in cut:
        site = Site(body, body.graph.nodes[tensor.node])
        if site.node.role is Role.INPUT:
            sources[tensor] = draft.copy(site, {}, ())
        elif tensor.port == 0 and (tensor.node not in needed or site.node.role is Role.PARAMETER):
            sources[tensor] = placeholder(site.path, tensor)
        else:
            sources[tensor] = placeholder(draft.fresh(f"{site.path}_{tensor.port}"), tensor)
    for name, node in body.graph.nodes.items():
        site = Site(body, node)
        if name not in needed or site.path in draft.nodes:
            continue
        if node.role is not Role.PARAMETER:
            draft.copy(site, sources, needed)
        elif edges.is_plain(TensorRef(name)):
            placeholder(site.path, TensorRef(name))
        else:
            declared = draft.copy(declaration_of(site), {}, ())
            draft.put(node_def("Identity", site.path, [declared], T="resource"))
    return sources


def declaration_of(parameter: Site) -> Site:
    """The variable or table that the callers pass to a function."""
    body, node = parameter
    seen = set()
    while node.role in PASSING_ON and (body, node) not in seen:
        seen.add((body, node))
        if node.role is Role.PARAMETER and body.caller:
            body.check_call()
            inputs = body.caller.node.inputs[body.first_argument + node.attrs["index"] :]
            body = body.caller.body
        else:
            inputs = () if node.role is Role.MERGE else node.inputs
        node = body.graph.nodes.get(inputs[0].node, node) if inputs else node
    if node.op not in _DECLARATIONS:
        raise UsageError(
            "This parameter is a list or a handle, which a placeholder cannot stand for. "
            "Choose inputs after it, or extract the call itself.",
            parameter.path,
        )
    return Site(body, node)


def _placeholders(draft: PartDraft) -> dict[str, TensorType]:
    found = (it for it in draft.nodes.values() if role_of(it) in INPUTS)
    return {
        f"{node.name}:0": TensorType(node.attrs.get("dtype"), node.attrs.get("shape"))
        for node in (TensorFlowNode(proto, draft.library.signature(proto.op)) for proto in found)
    }


def _still_computed(
    model: LoadedModel,
    replaced: Iterable[str],
    in_part: Callable[[Site, int], TensorRef | None],
    needed: set[str],
    cut: list[TensorRef],
) -> list[str]:
    names = [
        model.naming.in_text(name.removesuffix(":0"))
        for name in dict.fromkeys(replaced)
        if (site := model.site(TensorRef.parse(name).node))
        if (tensor := in_part(site, TensorRef.parse(name).port))
        if tensor not in cut and tensor.node in needed
    ]
    if not names:
        return []
    return [
        f"The value that you gave to {listed(names)} is not in the file, which computes it as "
        "the model does. To supply your own, make it an input of the part."
    ]


def _unread_tables(draft: PartDraft, model: LoadedModel) -> list[str]:
    tables = {name for name, it in draft.nodes.items() if role_of(it) is Role.TABLE}
    unread = unread_weights(model.graph, model.loaded_state) if tables else {}
    return [
        f"Written without entries: {listed(empty)}. {reason}"
        for reason, names in unread.items()
        if (empty := [name for name in names if name in tables])
    ]


def _missing_weights(draft: PartDraft, model: LoadedModel) -> list[str]:
    found = (it for it in draft.nodes.values() if role_of(it) is Role.VARIABLE)
    declared = (TensorFlowNode(proto, draft.library.signature(proto.op)) for proto in found)
    empty = [
        n.name for n in declared if contents_of(resource_of(n, n.name, model.loaded_state)) is None
    ]
    return [f"Variables with no value: {len(empty)}, such as {empty[0]}."] if empty else []
