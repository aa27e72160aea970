"""Each kind of fault that `make soak` has found, in short."""

import contextlib
import gc
import json
import os
import resource
import sqlite3
import subprocess
import time
from collections import Counter
from dataclasses import asdict, replace

import pytest
from textual._styles_cache import StylesCache

from rlconsole.config.paths import state_folder
from rlconsole.control import audit_log
from rlconsole.demo import slurm as made_up
from rlconsole.fleet import launch_records
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall.conditions import Condition
from rlconsole.oncall.incidents import Incidents
from rlconsole.oncall.service import OnCall
from rlconsole.storage import database
from rlconsole.storage.cache import Cache
from rlconsole.storage.database import DatabaseReplaced, SharedDatabase
from tests.support import RLCONSOLE, until
from tests.support.alerts import STALLED, append, changing
from tests.support.driving.screen import console
from tests.support.texts import logs

DAY = 86400


class Watch:
    """One cluster and its alerts, a look at a time."""

    def __init__(self, fleet, monkeypatch):
        self.fleet, self.oncall, self.wrong_by, self.rung = fleet, OnCall(fleet), 0, []
        self.oncall.on_change = lambda news: self.rung.extend((event, one.name) for event, one in news)
        wall = time.time
        monkeypatch.setattr(time, "time", lambda: wall() + self.wrong_by)

    def judge(self):
        self.oncall.step()
        for sending in self.oncall._sending.values():
            sending.result()

    def look(self, cluster="birch"):
        (view,) = self.fleet.refresh([cluster])
        self.judge()
        return {run.name: run for run in view.runs}


@pytest.fixture
def watch(configure_alerts, monkeypatch):
    with Fleet(configure_alerts(retry_seconds=100)) as fleet:
        yield Watch(fleet, monkeypatch)


def crash(world, name="grpo_async"):
    with changing(world, name) as job:
        made_up.end(job, "FAILED", 1)


@pytest.mark.parametrize("before, after", [(DAY, DAY), (DAY, 0), (0, -DAY)])
def test_a_crash_is_told_however_wrong_this_machines_clock_is(world, watch, webhook, before, after):
    watch.wrong_by = before
    watch.look()
    watch.wrong_by = 0
    crash(world)
    watch.wrong_by = after
    watch.look()
    assert webhook.about("grpo_async") == [("fired", "failed")]
    assert watch.rung.count(("fired", "grpo_async")) == 1


@pytest.mark.parametrize("jump", [-DAY, 1000])
def test_a_jump_between_a_poll_and_a_read_neither_makes_nor_clears_a_stall(watch, jump):
    before = {name: run.health.status for name, run in watch.look().items()}
    watcher = watch.fleet.watchers["birch"]
    watch.wrong_by = jump
    while watcher.scan():
        pass
    watch.wrong_by = 0
    assert {run.name: run.health.status for run in watcher.view().runs} == before
    assert {"stalled", "ok"} <= set(before.values())


def test_an_answer_from_before_a_sleep_is_not_taken_for_fresh(world, watch, monkeypatch):
    watch.look()
    scheduler = watch.fleet.watchers["birch"].scheduler
    poll = scheduler.poll

    def then_sleep(*arguments):
        jobs = poll(*arguments)
        if not watch.wrong_by:
            crash(world)
            watch.wrong_by = 3600
        return jobs

    monkeypatch.setattr(scheduler, "poll", then_sleep)
    assert watch.look()["grpo_async"].lead.state == "FAILED"


def test_one_failed_poll_after_a_night_asleep_is_no_outage(world, watch, webhook):
    watch.look()
    (world.config.folder / "birch" / "down").touch()
    watch.wrong_by = DAY / 3
    watch.look()
    assert not watch.fleet.views["birch"].ok
    assert webhook.about("") == []


def test_an_undelivered_alert_outlasts_a_clock_that_jumps_either_way(world, watch, webhook):
    watch.look()
    crash(world)
    webhook.refusals += [503, 503]
    for watch.wrong_by in (0, 2 * DAY, 0):
        watch.look()
    assert (webhook.about("grpo_async"), webhook.refusals) == ([("fired", "failed")], [])


def test_an_emptied_log_takes_back_neither_a_gate_nor_a_stall(world, watch, webhook):
    before = watch.look()
    told = len(webhook.received)
    for name in (STALLED, "grpo_async"):
        with changing(world, name) as job:
            os.truncate(job["StdOut"], 0)
    after = watch.look()
    for name in (STALLED, "grpo_async"):
        assert (after[name].gate.verdict, after[name].health.status) == ("verified", before[name].health.status)
    assert len(webhook.received) == told


def test_a_stall_that_is_completing_has_not_cleared(world, watch, webhook):
    watch.look()
    with changing(world, STALLED) as job:
        job.update(State="COMPLETING", EndTime=int(time.time()))
    watch.look()
    assert webhook.about(STALLED) == [("fired", "stalled")]


def test_a_replaced_cache_gets_its_history_at_the_next_poll(watch):
    before, watcher = watch.look().keys(), watch.fleet.watchers["birch"]
    watch.fleet.cache.close()
    watch.fleet.cache.path.unlink()
    watcher.store.retrying(lambda: watcher.poll(force=True))
    while watcher.scan():
        pass
    assert {run.name for run in watcher.view().runs} == before


def test_alerts_are_neither_lost_nor_doubled_while_nothing_can_be_written(world, configure_alerts, webhook):
    with subprocess.Popen([*RLCONSOLE, "watch"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as watch:
        try:
            until(lambda: webhook.about(STALLED))
            resource.prlimit(watch.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            crash(world)
            assert any("alerts.sqlite cannot be used" in line for line in watch.stderr)
            with changing(world, STALLED) as job:
                append(job, logs.mirror(42, 0.45))
            until(lambda: len(webhook.about(STALLED)) > 1 and webhook.about("grpo_async"))
        finally:
            watch.terminate()
    assert webhook.about(STALLED) == [("fired", "stalled"), ("cleared", "stalled")]
    said = Counter((body["name"], body["rule"], body["event"], body["message"][:10]) for body in webhook.received)
    assert [alert for alert, count in said.items() if count > 1] == []


def write(store, value):
    with store.transaction(None, write=True) as db:
        db.execute("INSERT INTO t VALUES (?)", (value,))


def values(store):
    with store.transaction(None) as db:
        return [value for (value,) in db.execute("SELECT a FROM t")]


@pytest.mark.parametrize("other_writes", [False, True])
def test_a_full_file_is_left_for_a_copy_which_is_put_back_unless_another_has_written(home, monkeypatch, other_writes):
    ours, other = (SharedDatabase(home / "t.sqlite", "CREATE TABLE t (a)") for _ in range(2))
    write(ours, "before")
    with pytest.raises(DatabaseReplaced), ours.transaction(None, write=True) as db:
        db.execute("PRAGMA max_page_count=1")
        db.execute("INSERT INTO t VALUES (zeroblob(100000))")
    write(ours, "meanwhile")
    assert (values(ours), values(other), "full" in ours.warning) == (["before", "meanwhile"], ["before"], True)
    if other_writes:
        write(other, "other")
    steady = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: steady() + database.RETURN_SECONDS)
    assert values(ours) == values(other) == ["before", "other" if other_writes else "meanwhile"]
    assert not ours.warning


def test_rare_errors_do_not_add_up_to_giving_up_on_the_file(home, monkeypatch):
    store, steady = Cache(home), time.monotonic
    for day in range(5):
        monkeypatch.setattr(time, "monotonic", lambda day=day: steady() + day * DAY)
        with contextlib.suppress(DatabaseReplaced), store.transaction(None):
            raise sqlite3.OperationalError("database is locked")
        assert not store.warning


def test_alerts_need_no_new_room_on_the_disk_so_consoles_go_on_sharing_them(home):
    def sizes():
        return {path.name: (path.stat().st_ino, path.stat().st_size) for path in (home / "state").iterdir()}

    Incidents(home / "state", "", ["hook"]).open_one("c", Condition("first", "failed", "m"), 1)
    before, later = sizes(), Incidents(home / "state", "", ["hook"])
    for number in range(100):
        later.open_one("c", Condition(str(number), "failed", "m" * 300), 1)
    assert (sizes(), len(before), len(later.since(0))) == (before, 2, 101)


def caches_of_drawn_lines():
    gc.collect()
    return sum(type(kept) is StylesCache for kept in gc.get_objects())


async def test_dialogs_that_are_closed_keep_no_memory(world):
    async with console(replace(world.config, clusters=()), size=(60, 12)) as screen:
        await screen.press(*["i", "escape"] * 4)
        await screen.settle()
        before = caches_of_drawn_lines()
        await screen.press(*["i", "escape"] * 4)
        await screen.wait(lambda: caches_of_drawn_lines() <= before)


def test_the_command_log_is_bounded_and_read_across_its_two_files(fleet, monkeypatch):
    monkeypatch.setattr(audit_log, "MAX_LOG_BYTES", 1000)
    for number in range(100):
        audit_log.record(fleet, audit_log.LoggedCommand("c", "1", "a", ("scancel", str(number))), "ok")
    assert sum(path.stat().st_size for path in state_folder().glob("commands*")) < 2500
    shown = [int(entry["argv"][1]) for entry in audit_log.command_log(fleet)]
    assert len(shown) > 8 and shown == list(range(100 - len(shown), 100))


def test_old_launches_are_removed_but_not_on_a_wrong_clocks_word(fleet, monkeypatch):
    folder, now = state_folder() / "launches", time.time()
    folder.mkdir(parents=True)
    for name, days in (("old", 91), ("recent", 89), ("new", 0)):
        for path in (folder / f"{name}.json", folder / f"{name}.retried"):
            path.write_text(json.dumps(asdict(launch_records.Launch(name, "r", "c", now))))
            os.utime(path, (now - days * DAY,) * 2)
    monkeypatch.setattr(time, "time", lambda: now + 1000 * DAY)
    launch_records.Launches(fleet.config).all()
    assert sorted(path.stem for path in folder.iterdir()) == ["new", "new", "recent", "recent"]
