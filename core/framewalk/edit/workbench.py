"""For TensorFlow only: a private copy of a model's protobufs, and changes to its nodes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial

from framewalk.dtypes import Array
from framewalk.edit.copies import Copies
from framewalk.engine.needs import conditional_nodes
from framewalk.errors import UsageError
from framewalk.extract.draft import constant_def, node_def, unused_name
from framewalk.formats.graph_defs import library_of, proto_of
from framewalk.formats.meta_graphs import with_meta_graph
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.traits import CALLING, INPUTS, Role, Trait
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import Proto, message_class

_CONTEXTS = ("cond_context", "while_context")  # which TensorFlow needs only to add gradients


def meta_graph_of(file: ModelFile) -> Proto:
    """A copy, or for a bare GraphDef a new one around a copy."""
    if file.meta_graph is not None:
        return deepcopy(file.meta_graph)
    return message_class("MetaGraphDef")(graph_def=library_of(file.graph).graph_def)


def tensor_infos(meta_graph: Proto) -> Iterator[Proto]:
    """The dense inputs and outputs of all signatures, and the parts of the ragged ones."""
    signatures = meta_graph.signature_def.values()
    infos = [info for it in signatures for info in (*it.inputs.values(), *it.outputs.values())]
    for info in infos:
        infos += info.composite_tensor.components
    return (info for info in infos if info.name)


class Workbench:
    """Changes are gathered against `model`, which `commit` then replaces."""

    def __init__(self, source: LoadedModel, weights: Mapping[str, Array]) -> None:
        self.source = source
        self.meta_graph = meta_graph_of(source.file)
        self.file = source.file
        self.weights = dict(weights)  # by the node that declares each
        self.kept: set[str] = set()  # top-level nodes that stay even if nothing needs them
        self._changes: dict[object, Rewiring] = {}
        self.commit()

    def site(self, path: str) -> Site:
        if site := self.model.site(path):
            return site
        raise UsageError("The model has no such node. Drop this edit, or the one before.", path)

    def at(self, body: Body) -> "Rewiring":
        if body.graph not in self._changes:
            self._changes[body.graph] = Rewiring(body, self.meta_graph, self.kept)
        return self._changes[body.graph]

    def each(self, site: Site) -> list[tuple["Rewiring", Node]]:
        """A node, and its counterpart in each copy of its function."""
        return [(self.at(body), node) for body, node in self.copies.of_site(site)]

    def sites_after(self, inputs: Iterable[str]) -> list[Site]:
        """The top-level nodes that depend on these, and all that is in the calls among them."""
        names = self.model.graph.descendants(inputs)
        return [it for it in self.model.root.sites() if it.top_level.node.name in names]

    def set_shape_input(self, site: Site, place: int, shape: Sequence[int | None] | None) -> None:
        """Give a node a constant shape as one of its inputs. A constant that others read stays."""
        value = -1 if shape is None else [-1 if size is None else size for size in shape]
        for changes, node in self.each(site):
            graph, dtype = changes.graph, node.input_dtypes[place] or ""
            old = graph.nodes[node.inputs[place].node]
            is_own = graph.consumers[old.name] == [node] and node.sources.count(old.name) == 1
            if old.role is Role.CONSTANT and is_own and node.inputs[place] not in changes.results():
                changes.put(constant_def(old.name, value, dtype, proto_of(old).input))
            else:
                new = changes.constant(f"{node.name}/shape", value, dtype, changes.waits(node))
                changes.change(node).input[place] = new

    def commit(self) -> None:
        while self._changes:
            self._changes.popitem()[1].write()
        self.file = with_meta_graph(self.file, self.meta_graph)
        self.model = LoadedModel(self.file)
        self.copies = Copies(self.file)


class Rewiring:
    """The changes to the top level or to one function. What nothing needs any more goes too."""

    def __init__(self, body: Body, meta_graph: Proto, kept: set[str]) -> None:
        self.body, self.graph, self._meta_graph, self._kept = body, body.graph, meta_graph, kept
        functions = library_of(body.graph).function_defs
        self.function = functions[body.function.name] if body.function else None
        self._put: dict[str, Proto] = {}
        self._moved: dict[TensorRef, str] = {}
        self._removed: set[str] = set()

    def output(self, name: str, argument: str = "output") -> str:
        """How to read a new node. A function names the output as the op does."""
        return f"{name}:{argument}:0" if self.function else name

    def edge(self, tensor: TensorRef) -> str:
        """How to read one of the tensors that are there."""
        node = self.graph.nodes[tensor.node]
        if not self.function or node.role is Role.PARAMETER:
            return str(tensor).removesuffix(":0")
        if node.signature is None:
            return next(text for text, it in self._spellings().items() if it == tensor)
        args = node.signature.outputs
        ports = [f"{arg.name}:{i}" for arg in args for i in range(len(arg.dtypes(node.attrs)))]
        return f"{node.name}:{ports[tensor.port]}"

    def fresh(self, name: str) -> str:
        return unused_name(name, self.graph.nodes, self._put)

    def put(self, proto: Proto) -> str:
        self._put[proto.name] = proto
        return proto.name

    def add(self, op: str, name: str, *inputs: str, **attrs: object) -> str:
        return self.put(node_def(op, self.fresh(name), inputs, **attrs))

    def constant(self, name: str, value: object, dtype: str, waits: Iterable[str] = ()) -> str:
        return self.output(self.put(constant_def(self.fresh(name), value, dtype, waits)))

    def change(self, node: Node) -> Proto:
        """Its NodeDef, to be altered."""
        if node.name not in self._put:
            self.put(deepcopy(proto_of(node)))
        return self._put[node.name]

    def remove(self, name: str) -> None:
        self._removed.add(name)

    def move(self, tensor: TensorRef, edge: str) -> None:
        """Whatever reads `tensor` now reads `edge`."""
        self._moved[tensor] = edge

    def replace(self, tensor: TensorRef, make: Callable[[str], Proto]) -> None:
        """With a node that `make` gives for a name. It takes over the old one's name if it can."""
        node = self.graph.nodes[tensor.node]
        is_only = self.used_ports(node) <= {tensor.port} and node.role is not Role.PARAMETER
        name = node.name if is_only else self.fresh(f"{node.name}_{tensor.port}")
        self.move(tensor, self.output(self.put(make(name))))

    def replace_by_constant(self, tensor: TensorRef, value: Array, dtype: str) -> None:
        waits = self.waits(self.graph.nodes[tensor.node])
        self.replace(tensor, partial(constant_def, value=value, dtype=dtype, inputs=waits))

    def used_ports(self, node: Node) -> set[int]:
        read = [tensor for it in self.graph.consumers[node.name] for tensor in it.inputs]
        return {tensor.port for tensor in (*read, *self.results()) if tensor.node == node.name}

    def results(self) -> list[TensorRef]:
        if self.body.function:
            return list(self.body.function.returns)
        return [TensorRef.parse(info.name) for info in tensor_infos(self._meta_graph)]

    def waits(self, node: Node) -> list[str]:
        """Control inputs that keep a new node in the TF1 branch and loop of an old one."""
        names = list(node.control_inputs)
        for tensor, dtype in zip(node.inputs, node.input_dtypes, strict=False):
            if tensor.node in conditional_nodes(self.graph):
                names.append(self.add("Identity", f"{node.name}/live", self.edge(tensor), T=dtype))
        return [f"^{name}" for name in names]

    def _spellings(self) -> dict[str, TensorRef]:
        found: dict[str, TensorRef] = {}
        for node in self.graph.nodes.values():
            texts = (text for text in proto_of(node).input if text[:1] != "^")
            found.update(zip(texts, node.inputs, strict=True))
        if self.function and self.body.function:
            texts = (
                self.function.ret.get(it.name, "") for it in self.function.signature.output_arg
            )
            found.update(zip(texts, self.body.function.returns, strict=True))
        return found

    def write(self) -> None:
        protos = self.function.node_def if self.function else self._meta_graph.graph_def.node
        tensors = self._spellings()
        was_used = {_source(text) for it in protos for text in it.input} | self._pinned()
        for proto in protos:
            if proto.name in self._put:
                proto.CopyFrom(self._put.pop(proto.name))
        protos.extend(self._put.values())

        def moved(text: str) -> str:
            return self._moved.get(tensors.get(text) or TensorRef.parse(text), text)

        if self._moved:
            for proto in protos:
                proto.input[:] = [text if text[:1] == "^" else moved(text) for text in proto.input]
            if self.function:
                self.function.ret.update({key: moved(it) for key, it in self.function.ret.items()})
            for info in () if self.function else tensor_infos(self._meta_graph):
                if (name := moved(info.name)) != info.name:
                    info.name = canonical(name)
        self._drop(protos, self._removed | self._orphans(protos, was_used))

    def _pinned(self) -> set[str]:
        """The nodes that something other than a node refers to."""
        if self.function:
            return set(
                map(_source, (*self.function.ret.values(), *self.function.control_ret.values()))
            )
        meta, saver = self._meta_graph, self._meta_graph.saver_def
        names = [*self._kept, *(info.name for info in tensor_infos(meta))]
        names += [name for it in meta.collection_def.values() for name in it.node_list.value]
        names += [saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name]
        names += [it.constant.operation for it in meta.object_graph_def.nodes]
        return set(map(_source, names))

    def _orphans(self, protos: Proto, was_used: set[str]) -> set[str]:
        kept = {it.name: it for it in protos if it.name not in self._removed}
        uses = Counter(_source(text) for it in kept.values() for text in it.input)
        uses.update(self._pinned())
        found = [name for name in was_used if not uses[name] and name in kept]
        orphans = set()
        for name in found:
            if name in self.graph.nodes and self._is_disposable(self.graph.nodes[name]):
                orphans.add(name)
                for source in map(_source, kept[name].input):
                    uses[source] -= 1
                    if not uses[source] and source in kept:
                        found.append(source)
        return orphans

    def _is_disposable(self, node: Node) -> bool:
        if node.signature is None or node.role in INPUTS or node.role is Role.VARIABLE:
            return False
        sources = filter(None, (self.graph.nodes.get(it.node) for it in node.inputs))
        if node.role is Role.IDENTITY and any(it.role is Role.VARIABLE for it in sources):
            return False  # TF1's collections of variables name it
        is_harmless = Trait.ONLY_READS in node.traits or "seed2" in node.attrs
        is_harmless |= node.role in CALLING or node.op.startswith("Iterator")
        takes_ref = any(arg.is_ref for arg in node.signature.inputs)
        return is_harmless or not (node.signature.is_stateful or takes_ref)

    def _drop(self, protos: Proto, names: set[str]) -> None:
        if not names:
            return
        for index in reversed(range(len(protos))):
            if protos[index].name in names:
                del protos[index]
            elif "_class" in protos[index].attr:
                peers = protos[index].attr["_class"].list.s
                peers[:] = [it for it in peers if it[5:].decode(errors="replace") not in names]
        if self.function:
            for key in [key for key, it in self.function.control_ret.items() if it in names]:
                del self.function.control_ret[key]
                self.function.signature.control_output.remove(key)
            return
        for key, collection in list(self._meta_graph.collection_def.items()):
            if key in _CONTEXTS:
                del self._meta_graph.collection_def[key]
            elif listed := collection.node_list.value:
                listed[:] = [it for it in listed if _source(it) not in names]


def _source(edge: str) -> str:
    return edge.removeprefix("^").partition(":")[0]
