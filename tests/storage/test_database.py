import contextlib
from pathlib import Path

import pytest

from rlconsole.errors import Refused
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall.service import OnCall
from rlconsole.storage.database import SharedDatabase, refusing_if_replaced, retrying


@pytest.fixture
def damaged(home):
    (home / "t.sqlite").write_bytes(b"not a database" * 999)
    with contextlib.closing(SharedDatabase(home / "t.sqlite", "CREATE TABLE t (a)")) as database:
        yield database


def rows(database):
    with database.transaction() as db:
        return db.execute("SELECT a FROM t").fetchall()


def test_work_on_a_damaged_file_forgets_what_it_knew_and_is_done_again(damaged):
    known = ["an old row"]
    assert retrying(lambda: rows(damaged), forget=known.clear) == []
    assert known == []


def test_work_that_must_not_be_repeated_is_refused_and_succeeds_when_asked_again(damaged):
    with pytest.raises(Refused, match="Try again"):
        refusing_if_replaced(lambda: rows(damaged))
    assert refusing_if_replaced(lambda: rows(damaged)) == []


def test_alerts_get_over_a_damaged_file_by_themselves_and_nothing_is_left_open(world):
    def open_files():
        paths = (path.resolve() for path in Path("/proc/self/fd").iterdir())
        return {path.name for path in paths if path.parent == world.config.state}

    with Fleet(world.config) as fleet, contextlib.closing(OnCall(fleet, deliver=False)) as oncall:
        fleet.refresh(["birch"])
        oncall.incidents.database.path.write_bytes(b"not a database" * 999)
        oncall.step()
        assert oncall.open
        assert open_files() == {"cache.sqlite", "alerts.sqlite"}
    assert not open_files()
