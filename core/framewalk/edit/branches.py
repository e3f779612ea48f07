"""For TensorFlow only: an input made constant, and the branches that are then never taken."""

from collections import defaultdict
from collections.abc import Iterator

from framewalk.analysis.reading import dead_part, fact_of, taken_arm
from framewalk.dtypes import Array
from framewalk.edit.kinds import FixInput
from framewalk.edit.signatures import same_inputs
from framewalk.edit.values import fitted
from framewalk.edit.workbench import Rewiring, Workbench
from framewalk.engine.needs import conditional_nodes
from framewalk.errors import UsageError
from framewalk.extract.draft import node_def
from framewalk.formats.graph_defs import proto_of
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.traits import BRANCHING, Role
from framewalk.inference import Types


def fix_input(bench: Workbench, edit: FixInput) -> None:
    site = bench.site(edit.path)
    inputs = same_inputs(bench.model, site)
    like = bench.model.declared_type(f"{site.path}:0")
    value, dtype = fitted(edit.value, like, site), like.dtype or ""
    known = {it.path for it, _ in _decided(bench.model.root, bench.model.infer())}
    tensors = {f"{it.path}:0" for it in inputs}
    for signature in bench.meta_graph.signature_def.values():
        for key in [key for key, it in signature.inputs.items() if canonical(it.name) in tensors]:
            del signature.inputs[key]
    for body, node in inputs:
        bench.kept.add(node.name)  # a program may still feed it
        bench.at(body).replace_by_constant(TensorRef(node.name), value, dtype)
        for parameter in _python_parameters(bench, Site(body, node)):
            bench.at(parameter.body).replace_by_constant(
                TensorRef(parameter.node.name), value, dtype
            )
    bench.commit()
    decided = _decided(bench.model.root, bench.model.infer())
    _drop_branches(bench, [(it, arm) for it, arm in decided if it.path not in known])


def _python_parameters(bench: Workbench, site: Site) -> Iterator[Site]:
    """tf.saved_model.load calls a signature's function without running the placeholder."""
    body, tensor = site.body, TensorRef(site.node.name)
    for call in body.graph.consumers[tensor.node] if bench.file.objects else ():
        if call.role is Role.CALL and tensor in call.inputs:
            callee = body.callees(call)[0]
            assert callee.function is not None
            name = callee.function.parameters[call.inputs.index(tensor)]
            yield Site(callee, callee.graph.nodes[name])


def _decided(root: Body, types: Types) -> list[tuple[Site, int]]:
    """Each conditional that goes the same way in every call, with its arm or its Switch's port."""
    arms: dict[Node, dict[Site, int | None]] = defaultdict(dict)
    for site in root.sites():
        body, node = site
        if node.role in BRANCHING or node.role is Role.SWITCH:
            tests = node.inputs[node.role is Role.SWITCH :][:1]
            value = next((fact_of(types, body, it).value for it in tests), None)
            arms[node][site] = None if value is None or value.size != 1 else _arm(site, value)
    firsts = (next(iter(it.items())) for it in arms.values() if len(set(it.values())) == 1)
    return [(site, arm) for site, arm in firsts if arm is not None and not root.left_out]


def _arm(site: Site, value: Array) -> int | None:
    body, node = site
    if node.role is Role.SWITCH:
        is_loop = body.graph.nodes[node.inputs[1].node].role is Role.LOOP_CONDITION
        return None if is_loop else int(value.item())
    return body.callees(node).index(taken_arm(site, value))


def _drop_branches(bench: Workbench, decided: list[tuple[Site, int]]) -> None:
    chosen: dict[Rewiring, dict[Node, int]] = defaultdict(dict)
    for site, arm in decided:
        # A copy may be another signature's, where the input is still free.
        sites = {it.body.graph: it for it in bench.copies.of_site(site)}
        for body in bench.model.root.walk():
            if body.graph is not site.body.graph:
                sites.pop(body.graph, None)
        for body, node in sites.values():
            chosen[bench.at(body)][node] = arm
    for changes, arms in chosen.items():
        tests = {node.inputs[1]: arm for node, arm in arms.items() if node.role is Role.SWITCH}
        dead, untaken = dead_part(changes.body, tests.get)
        ports = {tensor.node: 1 - tensor.port for tensor in untaken}
        _drop_dead(changes, ports, dead)
        for node, arm in arms.items():
            if node.role in BRANCHING and node.name not in dead:
                _call_arm(changes, node, arm)


def _call_arm(changes: Rewiring, node: Node, arm: int) -> None:
    function = changes.body.callees(node)[arm].function
    assert function is not None
    op = "PartitionedCall" if node.op.startswith("Stateless") else "StatefulPartitionedCall"
    inputs = proto_of(node).input[1:]
    if node.inputs[0].node in conditional_nodes(changes.graph):
        inputs += changes.waits(node)
    types = {"Tin": node.input_dtypes[1:], "Tout": node.output_dtypes}
    changes.put(node_def(op, node.name, inputs, f=FunctionRef(function.name), **types))


def _is_dead(tensor: TensorRef, ports: dict[str, int], dead: set[str]) -> bool:
    return tensor.node in dead or ports.get(tensor.node, tensor.port) != tensor.port


def _drop_dead(changes: Rewiring, ports: dict[str, int], dead: set[str]) -> None:
    graph = changes.graph
    for tensor in (it for it in changes.results() if _is_dead(it, ports, dead)):
        message = "With this value, it is in a branch that is never taken. Give the other value."
        raise UsageError(message, changes.body.prefix + tensor.node)
    for node in graph.nodes.values():
        if node.name in dead:
            changes.remove(node.name)
        elif node.name in ports:
            data, test, *waits = proto_of(node).input
            if node.inputs[1].node in conditional_nodes(graph):
                waits.append("^" + changes.add("Identity", f"{node.name}/live", test, T="bool"))
            op, dtype = node.op.replace("Switch", "Identity"), node.output_dtypes[0]
            changes.put(node_def(op, node.name, [data, *waits], T=dtype))
            changes.move(TensorRef(node.name, ports[node.name]), changes.output(node.name))
        elif node.role is Role.MERGE:
            live = [i for i, it in enumerate(node.inputs) if not _is_dead(it, ports, dead)]
            waits = [f"^{it}" for it in node.control_inputs if it not in dead]
            if len(live) + len(waits) < len(node.sources):
                _narrow_merge(changes, node, live, waits)


def _narrow_merge(changes: Rewiring, node: Node, live: list[int], waits: list[str]) -> None:
    inputs, dtype = [proto_of(node).input[i] for i in live] + waits, node.output_dtypes[0]
    is_index_used = 1 in changes.used_ports(node)
    if len(live) == 1:
        changes.put(node_def(node.op.replace("Merge", "Identity"), node.name, inputs, T=dtype))
        if is_index_used:
            index = changes.constant(f"{node.name}/index", live[0], "int32", [f"^{node.name}"])
            changes.move(TensorRef(node.name, 1), index)
    elif is_index_used and live != list(range(len(live))):
        message = "Its index is used, and would change. Feed this input instead."
        raise UsageError(message, changes.body.prefix + node.name)
    else:
        changes.put(node_def(node.op, node.name, inputs, T=dtype, N=len(live)))
