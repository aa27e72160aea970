"""The registry as a file."""

import subprocess
import sys

import pytest

from rlconsole.cleanup.registry import open_registry, sqlite
from rlconsole.cleanup.registry.sqlite import SCHEMA
from rlconsole.config.parts.publish import RegistrySettings
from rlconsole.errors import Refused, Unreachable
from tests.support.servers.registry_rows import ME, mine


def test_looking_creates_no_file(file, use):
    use({"REGISTRY_FOLDER": file.path.parent.name})
    registry = open_registry(RegistrySettings("sqlite", "~/$REGISTRY_FOLDER/registry.db"))
    registry.check()
    assert (registry.where, registry.duplicates("org/job"), registry.remove("1")) == (str(file.path), [], "")
    assert not file.path.parent.exists()


@pytest.mark.parametrize("version", [0, 1])
def test_a_new_file_has_a_version_and_a_teams_own_keeps_none(file, model, version):
    if not version:
        file.create(SCHEMA.read_text().replace("user_version = 1", "user_version = 0"))
    mine(file).register(model)
    with file.connect() as database:
        found = [database.execute(f"pragma {key}").fetchone()[0] for key in ("user_version", "journal_mode")]
    assert found == [version, "delete"]


@pytest.mark.parametrize("action", ["no action", "cascade", "set null"])
def test_an_unknown_table_in_the_file_keeps_its_row(file, name, action):
    file.create(f"{SCHEMA.read_text()} create table extra (id, model references models (id) on delete {action})")
    file.add("extra", model=(row := file.add_model(name, ME)))
    assert "still refers" in mine(file).remove(row)
    assert file.rows("extra", model=row) and file.rows("models", id=row)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("pragma user_version = 2", "format 2"),
        ("create table notes (id)", "no table models"),
        ("create table models (id)", "no column models.name"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_no_registry_is_refused_and_left_alone(file, model, schema, cause):
    file.create(schema)
    if not schema:
        file.path.write_text("notes\n" * 100)
    before = file.path.read_bytes()
    for action in (mine(file).check, lambda: mine(file).register(model)):
        with pytest.raises(Refused, match=cause):
            action()
    assert file.path.read_bytes() == before


@pytest.mark.parametrize("path", ["~/slurm.conf/registry.db", "~", "~/$NOT_SET_HERE/registry.db"])
def test_a_path_that_cannot_hold_a_registry_is_refused(path):
    with pytest.raises(Refused):
        open_registry(RegistrySettings("sqlite", path)).check()


def test_a_locked_file_is_an_outage(file, model, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.05)
    file.create()
    with file.connect() as database, pytest.raises(Unreachable, match="locked"):
        database.execute("begin immediate")
        mine(file).register(model)


def test_a_write_that_was_killed_midway_is_rolled_back(file, model):
    row = mine(file).register(model)
    script = "pragma cache_size = 1; begin; update models set wandb_link = zeroblob(999999)"
    code = f"import os, sqlite3 as s; d = s.connect({str(file.path)!r}); d.executescript({script!r})"
    subprocess.run([sys.executable, "-c", f"{code}; os._exit(0)"], check=True)
    assert file.path.with_name("registry.db-journal").exists()
    assert mine(file).problem(row, model) == ""
