"""What differs between two models, or between two runs."""

from framewalk.compare.conversions import ConversionComparison, Match
from framewalk.compare.counterparts import Counterpart, Which
from framewalk.compare.dumps import Dump
from framewalk.compare.gaps import error_text, parse_tolerance
from framewalk.compare.matching.layers import LayerError
from framewalk.compare.models import compare_values
from framewalk.compare.pairing import is_only_in
from framewalk.compare.runs import TOLERANCE, Divergence, RunComparison
from framewalk.compare.side_by_side import SideBySide, ValuePair
from framewalk.compare.structure import Change, StructureComparison, compare_structure

__all__ = [
    "TOLERANCE",
    "Change",
    "ConversionComparison",
    "Counterpart",
    "Divergence",
    "Dump",
    "LayerError",
    "Match",
    "RunComparison",
    "SideBySide",
    "StructureComparison",
    "ValuePair",
    "Which",
    "compare_structure",
    "compare_values",
    "error_text",
    "is_only_in",
    "parse_tolerance",
]
