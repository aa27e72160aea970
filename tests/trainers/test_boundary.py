"""Outside `trainers/` and the demo, no code tells one trainer from another. import-linter checks the imports."""

import ast
import tomllib
from pathlib import Path

import pytest

from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.generic.names import GENERIC

ROOT = Path(__file__).parents[2]
MAY_NAME_THEM = ("trainers", "demo")


def names_used(source):
    """Where a trainer's name is a whole string or a folder of a path, as any comparison or look-up needs it to be."""
    strings = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return [node.lineno for node in strings if isinstance(node.value, str) and node.value.strip("/") in BUILT_IN]


@pytest.mark.parametrize(
    "source",
    [
        "facts.trainer == 'skyrl'",
        "name in ('verl', 'other')",
        "catalog['rlinf']",
        "'/rsl_rl/' in folder",
        "match name:\n    case 'terra': pass",
        "NAME = 'nemo_rl'",
    ],
)
def test_each_way_to_single_out_a_trainer_is_noticed(source):
    assert names_used(source)


def test_no_other_code_singles_out_a_trainer():
    package = ROOT / "rlconsole"
    files = [path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in MAY_NAME_THEM]
    assert files
    assert [f"{path}:{line}" for path in files for line in names_used(path.read_text())] == []


def test_the_import_contract_covers_every_built_in_trainer():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    protected = {module for contract in contracts for module in contract.get("protected_modules", ())}
    in_python = [name for name in BUILT_IN if (ROOT / "rlconsole" / "trainers" / name).is_dir() and name != GENERIC]
    assert in_python and protected >= {f"rlconsole.trainers.{name}" for name in in_python}
