"""For TensorFlow only: nodes that need another device than one local CPU."""

import re
from collections import defaultdict

from framewalk.analysis.caveats import runs_in_xla
from framewalk.analysis.hazards.deployment import Deployment
from framewalk.graph.calls import Body, Site
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node
from framewalk.graph.origins import origin_of
from framewalk.graph.traits import Role

_LOCAL_CPU = re.compile(
    r"(/?(job:(localhost|\*)|(replica|task):[0*]|(device:)?cpu(:[0*])?))*/?", re.IGNORECASE
)
_GPU_ONLY = frozenset(
    {
        *("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", "CudnnRNNParamsSize"),
        *("CudnnRNNBackprop", "CudnnRNNBackpropV2", "CudnnRNNBackpropV3"),
        *("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2"),
        *("CudnnRNNParamsToCanonical", "CudnnRNNParamsToCanonicalV2"),
        *("NcclAllReduce", "NcclBroadcast", "NcclReduce"),
    }
)
_CHANNELS_LAST_ON_CPU = frozenset(
    {"Conv2D", "Conv3D", "Conv2DBackpropInput", "DepthwiseConv2dNative", "MaxPool", "AvgPool"}
)


def device_pins(deployment: Deployment) -> dict[str, list[Site]]:
    """The nodes on each device that a plain machine lacks. A session places even unused ones."""
    found: dict[str, list[Site]] = defaultdict(list)
    for body in deployment.root.walk():
        for device, nodes in nodes_by_device(body.graph).items():
            if not is_local_cpu(device) and not _is_chosen_by_device(body):
                found[device] += [Site(body, node) for node in nodes]
    return dict(found)


def gpu_only_ops(deployment: Deployment) -> list[Site]:
    """Those with no CPU kernel, or with none for their channels-first layout."""
    channels_first = [
        site
        for site in deployment.sites(_CHANNELS_LAST_ON_CPU)
        if is_channels_first(site.node) and not any(map(runs_in_xla, site.body.outwards()))
    ]
    compiled = [it for it in deployment.sites({"XlaCallModule"}) if _leaves_out_cpu(it.node)]
    sites = (*deployment.sites(_GPU_ONLY), *channels_first, *compiled)
    return [site for site in sites if not _is_chosen_by_device(site.body)]


def _leaves_out_cpu(module: Node) -> bool:
    platforms = module.attrs.get("platforms") or ()
    is_checked = "platform" not in (module.attrs.get("disabled_checks") or ())
    return bool(platforms) and is_checked and "CPU" not in platforms


def is_local_cpu(device: str) -> bool:
    return _LOCAL_CPU.fullmatch(device) is not None


def is_channels_first(node: Node) -> bool:
    return node.attrs.get("data_format") in ("NCHW", "NCDHW")


@per_graph
def nodes_by_device(graph: Graph) -> dict[str, list[Node]]:
    found = defaultdict(list)
    for node in graph.nodes.values():
        if device := node.device:
            found[device].append(node)
    return dict(found)


def _is_chosen_by_device(body: Body) -> bool:
    """Whether it is in one of several versions of a layer, of which the machine picks its own."""
    calls = (it.caller for it in body.outwards() if it.caller)
    cases = (it for it in calls if it.node.role is Role.CASE and it.node.inputs)
    indices = (origin_of(it.body, it.node.inputs[0]) for it in cases)
    return any(it and it.site.node.op == "DeviceIndex" for it in indices)
