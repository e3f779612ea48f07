"""Edits that give a tensor a value: a constant's, a variable's, or any node's output."""

from framewalk.dtypes import Array
from framewalk.edit.kinds import Edit, EditValue, FixInput, KeepValue, SetConstant, SetWeight
from framewalk.edit.variables import variable_behind
from framewalk.edit.workbench import Workbench
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats.fitting import check_shape
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.tensors import TensorLiteral, encode_tensor
from framewalk.graph.traits import INPUTS, PASSING_ON, Role
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel

STEERING = PASSING_ON - {Role.IDENTITY, Role.PARAMETER}


def set_value(model: LoadedModel, name: str, value: EditValue) -> Edit:
    """The edit that suits what `name` is: a constant, a weight, an input or any other tensor."""
    site, port = model.requests.find(name, is_input=True)
    if variable := variable_behind(site):
        return SetWeight(variable.path, value)
    if site.node.role is Role.CONSTANT:
        return SetConstant(site.path, value)
    if site.node.role in INPUTS:
        return FixInput(site.path, value)
    return KeepValue(f"{site.path}:{port}", value)


def type_of_value(model: LoadedModel, name: str) -> TensorType:
    """What the value for `set_value` is like."""
    site, port = model.requests.find(name, is_input=True)
    if variable := variable_behind(site):
        return TensorType(variable.node.attrs.get("dtype"), variable.node.attrs.get("shape"))
    if isinstance(literal := site.node.attrs.get("value"), TensorLiteral):
        return TensorType(literal.dtype, literal.shape)
    return model.declared_type(f"{site.path}:{port}")


def fitted(value: EditValue, like: TensorType, site: Site, any_shape: bool = False) -> Array:
    if like.dtype in (None, "resource", "variant"):
        message = "It is not an array, or its dtype is not known. Choose a tensor read from it."
        raise UsageError(message, site.path)
    try:
        return value.array(like) if any_shape else check_shape(value.array(like), like)
    except FramewalkError as error:
        raise UsageError(error.message, site.path) from error


def set_constant(bench: Workbench, edit: SetConstant) -> None:
    site = bench.site(edit.path)
    if site.node.role is not Role.CONSTANT:
        raise UsageError(f"It is a {site.node.op}, not a constant. Choose a constant.", site.path)
    like = type_of_value(bench.model, site.path)
    tensor = encode_tensor(fitted(edit.value, like, site, any_shape=True), like.dtype)
    for changes, node in bench.each(site):
        changes.change(node).attr["value"].tensor.CopyFrom(tensor)


def set_weight(bench: Workbench, edit: SetWeight) -> None:
    site = variable_behind(bench.site(edit.path))
    if site is None or site.body.function:
        raise UsageError("It is not one of the model's saved variables. Choose one.", edit.path)
    bench.weights[site.path] = fitted(edit.value, type_of_value(bench.model, site.path), site)


def keep_value(bench: Workbench, edit: KeepValue) -> None:
    path, port = TensorRef.parse(edit.tensor)
    site = bench.site(path)
    if site.node.role in STEERING:
        message = f"A {site.node.op} cannot be replaced. Give the value to the node before it."
        raise UsageError(message, path)
    like = type_of_value(bench.model, f"{path}:{port}")
    value = fitted(edit.value, like, site, any_shape=True)
    if like.shape != () and not value.ndim and like.shape is not None:
        message = f"It is {like}, which one number cannot fill. Give the whole array."
        raise UsageError(message, path)
    for changes, node in bench.each(site):
        changes.replace_by_constant(TensorRef(node.name, port), value, like.dtype or "")
