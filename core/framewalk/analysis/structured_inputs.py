"""For TensorFlow only: inputs that are not plain tensors: records, ragged rows and iterators."""

from collections.abc import Iterator
from contextlib import suppress

from framewalk.analysis.hazards.deployment import nodes_by_op, sites_with
from framewalk.engine.binding import why_it_cannot_run
from framewalk.errors import FramewalkError
from framewalk.formats.composites import RAGGED, SPARSE, Composite
from framewalk.formats.examples import ExampleFeature
from framewalk.formats.model_file import ModelFile
from framewalk.graph.attrs import as_text
from framewalk.graph.calls import Body, Site
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.origins import SiteOutput, origin_of
from framewalk.graph.tensors import TensorLiteral
from framewalk.graph.traits import INPUTS, Role
from framewalk.graph.types import Shape
from framewalk.schemas import Proto

_PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
_RESHAPES = ("Reshape", "ExpandDims", "Squeeze")
_MAX_RESHAPES = 4
_SPARSE_PARTS = ("indices", "values", "shape")
_ITERATOR_READS = ("IteratorGetNext", "IteratorGetNextSync")
_FEATURE_DTYPES = ("string", "float32", "int64")


def example_features(graph: Graph, tensor: str) -> list[ExampleFeature]:
    """What is read from this top-level tensor, if it holds tf.Example records."""
    by_source = _features_by_source(graph)
    origin = _records_behind(Body(graph), TensorRef.parse(tensor)) if by_source else None
    return list(by_source.get(str(origin), {}).values())


@per_graph
def _features_by_source(graph: Graph) -> dict[str, dict[str, ExampleFeature]]:
    found: dict[str, dict[str, ExampleFeature]] = {}
    for site in sites_with(Body(graph), _PARSERS):
        with suppress(FramewalkError, ValueError, TypeError, KeyError):  # `check` reports it
            features = {it.name: it for it in _features_of(site) if it.dtype in _FEATURE_DTYPES}
            if source := _records_behind(site.body, site.node.inputs[0]):
                found.setdefault(str(source), {}).update(features)
    return found


def _records_behind(body: Body, tensor: TensorRef) -> SiteOutput | None:
    origin = origin_of(body, tensor)
    for _ in range(_MAX_RESHAPES):
        if origin and origin.site.node.op in _RESHAPES and origin.site.node.inputs:
            origin = origin_of(origin.site.body, origin.site.node.inputs[0])
    return origin


def _features_of(parser: Site) -> Iterator[ExampleFeature]:
    body, node = parser
    node.input_spans()
    literals: dict[str, list[TensorLiteral | None]] = {}
    for arg, tensor in zip(node.input_args(), node.inputs, strict=True):
        origin = origin_of(body, tensor)
        is_constant = origin and origin.site.node.role is Role.CONSTANT
        literal = origin.site.node.attrs.get("value") if origin and is_constant else None
        literals.setdefault(arg.name, []).append(
            literal if isinstance(literal, TensorLiteral) else None
        )

    def keys(kind: str) -> list[str]:
        given = (it for it in literals.get(kind, ()) if it and it.dtype == "string")
        return [*node.attrs.get(kind, ()), *(as_text(key) for it in given for key in it.array.flat)]

    dense = keys("dense_keys"), node.attrs["Tdense"], node.attrs["dense_shapes"]
    for name, dtype, shape, default in zip(*dense, literals.get("dense_defaults", ()), strict=True):
        is_required = default is not None and default.size == 0 and None not in (shape or ())
        yield ExampleFeature(name, dtype, shape, is_required)
    for kind, dtypes in (("sparse_keys", "sparse_types"), ("ragged_keys", "ragged_value_types")):
        for name, dtype in zip(keys(kind), node.attrs.get(dtypes, ()), strict=True):
            yield ExampleFeature(name, dtype, (None,), is_required=False)


def ragged_tensors(file: ModelFile, root: Body) -> list[tuple[str, ...]]:
    """The top-level tensors of each: its values, and then its row splits, outermost first."""
    return [it.parts for it in composite_tensors(file, root) if it.kind == RAGGED]


def composite_tensors(file: ModelFile, root: Body) -> list[Composite]:
    """A signature may state such an input as plain ones, and only the function behind it tells."""
    found = list(_stated_composites(file.meta_graph)) if file.meta_graph else []
    described = {
        name: arguments
        for name, it in (file.objects.concrete_functions if file.objects else {}).items()
        for arguments in [list(_arguments(it.canonicalized_input_signature))]
        if any(spec is not None for spec, _ in arguments)
    }
    for body in root.walk() if described else ():
        if body.function is None or body.function.name not in described:
            continue
        parameters = list(body.function.parameters)
        for spec, count in described[body.function.name]:
            taken, parameters = parameters[:count], parameters[count:]
            origins = [origin_of(body, TensorRef(name)) for name in taken]
            if spec is not None and all(it and it.site.node.role is Role.INPUT for it in origins):
                found += _composite(spec, tuple(map(str, origins)))
    found += _sparse_placeholders(file.graph)
    return list({it.parts: it for it in reversed(found)}.values())[::-1]


def _composite(spec: Proto, parts: tuple[str, ...], name: str = "") -> Iterator[Composite]:
    stated = [it.tensor_shape_value for it in spec.type_state.tuple_value.values[:1]]
    shape = _shape(stated[0]) if stated else None
    if spec.type_spec_class == spec.RAGGED_TENSOR_SPEC and len(parts) > 1:
        yield Composite(RAGGED, parts, shape, name)
    elif spec.type_spec_class == spec.SPARSE_TENSOR_SPEC and len(parts) == len(_SPARSE_PARTS):
        yield Composite(SPARSE, parts, shape, name)


def _shape(stated: Proto) -> Shape:
    return tuple(None if it.size < 0 else it.size for it in stated.dim) or None


def _stated_composites(meta_graph: Proto) -> Iterator[Composite]:
    for _, signature in sorted(meta_graph.signature_def.items()):
        for key, info in (*sorted(signature.inputs.items()), *sorted(signature.outputs.items())):
            parts = tuple(canonical(part.name) for part in info.composite_tensor.components)
            yield from _composite(info.composite_tensor.type_spec, parts, key)
            if info.HasField("coo_sparse"):
                coo = info.coo_sparse
                names = coo.indices_tensor_name, coo.values_tensor_name, coo.dense_shape_tensor_name
                yield Composite(
                    SPARSE, tuple(map(canonical, names)), _shape(info.tensor_shape), key
                )


def _sparse_placeholders(graph: Graph) -> Iterator[Composite]:
    """As tf.sparse_placeholder names them."""
    inputs = {name for name, node in graph.nodes.items() if node.role in INPUTS}
    for scope in sorted(it.removesuffix("/indices") for it in inputs if it.endswith("/indices")):
        if all(f"{scope}/{part}" in inputs for part in _SPARSE_PARTS):
            parts = tuple(f"{scope}/{part}:0" for part in _SPARSE_PARTS)
            yield Composite(SPARSE, parts, name=scope)


def _arguments(value: Proto) -> Iterator[tuple[Proto | None, int]]:
    """In the order of the parameters: the spec of each that is composite, and its tensors."""
    kind = value.WhichOneof("kind")
    items = []
    if kind in ("tensor_spec_value", "bounded_tensor_spec_value"):
        yield None, 1
    elif kind == "type_spec_value":
        yield value.type_spec_value, value.type_spec_value.num_flat_components
    elif kind in ("tuple_value", "list_value"):
        items = getattr(value, kind).values
    elif kind == "dict_value":
        items = [value.dict_value.fields[key] for key in sorted(value.dict_value.fields)]
    elif kind == "named_tuple_value":
        items = [pair.value for pair in value.named_tuple_value.values]
    for item in items:
        yield from _arguments(item)


def iterator_outputs(graph: Graph, outputs: tuple[str, ...]) -> list[str]:
    """The tensors that `outputs` take from an iterator that cannot run, which stand for inputs."""
    by_op = nodes_by_op(graph)
    reads = [node for op in _ITERATOR_READS for node in by_op.get(op, ())]
    needed = graph.ancestors(TensorRef.parse(it).node for it in outputs) if reads else set()
    used = {
        tensor
        for node in reads
        if any(why_it_cannot_run(graph.nodes[it]) for it in graph.ancestors([node.name]))
        for reader in graph.consumers[node.name]
        for tensor in reader.inputs
        if reader.name in needed and tensor.node == node.name
    }
    return list(map(str, sorted(used)))
