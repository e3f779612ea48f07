"""What every view of a run's outputs gives: a headline, a table, its assumptions and a picture."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framewalk.errors import UsageError
from framewalk.files import atomic_write
from framewalk.formats.audio import Sound, save_sound
from framewalk.presentation.results.choices import RESULT_OPTIONS

if TYPE_CHECKING:
    from PIL.Image import Image

Room = tuple[int, int] | None  # a width and a height to fit, or None for a picture's own size


@dataclass(frozen=True, repr=False)
class ResultReading:
    """One way to read a run's outputs. Its text may come from a file, so escape it in markup."""

    view: str
    headline: str  # such as the top class, or "2 boxes"
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()  # whatever was assumed or left out
    settings: Mapping[str, Any] = field(
        default_factory=dict
    )  # the choices that bear on it, as used
    has_labels: bool = False
    draw: Callable[[Room], "Image"] | None = None
    colours: Sequence[str] = ()  # in which each row is drawn
    elements: Sequence[tuple[int, ...]] = ()  # of the output, if each row is the score in one
    sound: Sound | None = None
    items: int = 1  # in the batch
    output: str = ""
    outputs: Sequence[str] = ()  # all that this view could read
    is_suggested: bool = False

    @property
    def title(self) -> str:
        """Such as "Classes of scores (suggested)"."""
        item = f", item {self.settings.get('item', 0):,} of 0 to {self.items - 1:,}" * (
            self.items > 1
        )
        subject = f" of {self.output}" * bool(self.output)
        doubt = " (suggested)" * self.is_suggested
        return f"{RESULT_OPTIONS['view'][self.view]}{subject}{item}{doubt}"

    def __repr__(self) -> str:
        return f"<{self.title}: {self.headline}>"

    def __str__(self) -> str:
        table = [self.columns, *self.rows] if self.rows else []
        widths = [min(max(map(len, column)), 40) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n  ".join([f"{self.title}: {self.headline}", *lines, *self.notes])

    def png(self, room: Room = None) -> bytes | None:
        """Its picture, fitted to a width and a height if those are given. None if it has none."""
        if self.draw is None:
            return None
        self.draw(room).save(data := io.BytesIO(), "PNG", compress_level=1)
        return data.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Its picture as a .png file, or its sound as a .wav file."""
        place = Path(path)
        suffix = place.suffix.lower()
        if suffix == ".wav" and self.sound is not None:
            save_sound(place, self.sound)
        elif suffix == ".png" and (data := self.png()):
            with atomic_write(place) as file:
                file.write(data)
        elif self.draw is None:
            raise UsageError("This view has no picture and no sound to save. Choose another.")
        else:
            ending = ".wav or .png" if self.sound else ".png"
            raise UsageError(f"It cannot be saved as {place.name}. End the name with {ending}.")


def item_of(count: int, chosen: int) -> int:
    """A choice that was made for a larger batch means the last item."""
    return min(chosen, count - 1)
