"""An answer to "why?", as Python programs see it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from framewalk.debug.run import Run
from framewalk.explain.answers import Link
from framewalk.explain.findings import Finding


class Explanation(list[Link]):
    """A list of links with the cause last. `str` gives the whole of it as text."""

    def __init__(self, run: Run, finding: Finding, open_window: Callable[[], None]) -> None:
        in_names = run.requests.naming.in_text
        super().__init__(replace(link, text=in_names(link.text)) for link in finding.links)
        self._run, self._finding, self._open_window = run, finding, open_window

    def __str__(self) -> str:
        return self._finding.text(self._run.requests.naming)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a run cannot be pickled

    def _repr_html_(self) -> str:
        from framewalk.session.pages import markup, sections

        return markup.fragment(sections.finding_html(self._run, self._finding))

    def open_window(self) -> None:
        """Open the window at the cause."""
        self._open_window()
