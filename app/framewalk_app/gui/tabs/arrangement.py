"""Which panels share a place, and which are open: the part of a layout that Qt does not save."""

import json
from dataclasses import asdict, dataclass, field

from framewalk_app.gui.panels.catalogue import FIRST_PANELS, PANELS, Area


@dataclass
class GroupPlan:
    """One group of panels, by their ids."""

    name: str  # by which Qt's saved state knows its dock
    members: list[str]
    opened: list[str] = field(default_factory=list)
    current: str = ""
    is_folded: bool = False
    has_had_room: bool = False


def default_plans() -> list[GroupPlan]:
    members = {area: [it.id for it in PANELS if it.area is area] for area in Area}
    return [
        GroupPlan(area.name, ids, [id for id in ids if id in FIRST_PANELS])
        for area, ids in members.items()
        if area is not Area.STRIP
    ]


def plans_text(plans: list[GroupPlan]) -> str:
    return json.dumps([asdict(plan) for plan in plans])


def read_plans(text: str) -> list[GroupPlan]:
    """With each of today's panels exactly once. Empty if the text is no layout."""
    defaults = default_plans()
    unplaced = {id for default in defaults for id in default.members}
    try:
        plans = [GroupPlan(**fields) for fields in json.loads(text)]
        for plan in plans:
            plan.name, plan.opened = str(plan.name), list(plan.opened)
            plan.members = [id for id in dict.fromkeys(plan.members) if id in unplaced]
            unplaced -= set(plan.members)
    except (ValueError, TypeError):
        return []
    plans = [plan for plan in plans if plan.members]
    for default in defaults if plans else ():
        # A panel that is newer than the layout joins most of its usual neighbours.
        home = max(plans, key=lambda plan: len({*plan.members} & {*default.members}))
        home.members += [id for id in default.members if id in unplaced]
    return plans
