"""Imports run one way: cli -> sim -> compiler -> targets and runtime_c."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.support.needs import ROOT

MAY_IMPORT = {
    "targets": set(),
    "runtime_c": set(),
    "compiler": {"targets", "runtime_c"},
    "sim": {"compiler", "targets", "runtime_c"},
    "cli": {"sim", "compiler", "targets"},
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    wrong = [
        (str(path.relative_to(ROOT)), name)
        for path in paths
        for name in imported_names(path)
        if name.startswith("crumbc.") and name.split(".")[1] not in {folder, *MAY_IMPORT[folder]}
    ]
    assert paths
    assert not wrong


@pytest.mark.parametrize("folder", ["compiler", "sim"])
def test_the_parts_of_a_folder_never_import_each_other_in_a_circle(folder):
    needs = defaultdict(set)
    for path in (ROOT / folder).rglob("*.py"):
        part = path.relative_to(ROOT / folder).parts[0].removesuffix(".py")
        inner = (name.split(".")[2] for name in imported_names(path) if name.startswith(f"crumbc.{folder}."))
        needs[part] |= set(inner) - {part}
    assert len(list(TopologicalSorter(needs).static_order())) > 5
