"""An edit in words: what it changes, and how far it reaches."""

from contextlib import suppress

from framewalk.edit import kinds
from framewalk.edit.copies import Copies
from framewalk.edit.kinds import Edit, EditValue, touched
from framewalk.edit.signatures import same_inputs
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Site
from framewalk.graph.naming import is_wrapper
from framewalk.graph.traits import LITERALS
from framewalk.graph.types import format_shape
from framewalk.loaded_model import LoadedModel
from framewalk.presentation.text import with_type
from framewalk.wording import counted, listed

_LONGEST_LITERAL = 60


def describe(edit: Edit, model: LoadedModel) -> str:
    """`model` is the one that the edit is made to. With a later one, it may say less."""
    site, reach = model.site(touched(edit)[0]), []
    with suppress(FramewalkError):
        reach = _reach(edit, site, model) if site else []
    return " ".join([_action(edit, model), *reach])


def _action(edit: Edit, model: LoadedModel) -> str:
    name = _name(model, touched(edit)[0])
    match edit:
        case kinds.SetConstant():
            return f"Set {name} to {_text(edit.value)}."
        case kinds.SetWeight():
            return f"Set the weight {name} to {_text(edit.value)}."
        case kinds.SetAttribute(text=None):
            return f"Remove the attribute {edit.name} from {name}."
        case kinds.SetAttribute():
            return f"Set {edit.name} of {name} to {edit.text}."
        case kinds.Bypass(source=""):
            return f"Bypass {name}."
        case kinds.Bypass():
            return f"Bypass {name}, and pass on {_name(model, edit.source)}."
        case kinds.SetInputShape():
            return f"Give {name} the shape {format_shape(edit.shape)}, with the sizes after it."
        case kinds.FixInput():
            return f"Make {name} the constant {_text(edit.value)}, and drop the dead branches."
        case kinds.KeepValue():
            return f"Keep {_text(edit.value)} in place of {_name(model, edit.tensor)}."
        case kinds.RenameOutput():
            return f"Rename the output {_name(model, edit.tensor)} to {edit.name}."
        case kinds.MakeInput():
            return f"Make {_name(model, edit.tensor)} an input."
        case kinds.RestoreVariables():
            return f"Restore {name}, and every other variable that the restore op skips."
        case kinds.DropPins():
            return f"Drop the device pins of {name} and every other node."
        case kinds.DropUpdate():
            return f"Make {name} work on the frozen value, which it no longer updates."
        case kinds.InitialiseFirst():
            return f"Fill the table {name} before each look-up."
        case kinds.UseMovingStatistics():
            return f"Make {name}, and each batch norm like it, use its moving mean and variance."


def _name(model: LoadedModel, path: str) -> str:
    names = (it.name(path) for it in (model.naming, *model.requests.namings))
    return next((it for it in names if it != path), path).removesuffix(":0")


def _text(value: EditValue) -> str:
    if value.data:
        return with_type(value.stored)
    return value.text[:_LONGEST_LITERAL] + "…" * (len(value.text) > _LONGEST_LITERAL)


def _reach(edit: Edit, site: Site, model: LoadedModel) -> list[str]:
    if isinstance(edit, kinds.SetInputShape | kinds.FixInput):
        said = _signatures(model, same_inputs(model, site))
        if isinstance(edit, kinds.FixInput) and model.file.objects:
            said.append("Under tf.saved_model.load the signature still takes it, and ignores it.")
        return said
    if isinstance(edit, kinds.RenameOutput | kinds.DropPins | kinds.RestoreVariables):
        return []
    if site.body.function:
        return _calls(site, model)
    if model.file.objects and site.node.role not in LITERALS:
        return ["A server runs this node, but tf.saved_model.load does not."]
    return []


def _calls(site: Site, model: LoadedModel) -> list[str]:
    copies = Copies(model.file)
    graphs = {body.graph for body in copies.of_body(site.body)}
    bodies = [body for body in model.root.walk() if body.graph in graphs]
    calls = [body.caller for body in bodies if body.caller]
    names = list(dict.fromkeys(_name(model, it.path) for it in calls if not is_wrapper(it.node)))
    said = [f"It affects each call of its function: {listed(names)}."] if names else []
    said += _signatures(model, calls)
    if uncalled := graphs - {body.graph for body in bodies}:
        said.append(f"It is also made in {counted(len(uncalled), 'trace')} that only Python calls.")
    if others := copies.look_alikes(site):
        said.append(f"It does not reach {listed(others)}, traced differently with a like node.")
    return said


def _signatures(model: LoadedModel, sites: list[Site]) -> list[str]:
    namings = model.requests.namings
    keys = [it.key for it in namings if any(map(it.holds, sites))]
    if len(namings) == 1 or not keys:
        return []
    missed = [it.key for it in namings if it.key not in keys]
    but = f", but not {listed(missed)}" if missed else ""
    return [f"It reaches the signature{'s' * (len(keys) > 1)} {listed(keys)}{but}."]
