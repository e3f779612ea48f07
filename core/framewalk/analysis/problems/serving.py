"""For TensorFlow only: the words for each hazard, once however many signatures share it."""

from collections.abc import Iterable, Iterator

from framewalk.analysis import hazards
from framewalk.analysis.hazards import Deployment, RandomDraw
from framewalk.analysis.hazards.placement import is_channels_first
from framewalk.analysis.problems.problem import Kind, Problem
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.wording import counted, listed, short_path

# Those that lie in a signature's own copy of the network.
SERVING_KINDS = ("training-mode", "random-output", "device-pin", "gpu-only-op", "fixed-batch")
_MAX_HOLDERS = 24
_FOR_INFERENCE = "export a model that is called with training=False"


def serving_problems(deployment: Deployment) -> Iterator[Problem]:
    for find in (_variables, _tables, _norms, _draws, _pins, _gpu_ops, _batches):
        yield from find(deployment)


def _distinct(deployment: Deployment, sites: Iterable[Site]) -> list[Site]:
    """One of the copies that have the same name, and the default signature's if it has one."""
    signatures = list(deployment.file.signatures.values())[:1]
    ends = (it for one in signatures for it in (*one.inputs.values(), *one.outputs.values()))
    own = {TensorRef.parse(tensor).node for tensor in ends}
    found: dict[str, Site] = {}
    for site in sorted(sites, key=lambda it: it.top_level.node.name not in own):
        found.setdefault(short_path(site.path), site)
    return list(found.values())


def _warning(deployment: Deployment, kind: Kind, sites: Iterable[Site], message: str) -> Problem:
    first, *others = (site.path for site in _distinct(deployment, sites))
    more = f" The same goes for {listed(others, 2)}." if others else ""
    return Problem("warning", first, message + more, kind)


def _outputs_after(deployment: Deployment, sites: Iterable[Site]) -> str:
    signatures = reversed([*deployment.file.signatures.values()])
    keys = {canonical(it): key for each in signatures for key, it in each.outputs.items()}
    outputs = map(str, deployment.flow.outputs_after(sites))
    return listed(list(dict.fromkeys(keys.get(it, it) for it in outputs)))


def _variables(deployment: Deployment) -> Iterator[Problem]:
    file = deployment.file
    if not (variables := hazards.unrestored_variables(deployment)):
        return
    if file.is_restored_by_object:
        cause = "The file has no restore op"
        cure = "Save the model without experimental_skip_saver."
    elif file.objects:
        cause = "The restore op skips this variable"
        cure = (
            "That happens when tf.saved_model.save is given a Keras 3 model, and loading in Python "
            "hides it. Export with model.export(), or track the model in a "
            "keras.export.ExportArchive."
        )
    else:
        cause = "The restore op skips this variable"
        cure = "Give it to the Saver, or initialise it in the SavedModel's main_op."
    message = (
        f"{cause}, so TensorFlow Serving and the C++ and Java loaders fail when a signature "
        f"reads it. {cure}"
    )
    yield _warning(deployment, "unrestored-variable", variables, message)


def _tables(deployment: Deployment) -> Iterator[Problem]:
    graph = deployment.root.graph
    for table, lookups, initialisers in hazards.empty_tables(deployment):
        effect = f'so {_distinct(deployment, lookups)[0].path} fails with "Table not initialized"'
        if initialisers:
            top = initialisers[0].top_level.node
            groups = [it for it in graph.consumers[top.name] if it.op == "NoOp"]
            message = (
                f"Loading the model does not run this table's initialiser, {effect}. "
                f"Run {(groups or [top])[0].name} before the first lookup, or make it a "
                "SavedModel's main_op."
            )
        else:
            message = (
                f"Nothing in the file fills this table, {effect}. Freezing drops an initialiser "
                "unless it is among the outputs: keep init_all_tables when you freeze, and run it "
                "before the first lookup."
            )
        yield Problem("warning", table.path, message, "uninitialised-table")


def _norms(deployment: Deployment) -> Iterator[Problem]:
    groups: dict[tuple[bool, bool], list[Site]] = {}
    for site, unfused, moving in hazards.training_norms(deployment):
        groups.setdefault((unfused is None, moving is not None), []).append(site)
    for (is_fused, has_moving), sites in groups.items():
        cause = "has is_training=True" if is_fused else "is in training mode"
        cure = (
            f"Its moving mean and variance are in the file: use those, or {_FOR_INFERENCE}."
            if has_moving
            else f"The file holds no moving mean and variance for it, so {_FOR_INFERENCE}."
        )
        message = (
            f"This batch norm {cause}: it takes its mean and variance from the batch, so "
            f"{_outputs_after(deployment, sites)} for one sample depends on the others. {cure}"
        )
        yield _warning(deployment, "training-mode", sites, message)


def _draws(deployment: Deployment) -> Iterator[Problem]:
    groups: dict[str, list[RandomDraw]] = {}
    for draw in hazards.random_draws(deployment):
        rate = f"{draw.dropout.rate:.3g}" if draw.dropout else ""
        groups.setdefault(f"{draw.site.node.op} {rate}", []).append(draw)
    for draws in groups.values():
        sites, (site, dropout) = [draw.site for draw in draws], draws[0]
        outputs = _outputs_after(deployment, sites)
        if dropout:
            message = (
                f"Dropout is on, at a rate of {dropout.rate:.3g}: this {site.node.op} picks the "
                f"values to drop on the way to {outputs}. Turn it off if an input controls it, "
                f"or {_FOR_INFERENCE}."
            )
        else:
            message = (
                f"The numbers that this {site.node.op} draws reach {outputs}, so one input gives "
                f"another answer at each run. Unless it is meant to sample, {_FOR_INFERENCE}."
            )
        yield _warning(deployment, "random-output", sites, message)


def _pins(deployment: Deployment) -> Iterator[Problem]:
    if pins := hazards.device_pins(deployment):
        sites = _distinct(deployment, (site for each in pins.values() for site in each))
        subject = f"This and {counted(len(sites) - 1, 'other node')} are" if sites[1:] else "It is"
        message = (
            f"{subject} pinned to {listed(list(pins))}. A session on a machine without that fails "
            'with "Cannot assign a device". Export with clear_devices=True or outside tf.device, '
            "or load with allow_soft_placement=True."
        )
        yield Problem("warning", sites[0].path, message, "device-pin")


def _gpu_ops(deployment: Deployment) -> Iterator[Problem]:
    groups: dict[str, list[Site]] = {}
    for site in hazards.gpu_only_ops(deployment):
        op = site.node.op
        if is_channels_first(site.node):
            message = (
                "It takes its channels first, which TensorFlow runs on a GPU, but on a CPU only "
                'with oneDNN. Build the model with data_format="channels_last".'
            )
        elif op == "XlaCallModule":
            message = (
                f"This module was compiled for {listed(site.node.attrs['platforms'])}, and "
                'TensorFlow refuses it on a CPU. Export it with "cpu" among its platforms.'
            )
        elif op.startswith("Cudnn"):
            message = (
                f"{op} needs a GPU: TensorFlow has no CPU kernel for it. Build the LSTM or GRU "
                "with use_cudnn=False, or export it with CUDA_VISIBLE_DEVICES=-1."
            )
        else:
            message = f"{op} needs a GPU. Export the model outside its distribution strategy."
        groups.setdefault(message, []).append(site)
    for message, sites in groups.items():
        yield _warning(deployment, "gpu-only-op", sites, message)


def _batches(deployment: Deployment) -> Iterator[Problem]:
    signatures = deployment.file.signatures.values()
    keys = {canonical(it): key for each in signatures for key, it in each.inputs.items()}
    for size, holders in hazards.fixed_batches(deployment):
        sites = _distinct(deployment, (holder.site for holder in holders))
        names = list(dict.fromkeys(keys.get(f"{it.path}:0", it.path) for it in sites))
        if names:
            message = (
                f"The batch size is fixed at {size:,}, in {listed(names, _MAX_HOLDERS)}, so no "
                "other number of samples fits. Export with None as the first size, and with -1 "
                "for it in each reshape."
            )
            yield Problem("warning", sites[0].path, message, "fixed-batch")
