import contextlib
import sqlite3
import time
from dataclasses import replace

import pytest

from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.config.settings import Settings
from rlconsole.control import audit_log, job_control
from rlconsole.demo import slurm as made_up
from rlconsole.errors import Unreachable
from rlconsole.fleet.fleet import Fleet
from tests.support import until


def runs(config, cluster="birch"):
    with Fleet(config) as fleet:
        return {run.name: run for run in fleet.refresh([cluster])[0].runs}


def figures(config):
    return {name: (run.step, run.trend) for name, run in runs(config).items()}


@pytest.mark.parametrize("damage", ["garbage", "cut", "row", "table"])
def test_a_damaged_cache_is_rebuilt(world, damage):
    before, path = figures(world.config), world.config.state / "cache.sqlite"
    if damage in ("garbage", "cut"):
        path.write_bytes(b"not a database" * 999 if damage == "garbage" else path.read_bytes()[:20000])
    else:
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE sources SET data='{\"path\": 1.5}'" if damage == "row" else "DROP TABLE points")
    assert figures(world.config) == before
    assert path.stat().st_mode & 0o077 == 0


def test_a_newer_cache_is_left_alone_and_an_unusable_folder_is_done_without(world, home):
    before, path = figures(world.config), world.config.state / "cache.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA user_version=99")
    newer = path.read_bytes()
    assert figures(world.config) == figures(replace(world.config, state=path / "below a file")) == before
    assert path.read_bytes() == newer


def test_two_consoles_share_one_poll_and_one_reading(world, monkeypatch):
    # Each console looks at the disks by itself, and that is not what is counted here.
    clusters = tuple(replace(cluster, poll_seconds=600) for cluster in world.config.clusters)
    config = replace(world.config, clusters=clusters, settings=Settings(health=HealthSettings(ignore=("disk",))))
    with Fleet(config) as first, Fleet(config) as second:
        expected = first.refresh(["birch"])[0].runs
        monkeypatch.setattr(Slurm, "queue", pytest.fail)
        watcher = second.watchers["birch"]
        watcher.poll()
        watcher.scan()
        assert [(run.key, run.trend) for run in watcher.view().runs] == [(run.key, run.trend) for run in expected]
        assert watcher.connection.bytes_received < 1000


def test_a_job_that_vanishes_without_a_record_is_unknown_not_finished(world):
    job = runs(world.config, "cedar")["rl__code_4b"].lead
    with made_up.jobs_of(world.config.folder / "cedar") as jobs:
        del jobs[job.id]
    run = runs(world.config, "cedar")["rl__code_4b"]
    assert (run.lead.state, run.has_ended, run.health.status) == ("UNKNOWN", False, "unknown")


def test_ended_runs_expire_but_a_live_chain_keeps_its_old_jobs(world):
    assert "rl__tb_8b" in runs(world.config)
    found = runs(replace(world.config, settings=Settings(history_days=0.01)))
    assert "rl__tb_8b" not in found
    assert found["rl__swe_32b"].restarts == 2


def test_a_hung_cluster_delays_no_other(world):
    hung, *others = world.config.clusters
    with Fleet(replace(world.config, clusters=(replace(hung, setup="sleep 100"), *others))) as fleet:
        fleet.start()
        until(lambda: all(fleet.views[one.name].loaded for one in others))
        assert fleet.views[hung.name].trouble == "connecting"


def test_failed_polls_back_off_up_to_a_cap(world):
    world.advance(world.opened + 30)
    with Fleet(world.config) as fleet:
        watcher, waits = fleet.watchers["cedar"], []
        for _ in range(6):
            watcher.poll(force=True)
            waits.append((watcher._retry_at - time.monotonic()) / watcher._interval)
    assert waits == pytest.approx([1, 2, 4, 8, 10, 10], abs=0.3)


def test_a_running_job_is_spared_if_its_retry_could_not_be_cancelled(world, monkeypatch):
    def drop(self, argv, repeatable):
        assert not repeatable
        raise Unreachable("birch", "the connection dropped")

    jobs = [("birch", job) for job in runs(world.config)["rl__math_8b"].jobs]
    monkeypatch.setattr(Slurm, "run", drop)
    with Fleet(world.config) as fleet:
        commands = job_control.plan(fleet, "cancel", jobs)
        retry, running = job_control.carry_out(fleet, commands)
        assert "may or may not have run" in str(retry.error)
        assert "not sent" in str(running.error)
        assert [entry["argv"] for entry in audit_log.command_log(fleet)] == [list(commands[0].argv)]
