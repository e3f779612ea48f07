"""Writes docs/op-list.md from the table of ops."""

import textwrap
from pathlib import Path

from framewalk.files import atomic_write
from framewalk.ops.registry import all_ops, runnable_ops

PAGE = Path(__file__).parents[1] / "docs" / "op-list.md"


def paragraph(names: list[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 100)


def page() -> str:
    families = runnable_ops()
    typed = sorted(name for name, op in all_ops().items() if not op.runs)
    parts = [
        "# Op list",
        f"{sum(map(len, families.values()))} ops run. [Ops](ops.md) says how they differ from "
        "TensorFlow's.\n`packaging/generate_op_list.py` writes this page; `framewalk ops` prints "
        "the same list.",
    ]
    for family, names in families.items():
        parts += [f"## {family.value} ({len(names)})", paragraph(names)]
    parts += ["## Typed, but not run", paragraph(typed)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    with atomic_write(PAGE) as file:
        file.write(page().encode())
