"""`kernels` and `reference` share no code, so one mistake cannot sit on both sides."""

import ast
from pathlib import Path

import pytest

from opconform.reference.operators import OPERATORS

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "reference": set(),
    "kernels": set(),
    "executors": {"reference", "kernels"},
    "reports": {"reference"},
    "conformance": {"reference", "kernels", "executors", "reports"},
}


def imported_folders(path):
    package = ["opconform", *path.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = [*base, *(node.module.split(".") if node.module else [])]
            names = [[*module, alias.name] for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        else:
            continue
        yield from (name[1] for name in names if name[0] == "opconform" and len(name) > 1)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_what_it_may(folder):
    used = {each for path in (ROOT / folder).rglob("*.py") for each in imported_folders(path)}
    assert used - {folder} == MAY_IMPORT[folder]


def test_only_an_operators_own_modules_name_it():

    naming = [
        str(path.relative_to(ROOT))
        for folder in MAY_IMPORT
        for path in (ROOT / folder).rglob("*.py")
        # An adapter may have to say which operators its runtime has.
        if path.parent.name not in ("operators", "runtimes")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in OPERATORS
    ]
    assert naming == []
