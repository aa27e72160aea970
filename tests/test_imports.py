"""The source has no circle of imports, and tests share code only through a conftest.py and tests/support."""

import ast
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support import ROOT


def test_no_modules_import_each_other_in_a_circle_even_for_typing():
    graph = grimp.build_graph("rlconsole", exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)  # a circle raises, and is named


def forbidden_imports(source, package):
    """A module may import tests.support, and the modules of its own package that are neither tests nor a conftest."""
    imported = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = f"{package}.{node.module}" if node.level else node.module
            imported += [f"{module}.{alias.name}" for alias in node.names]

    def is_allowed(name):
        if any(part == "conftest" or part.startswith("test_") for part in name.split(".")):
            return False
        return f"{name}.".startswith("tests.support.") or (package != "tests" and name.startswith(f"{package}."))

    return [name for name in imported if name.startswith("tests.") and not is_allowed(name)]


def test_no_test_imports_another_test_or_a_conftest():
    found = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in (ROOT / "tests").rglob("*.py")
        for name in forbidden_imports(path.read_text(), ".".join(path.parent.relative_to(ROOT).parts))
    ]
    assert found == []


@pytest.mark.parametrize(
    "line",
    [
        "from tests.ui.test_keys import press",
        "from tests.ui import test_keys",
        "from .conftest import Site",
        "import tests.conftest",
        "from tests.fuzz.seeds import SCRIPT",
    ],
)
def test_each_way_of_importing_one_is_noticed(line):
    assert forbidden_imports(line, "tests.ui")
