"""Edits the text of mimeapps.list line by line, so that comments and other entries are kept.

A line lists applications in order of preference. Putting ours first, and later taking it out,
brings back the default that the user had.
"""

from collections.abc import Iterable

_DEFAULTS = "[Default Applications]"


def with_default(text: str, entry: str, mimes: Iterable[str]) -> str:
    lines = without(text, entry).splitlines()
    if _DEFAULTS not in map(str.strip, lines):
        lines.append(_DEFAULTS)
    start = [line.strip() for line in lines].index(_DEFAULTS) + 1
    end = next((at for at in range(start, len(lines)) if _is_heading(lines[at])), len(lines))
    places = {lines[at].partition("=")[0].strip(): at for at in range(start, end)}
    added = []
    for mime in mimes:
        if mime in places:
            key, _, others = lines[places[mime]].partition("=")
            lines[places[mime]] = f"{key}={entry};{others}"
        else:
            added.append(f"{mime}={entry};")
    return _joined([*lines[:start], *added, *lines[start:]])


def without(text: str, entry: str) -> str:
    """Takes `entry` out of every group, since file managers add it to groups of their own."""
    if entry not in text:
        return text
    lines = []
    for line in text.splitlines():
        key, _, value = line.partition("=")
        listed = value.split(";")
        others = [name for name in listed if name.strip() != entry]
        if others == listed or line.startswith("#"):
            lines.append(line)
        elif any(map(str.strip, others)):
            lines.append(f"{key}={';'.join(others)}")
    return _joined(lines[:-1] if lines[-1:] == [_DEFAULTS] else lines)


def _is_heading(line: str) -> bool:
    return line.lstrip().startswith("[")


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
