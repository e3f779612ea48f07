"""What is wrong with a graph, found without running it."""

from framewalk.analysis.problems.finding import find_problems, weight_problems
from framewalk.analysis.problems.problem import Problem

__all__ = ["Problem", "find_problems", "weight_problems"]
