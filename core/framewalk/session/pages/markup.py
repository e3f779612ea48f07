"""Builds HTML in which any string that was not made here stays text."""

import base64
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape

from framewalk_resources import FOLDER

_MAX_ROWS = 200
# MathJax would typeset whatever stands between two dollar signs in a notebook.
_CELL = "div.framewalk.tex2jax_ignore.mathjax_ignore"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Html(str):
    """Markup, which is not escaped again."""


def _escaped(text: str) -> str:
    """What cannot be seen is spelt out, so that it can neither hide nor turn the text round."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c in "\r\n\t\xa0" else ascii(c)[1:-1] for c in text)
    return escape(text)


def joined(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else _escaped(part) for part in parts))


def tag(name: str, /, *parts: str, **attributes: str | float) -> Html:
    """`name` may go on with classes, as in "p.muted". An attribute's underscores become hyphens."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(filter(None, classes))
    written = "".join(
        f' {key.replace("_", "-")}="{_escaped(it) if isinstance(it, str) else round(it, 1)}"'
        for key, it in attributes.items()
        if it != ""
    )
    end = "" if name in ("img", "meta") else f"</{name}>"
    return Html(f"<{name}{written}>{joined(parts)}{end}")


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Html:
    """Nothing if there are no rows. A long one is cut short, and says so."""
    if not rows:
        return Html()
    lines = [tag("tr", *(tag("th", it) for it in headings))] if headings else []
    lines += [tag("tr", *(tag("td", it) for it in row)) for row in rows[:_MAX_ROWS]]
    more = len(rows) - _MAX_ROWS
    return tag("div.scrolls", tag("table", *lines), muted(f"And {more:,} more." * (more > 0)))


def muted(text: str) -> Html:
    return tag("p.muted", text) if text else Html()


def cautions(texts: Iterable[str]) -> Html:
    return joined(tag("p.caution", text) for text in texts)


def folded(summary: str, *parts: str, is_open: bool = False) -> Html:
    return tag("details", tag("summary", summary), *parts, open="open" * is_open)


def picture(png: bytes, text: str, **attributes: str | float) -> Html:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return tag("img", src=source, alt=text, **attributes)


@cache
def _style() -> Html:
    return tag("style", Html((FOLDER / "page.css").read_text("utf-8")))


def fragment(*parts: str) -> str:
    """For a notebook's cell."""
    return f"{_style()}{tag(_CELL, *parts)}"


def whole_page(title: str, *parts: str) -> str:
    """It has no script, and tells the browser to fetch nothing."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="color-scheme", content="light dark"),
        tag("title", title),
        _style(),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body.framewalk', *parts), lang='en')}\n"
