"""The form in which a tensor is drawn, and what the user has chosen about that."""

from enum import StrEnum

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.slicing import AxisRole, Slicing

_PLANE = (AxisRole.ROWS, AxisRole.COLUMNS)
_CUBE = (*_PLANE, AxisRole.CHANNELS)
_LEAST_PICTURE_SIDE = 8
_LEAST_TILE_SIDE = 4
_WIDEST_KERNEL = 7
_MOST_READABLE_ROWS = 64
_MOST_READABLE_CELLS = 256
_SIGNAL_ASPECT = 200  # this much longer than wide, it is a few signals and not a matrix


class Form(StrEnum):
    """A way to draw a tensor."""

    TABLE = "Table"
    HEAT_MAP = "Heat map"
    IMAGE = "Image"
    CHANNEL_GRID = "Channel grid"
    LINE = "Line"
    HISTOGRAM = "Histogram"

    @property
    def roles(self) -> tuple[str, ...]:
        if self is Form.LINE:
            return ("along",)
        return _CUBE if self in (Form.IMAGE, Form.CHANNEL_GRID) else _PLANE

    @classmethod
    def suiting(cls, value: Array) -> "Form":
        """By its shape and dtype alone, so that it holds from step to step."""
        if value.dtype.hasobject:
            return cls.TABLE
        if picture := _picture_form(value):
            return picture
        short, long = sorted(_sizes(value.shape, _PLANE))
        if long > _MOST_READABLE_ROWS and (short == 1 or long >= short * _SIGNAL_ASPECT):
            is_ids = value.dtype.kind in "iub" and value.dtype != np.int16  # which is sound
            return cls.TABLE if is_ids else cls.LINE
        return cls.HEAT_MAP if short * long > _MOST_READABLE_CELLS else cls.TABLE


def _sizes(shape: tuple[int, ...], roles: tuple[str, ...]) -> list[int]:
    return [1 if axis is None else shape[axis] for axis in Slicing.suggested(shape, roles).axes]


def _picture_form(value: Array) -> Form | None:
    shape, is_bytes = value.shape, value.dtype == np.uint8
    if value.ndim not in (3, 4):
        return None
    rows, columns, channels = _sizes(shape, _CUBE)
    if value.ndim == 4 and shape[0] == shape[1] <= _WIDEST_KERNEL:
        return None  # a convolution's weights
    is_colour = channels in (1, 3) or (channels == 4 and is_bytes)
    # With three axes, it is more often a batch of sequences.
    is_picture = is_colour and (value.ndim == 4 or shape[-1] == 3 or is_bytes)
    if is_picture and min(rows, columns) >= _LEAST_PICTURE_SIDE:
        return Form.IMAGE
    is_map = value.ndim == 4 and channels > 1 and min(rows, columns) >= _LEAST_TILE_SIDE
    return Form.CHANNEL_GRID if is_map else None


class ViewChoices:
    """How one view draws and cuts its tensor. What the user chooses carries on to the next."""

    def __init__(self, usual: Form | None = None) -> None:
        """With `usual`, each tensor opens in that form, whatever would suit it."""
        self._usual = usual
        self.form = self._suited = usual or Form.TABLE
        self.slicing = Slicing.suggested((), ())
        self._name = ""
        self._forms: dict[Form, Form] = {}  # the user's choice, in place of each that suits
        self._samples: dict[int, int] = {}  # the chosen index, for each size of batch

    def turn_to(self, name: str, value: Array) -> None:
        self._suited = (self._usual or Form.suiting(value)) if value.size > 1 else Form.TABLE
        self.form = self._forms.get(self._suited, self._suited) if value.size > 1 else Form.TABLE
        self.slicing = self.slicing.adapted(value.shape, self.form.roles)
        if name != self._name and value.ndim > 1:
            self.slicing = self.slicing.with_index(0, self._samples.get(value.shape[0], 0))
        self._name = name

    def choose_form(self, form: Form) -> None:
        """For this tensor, and for those of its kind that follow."""
        self._forms[self._suited] = form
        self.glance(form)

    def glance(self, form: Form) -> None:
        """Until the next tensor."""
        self.form, self.slicing = form, self.slicing.adapted(self.slicing.shape, form.roles)

    def choose_slicing(self, slicing: Slicing) -> None:
        if len(slicing.shape) > 1 and slicing.indices[0] != self.slicing.indices[0]:
            self._samples[slicing.shape[0]] = slicing.indices[0]
        self.slicing = slicing
