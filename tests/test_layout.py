"""The rules of docs/architecture.md: who may import what, and who may name an operator."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from opconform.conformance.generate import common
from opconform.conformance.operators import SUBJECTS

ROOT = Path(__file__).parents[1]
# `kernels` and `reference` share no code, so one mistake cannot sit on both sides.
MAY_IMPORT = {
    "reference": set(),
    "kernels": set(),
    "executors": {"reference", "kernels"},
    "reports": {"reference"},
    "conformance": {"reference", "kernels", "executors", "reports"},
}
STAGES = (
    "generate",
    "operators",
    "graphs",
    "strategies",
    "run",
    "pieces",
    "diagnose",
    "plugin",
    "cli",
)
# Each by the parts of its name after `opconform`.
MODULES = {
    tuple(part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"): path
    for folder in MAY_IMPORT
    for path in (ROOT / folder).rglob("*.py")
}


@cache
def nodes(module):
    """At any depth, so imports in functions and under TYPE_CHECKING count."""
    return list(ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))))


def imported_names(module):
    package = ["opconform", *MODULES[module].relative_to(ROOT).parts[:-1]]
    for node in nodes(module):
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            source = [*base, *(node.module.split(".") if node.module else [])]
            yield from ((*source, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)


def imports(module):
    ours = (name[1:] for name in imported_names(module) if name[0] == "opconform")
    return {name if name in MODULES else name[:-1] for name in ours}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_what_it_may(folder):
    used = {other[0] for module in MODULES if module[0] == folder for other in imports(module)}
    assert used - {folder} == MAY_IMPORT[folder]


def test_a_stage_imports_no_later_one():
    def place(module):
        is_page = module[1] == "conftest" or module[1].startswith("test_")
        return len(STAGES) if is_page else STAGES.index(module[1])

    staged = {module for module in MODULES if module[0] == "conformance" and len(module) > 1}
    pairs = [(module, other) for module in staged for other in imports(module) & staged]
    assert pairs
    assert [(module, other) for module, other in pairs if place(other) > place(module)] == []


def test_no_import_cycle():
    TopologicalSorter({module: imports(module) for module in MODULES}).prepare()


def test_no_private_name_of_a_library_is_imported():
    private = [
        (module, name)
        for module in MODULES
        for name in imported_names(module)
        if name[0] in ("pytest", "_pytest", "xdist", "hypothesis", "onnx", "jinja2")
        and any(part.startswith("_") or part == "internal" for part in name)
    ]
    assert private == []


def mentions(words, modules):
    return [
        (".".join(module), node.value)
        for module in modules
        for node in nodes(module)
        if isinstance(node, ast.Constant) and node.value in words
    ]


def test_only_an_operators_own_modules_name_it():
    # An adapter may have to say which operators its runtime has.
    others = [module for module in MODULES if not {"operators", "runtimes"} & set(module[:-1])]
    assert mentions(SUBJECTS, others) == []


def test_only_an_operators_own_modules_name_its_features():
    own = {
        feature.name
        for subject in SUBJECTS.values()
        for feature in (*subject.own_features, *subject.extents, subject.mode)
        if feature and feature not in vars(common).values()
    }
    own -= {each.name for each in vars(common).values() if isinstance(each, common.Feature)}
    # They also mean a thousand, whatever selects what is computed, and some nodes of a graph.
    own -= {"k", "mode", "pattern"}
    suite = [module for module in MODULES if module[0] in ("conformance", "reports")]
    # The words of a user's model, such as "mask" and "dimension", are no features.
    others = [module for module in suite if {"operators", "pieces"}.isdisjoint(module)]
    assert mentions(own, others) == []
