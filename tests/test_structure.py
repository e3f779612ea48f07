"""Rules about the source itself."""

import ast
import subprocess
import sys
from collections import Counter
from fnmatch import filter as matching
from pathlib import Path

import pytest

import framewalk
import framewalk_app
from framewalk.graph.signatures import TFJS_OPS, op_defs
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Trait
from framewalk.ops.registry import Category, all_ops

CORE = Path(framewalk.__file__).parent
APP = Path(framewalk_app.__file__).parent
MAY_NAME_OPS = ("ops/", "graph/", "formats/", "builder/", "extract/", "verify/")
MATCH_WHAT_THE_USER_TYPED = (
    "debug/breakpoints.py",
    "presentation/graphs/searching.py",
    "library/debugger.py",
)
_TESTING_METHODS = {"startswith", "endswith", "match", "fullmatch", "search", "get"}


def modules(*roots):
    for root in roots:
        for path in sorted(root.rglob("*.py")):
            yield path.relative_to(root).as_posix(), ast.parse(path.read_text(encoding="utf-8"))


def is_op(tree):
    return getattr(tree, "attr", None) == "op" or getattr(tree, "id", None) == "op"


def operands_tested(tree):
    match tree:
        case ast.Compare():
            return [tree.left, *tree.comparators]
        case ast.Match():
            return [tree.subject]
        case ast.Subscript():
            return [tree.slice]
        case ast.Call(func=ast.Attribute() as method) if method.attr in _TESTING_METHODS:
            return [method.value, *tree.args]
    return []


def lines_that_test_an_op(tree):
    return [each.lineno for each in ast.walk(tree) if any(map(is_op, operands_tested(each)))]


@pytest.mark.parametrize(
    "source",
    [
        "node.op == 'Add'",
        "'Summary' in site.node.op",
        "op in NAMES",
        "step.op.startswith('Cum')",
        "PATTERN.fullmatch(node.op)",
        "TABLE[node.op]",
        "TABLE.get(node.op)",
        "match node.op:\n case 'Add': pass",
    ],
)
def test_a_test_of_a_name_is_noticed(source):
    assert lines_that_test_an_op(ast.parse(source)) == [1]


def test_code_asks_for_roles_and_traits_and_not_for_names():
    found = [
        f"{name}:{line}"
        for name, tree in modules(CORE, APP)
        if not name.startswith(MAY_NAME_OPS + MATCH_WHAT_THE_USER_TYPED)
        if not (ast.get_docstring(tree) or "").startswith("For TensorFlow only")
        for line in lines_that_test_an_op(tree)
    ]
    assert found == []


def test_no_class_name_is_used_twice():
    trees = (tree for _, module in modules(CORE, APP) for tree in ast.walk(module))
    names = Counter(tree.name for tree in trees if isinstance(tree, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_application_imports_few_modules_of_the_core():
    imported = set()
    for tree in (tree for _, module in modules(APP) for tree in ast.walk(module)):
        if isinstance(tree, ast.ImportFrom) and tree.module.partition(".")[0] == "framewalk":
            members = {it.stem for it in CORE.parent.joinpath(*tree.module.split(".")).glob("*")}
            imported |= {
                f"{tree.module}.{it.name}" if it.name in members else tree.module
                for it in tree.names
            }
    assert len(imported) <= 25, sorted(imported)


def test_roles_and_traits_name_real_ops():
    listed = {*TENSORFLOW.roles}.union(*TENSORFLOW.traits.values())
    assert [name for name in listed if not matching([*op_defs(), *TFJS_OPS], name)] == []


def test_maths_that_only_broadcasts_keeps_places():
    maths = (it for it in all_ops().values() if it.category is Category.MATH and it.only_broadcasts)
    lacking = [
        it.name for it in maths if Trait.KEEPS_PLACES not in TENSORFLOW.meaning(it.name).traits
    ]
    assert lacking == []


def test_the_first_run_tunes_the_allocator_and_an_import_does_not():
    program = """
import framewalk, framewalk.engine.machine
from framewalk.engine.allocator import tune_allocator
assert tune_allocator.cache_info().misses == 0
graph = framewalk.GraphBuilder()
graph.placeholder("int32", (), name="x")
graph.model().run(["x"], {"x": 1})
assert tune_allocator.cache_info().misses == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_bundle_leaves_out_nothing_that_is_imported():
    spec = ast.parse((Path(__file__).parents[1] / "packaging/bundle/framewalk.spec").read_text())
    keywords = [it for it in ast.walk(spec) if isinstance(it, ast.keyword) and it.arg == "excludes"]
    left_out = {name for it in keywords for name in ast.literal_eval(it.value)}
    imported = set()
    for tree in (tree for _, module in modules(CORE, APP) for tree in ast.walk(module)):
        if isinstance(tree, ast.Import):
            imported |= {it.name for it in tree.names}
        elif isinstance(tree, ast.ImportFrom):
            imported |= {tree.module, *(f"{tree.module}.{it.name}" for it in tree.names)}
    assert left_out & imported == {"tensorflow"}  # which only the user's own Python imports
