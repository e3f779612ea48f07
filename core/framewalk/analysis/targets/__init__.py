"""What a converter or a server will refuse, found without running it."""

from framewalk.analysis.targets.checking import TARGETS, TargetReport, check_target, has_targets

__all__ = ["TARGETS", "TargetReport", "check_target", "has_targets"]
