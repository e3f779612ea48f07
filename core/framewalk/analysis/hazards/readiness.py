"""For TensorFlow only: variables and tables that a prediction needs, and loading leaves empty."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from framewalk.analysis.hazards.deployment import Deployment, nodes_by_op, sites_with
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, Site
from framewalk.graph.origins import origin_of
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Role, Trait

_VARIABLES = TENSORFLOW.ops_with(Role.VARIABLE)
_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "RngReadAndSkip")
_UPDATES = ("AssignAddVariableOp", "AssignSubVariableOp")
_LOOKUPS = ("LookupTableFind", "LookupTableFindV2")
_FILLS = (
    *("InitializeTable", "InitializeTableV2", "InitializeTableFromDataset"),
    *("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"),
    *("LookupTableImport", "LookupTableImportV2"),
)
_MAX_SPARE_INITIALISERS = 8  # each costs a walk of the graph
_Key = tuple[object, ...]


class EmptyTable(NamedTuple):
    """A table that is looked up, though neither loading nor the same run fills it."""

    table: Site
    lookups: list[Site]
    initialisers: list[Site]  # that the file holds; none if they were dropped


class Initialiser(NamedTuple):
    """A top-level node that readies some variables or tables."""

    node: str
    variables: int
    tables: int
    runs_at_loading: bool  # or else a program must run it by name


def initialisers(file: ModelFile, root: Body) -> list[Initialiser]:
    graph = root.graph
    run = [target for each in file.initialisers for target in each.targets]
    spare = [
        node.name
        for node in nodes_by_op(graph).get("NoOp", ())
        if re.search(r"(^|[/_])init", node.name) and node.name not in run
        if not graph.consumers[node.name]
    ]
    kinds = sites_with(root, TENSORFLOW.traits[Trait.ASSIGNS]), sites_with(root, _FILLS)
    found = []
    for name in (*run, *spare[:_MAX_SPARE_INITIALISERS]):
        reached = graph.ancestors([name])
        variables, tables = (len(_by_resource(_among(sites, reached))) for sites in kinds)
        if variables or tables:
            found.append(Initialiser(name, variables, tables, name in run))
    return found


def unrestored_variables(deployment: Deployment) -> list[Site]:
    """Those of a SavedModel that a signature reads, and neither its restore nor init op assigns."""
    file, graph = deployment.file, deployment.root.graph
    if not file.signatures or not (file.initialisers or file.is_restored_by_object):
        return []
    assigns = _by_resource(deployment.sites(TENSORFLOW.traits[Trait.ASSIGNS]))
    unassigned = [
        site
        for site in deployment.sites(_VARIABLES)
        if site.body is deployment.root and site.node.name in deployment.needed
        if not any(_is_assigned_first(deployment, it) for it in assigns.get(_key(site), ()))
    ]
    if not unassigned:
        return []
    reads = _by_resource(deployment.needed_among(deployment.sites(_READS + _UPDATES)))
    return [
        site
        for site in unassigned
        if _key(site) in reads or graph.output_dtypes(site.node) != ("resource",)
    ]


def empty_tables(deployment: Deployment) -> list[EmptyTable]:
    lookups = deployment.sites(_LOOKUPS)
    if not lookups:
        return []
    fills = _by_resource(deployment.sites(_FILLS))
    running = deployment.needed | deployment.run_at_loading
    found = []
    for key, readers in _by_resource(deployment.needed_among(lookups)).items():
        table, fillers = _resource_of(readers[0]), fills.get(key, [])
        is_fixed = table is not None and table.node.op in ("HashTable", "HashTableV2")
        if table and is_fixed and not _among(fillers, running):
            found.append(EmptyTable(table, readers, fillers))
    return found


def _is_assigned_first(deployment: Deployment, assign: Site) -> bool:
    """By loading, or by the signature itself before anything reads the variable."""
    top = assign.top_level.node.name
    if top in deployment.run_at_loading:
        return True
    if top not in deployment.needed:
        return False
    graph, node = assign.body.graph, assign.node
    earlier = graph.ancestors([node.name]) - {node.name}
    return not any(user.name in earlier for user in graph.consumers[node.inputs[0].node])


def _among(sites: Iterable[Site], top_level: Collection[str]) -> list[Site]:
    return [site for site in sites if site.top_level.node.name in top_level]


def _resource_of(user: Site) -> Site | None:
    origin = origin_of(user.body, user.node.inputs[0]) if user.node.inputs else None
    return origin.site if origin else None


def _by_resource(users: Iterable[Site]) -> dict[_Key, list[Site]]:
    found = defaultdict(list)
    for user in users:
        if resource := _resource_of(user):
            found[_key(resource)].append(user)
    return found


def _key(resource: Site) -> _Key:
    """Nodes that share a name declare one variable or table."""
    attrs = resource.node.attrs
    own = resource.node.name if attrs.get("use_node_name_sharing") else resource.path
    return attrs.get("container", ""), attrs.get("shared_name") or own
