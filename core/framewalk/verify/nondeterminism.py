"""The nodes for which more than one result is right."""

from framewalk.graph.nodes import Node

# With a seed, these give TensorFlow's own numbers.
_SEEDABLE = frozenset(
    {
        "RandomUniform",
        "RandomStandardNormal",
        "TruncatedNormal",
        "RandomUniformInt",
        "RandomShuffle",
        "RandomGamma",
        "RandomPoisson",
        "RandomPoissonV2",
    }
)
# TensorFlow leaves open the order of a table's keys, and the sign of each vector in a basis.
_ALWAYS_OPEN = frozenset({"Timestamp", "LookupTableExport", "LookupTableExportV2", "Qr", "Eig"})
_BY_THREADS = frozenset({"StatelessMultinomial"})  # each thread starts at its own place
_OPEN_WHEN = {
    "Empty": ("init", False),
    "TopK": ("sorted", False),
    "TopKV2": ("sorted", False),
    "Svd": ("compute_uv", True),
    "SelfAdjointEigV2": ("compute_v", True),
}


def is_nondeterministic(node: Node) -> bool:
    if "seed2" in node.attrs:
        return node.op not in _SEEDABLE or not (node.attrs.get("seed") or node.attrs["seed2"])
    if node.op in ("ExtractGlimpse", "ExtractGlimpseV2"):
        return node.attrs["noise"] != "zero"
    if node.op in _OPEN_WHEN:
        attribute, value = _OPEN_WHEN[node.op]
        return node.attrs.get(attribute) == value
    return node.op in _ALWAYS_OPEN or node.op in _BY_THREADS
