"""Changes to a model, as data: making them, suggesting them, and saving the result."""

from framewalk.edit.applying import EditedModel, edited
from framewalk.edit.cures import CURABLE, Cure, cure_for, repaired
from framewalk.edit.describing import describe
from framewalk.edit.kinds import (
    Bypass,
    DropPins,
    DropUpdate,
    Edit,
    EditValue,
    FixInput,
    InitialiseFirst,
    KeepValue,
    MakeInput,
    RenameOutput,
    RestoreVariables,
    SetAttribute,
    SetConstant,
    SetInputShape,
    SetWeight,
    UseMovingStatistics,
    edit_as_json,
    edit_from_json,
    touched,
)
from framewalk.edit.report import SaveReport, save_report
from framewalk.edit.saving import check_save, is_graph_name, save_model
from framewalk.edit.values import set_value, type_of_value

__all__ = [
    "CURABLE",
    "Bypass",
    "Cure",
    "DropPins",
    "DropUpdate",
    "Edit",
    "EditValue",
    "EditedModel",
    "FixInput",
    "InitialiseFirst",
    "KeepValue",
    "MakeInput",
    "RenameOutput",
    "RestoreVariables",
    "SaveReport",
    "SetAttribute",
    "SetConstant",
    "SetInputShape",
    "SetWeight",
    "UseMovingStatistics",
    "check_save",
    "cure_for",
    "describe",
    "edit_as_json",
    "edit_from_json",
    "edited",
    "is_graph_name",
    "repaired",
    "save_model",
    "save_report",
    "set_value",
    "touched",
    "type_of_value",
]
