"""What is already cached follows the trainers and settings of the console that looks at it."""

import json
import math
import sys
import time
from dataclasses import replace

import pytest

from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.clusters import ClusterConfig
from rlconsole.demo import slurm as made_up
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall.service import OnCall
from rlconsole.storage import sections
from rlconsole.storage.cluster_identity import is_same_cluster
from rlconsole.trainers import catalog
from tests.support.sites.small_site import Site, rewards_in
from tests.support.texts import logs

MINE = "marker: 'update '\nstep: 'update (\\d+)'\nreward: {reward}\n"
PLUG_IN = """
from rlconsole.trainers import Marker, Parser, Record, Sign, Trainer

class Mine(Parser):
    def markers(self):
        return (Marker("update "),)

    def feed(self, actor, line):
        if line.startswith("update "):
            return Record(int(line.split()[1]), {"score": %s}, line)

TRAINER = Trainer("plugged", Mine, ("score",), (Sign("step", "update "),))
"""


def updates(*steps):
    return "".join(f"update {step} gain={step} loss=-{step}\n" for step in steps)


@pytest.fixture
def site(folder):
    return Site(folder)


@pytest.mark.parametrize("ended_ago", [None, 200])
def test_a_new_a_changed_and_a_removed_trainer_file_each_apply_to_what_is_cached(site, ended_ago):
    site.job(1, updates(1, 2), ended_ago=ended_ago)
    assert site.rewards() == {"job1": {}}
    site.trainer.write_text(MINE.format(reward="gain"))
    assert site.rewards() == {"job1": {1: 1, 2: 2}}
    site.trainer.write_text(MINE.format(reward="loss"))
    assert site.rewards() == {"job1": {1: -1, 2: -2}}
    site.trainer.unlink()
    assert site.rewards() == {"job1": {}}


def test_a_new_trainer_may_claim_a_log_that_a_built_in_one_had(site):
    site.job(1, updates(1, 2) + logs.skyrl([0.5]), ended_ago=200)
    assert site.rewards() == {"job1": {1: 0.5}}
    site.trainer.write_text(MINE.format(reward="gain"))
    assert site.rewards() == {"job1": {1: 1, 2: 2}}


def test_a_plug_in_whose_code_changed_reads_again_though_its_version_did_not(site, home, monkeypatch):
    site.job(1, updates(1), ended_ago=200)
    (home / "plugged-1.dist-info").mkdir()
    (home / "plugged-1.dist-info" / "METADATA").write_text("Name: plugged\nVersion: 1\n")
    (home / "plugged-1.dist-info" / "entry_points.txt").write_text("[rlconsole.trainers]\nmine = plugged:TRAINER\n")
    monkeypatch.syspath_prepend(home)
    for score in (0.5, 0.125):
        (home / "plugged.py").write_text(PLUG_IN % score)
        assert site.rewards() == {"job1": {1: score}}
        del sys.modules["plugged"]


def test_raising_the_reading_version_reads_ended_logs_again_and_only_once(site, monkeypatch):
    site.job(1, logs.skyrl([0.5]), ended_ago=200)
    site.rewards()
    site.sql("UPDATE points SET reward=9")
    assert site.rewards() == {"job1": {1: 9}}
    monkeypatch.setattr(catalog, "READING_VERSION", catalog.READING_VERSION + 1)
    assert site.rewards() == {"job1": {1: 0.5}}
    site.sql("UPDATE points SET reward=8")
    assert site.rewards() == {"job1": {1: 8}}


def as_the_first_release_stored_it(site):
    site.sql("UPDATE clusters SET identity=?", site.config.clusters[0].identity)
    for number, data in site.sql("SELECT id, data FROM sources"):
        fields = {name: value for name, value in json.loads(data).items() if name != "start"} | {"read_as": "12345"}
        site.sql("UPDATE sources SET data=? WHERE id=?", json.dumps(fields), number)


@pytest.mark.parametrize("first_release", [False, True])
def test_reading_again_keeps_the_points_of_logs_that_were_emptied_or_deleted(site, first_release):
    site.trainer.write_text(MINE.format(reward="gain"))
    requeued, silent, unnoticed, live_gone = (site.job(number, updates(1, 2)) for number in (1, 2, 3, 4))
    deleted, replaced = (site.job(number, updates(1, 2), ended_ago=200) for number in (5, 6))
    site.rewards()
    requeued.write_text("again\n" + updates(3))
    silent.write_text("")
    assert site.rewards()["job1"] == {1: 1, 2: 2, 3: 3}
    unnoticed.write_text("again\n" + updates(3))
    replaced.write_text("another program's\n" + updates(7))
    deleted.unlink()
    live_gone.unlink()
    if first_release:
        as_the_first_release_stored_it(site)
    site.trainer.write_text(MINE.format(reward="loss"))
    old = {1: 1, 2: 2}
    expected = {f"job{number}": old for number in (2, 4, 5, 6)} | {"job1": old | {3: -3}, "job3": old | {3: -3}}
    assert site.rewards() == expected
    assert site.rewards() == expected


def test_a_log_that_was_out_of_reach_is_read_again_once_it_is_back(site):
    log = site.job(1, updates(1), ended_ago=200)
    site.rewards()
    away = log.rename(log.with_suffix(".away"))
    site.trainer.write_text(MINE.format(reward="gain"))
    assert site.rewards() == {"job1": {}}
    away.rename(log)
    assert site.rewards() == {"job1": {1: 1}}


@pytest.mark.parametrize("first_release", [False, True])
def test_a_job_that_appends_gets_no_credit_for_the_earlier_one_when_read_again(site, first_release):
    site.trainer.write_text(MINE.format(reward="gain"))
    log = site.job(1, updates(1, 2), ended_ago=200)
    site.rewards()
    site.job(2, updates(3), log=log)
    assert site.rewards()["job2"] == {3: 3}
    if first_release:
        as_the_first_release_stored_it(site)
    site.trainer.write_text(MINE.format(reward="loss"))
    assert site.rewards() == {"job1": {1: 1, 2: 2}, "job2": {3: -3}}


def test_consoles_with_different_trainers_each_keep_their_own_reading(site):
    log = site.job(1, updates(1))
    site.trainer.write_text(MINE.format(reward="gain"))
    with Fleet(site.config) as first:
        rewards_in(first)
        site.trainer.write_text(MINE.format(reward="loss"))
        site.rewards()
        site.sql("UPDATE points SET reward=10 * reward")  # a reading that began again would undo this
        for step in (2, 3):
            with log.open("a") as file:
                file.write(updates(step))
            later = range(2, step + 1)
            assert rewards_in(first) == {"job1": {1: 10} | {each: each for each in later}}
            assert site.rewards() == {"job1": {1: -10} | {each: -each for each in later}}


def test_going_back_to_earlier_settings_keeps_what_was_seen_meanwhile(site):
    known = site.job(1, logs.skyrl([0.1]))
    site.rewards()
    new = site.job(2, logs.skyrl([0.3]))
    known.write_text(logs.skyrl([0.1, 0.2]))
    site.rewards(site.with_history(5))
    known.unlink()
    new.unlink()
    site.rewards(site.with_history(5))
    assert site.rewards() == {"job1": {1: 0.1, 2: 0.2}, "job2": {1: 0.3}}


def test_a_longer_history_brings_older_jobs_and_a_shorter_one_does_not_take_them_away(site, monkeypatch):
    everything = Slurm.history  # the made-up sacct knows no time window

    def within(slurm, seconds):
        return [job for job in everything(slurm, seconds) if not job.ended or job.ended > time.time() - seconds]

    monkeypatch.setattr(Slurm, "history", within)
    site.job(1, "", ended_ago=10 * 86400)
    site.job(2, "")
    assert set(site.rewards()) == {"job2"}
    with Fleet(site.with_history(30)) as longer:
        assert set(rewards_in(longer)) == {"job1", "job2"}
        assert set(site.rewards()) == {"job2"}
        assert set(rewards_in(longer)) == {"job1", "job2"}


def test_editing_the_setup_line_keeps_what_slurm_and_the_disk_have_forgotten(site):
    log = site.job(1, logs.skyrl([0.5]), ended_ago=200)
    site.rewards()
    log.unlink()
    with made_up.jobs_of(site.folder) as jobs:
        jobs.clear()
    setup = site.config.clusters[0].setup
    assert site.rewards(site.with_cluster(setup=f"{setup}; umask 027")) == {"job1": {1: 0.5}}
    assert site.rewards(site.with_cluster(setup=f"{setup}; export SLURM_CONF=/another/slurm.conf")) == {}


def test_editing_the_setup_line_keeps_an_alert_and_its_acknowledgement(site):
    site.job(1, logs.skyrl([0.5, math.nan]))

    def alerts(config):
        with Fleet(config) as fleet:
            fleet.refresh()
            on_call = OnCall(fleet, deliver=False)
            on_call.step()
            on_call.hush([incident.id for incident in on_call.open])
            return [(incident.id, incident.is_hushed) for incident in on_call.open]

    ((number, hushed),) = alerts(site.config)
    assert not hushed
    assert alerts(site.with_cluster(setup=f"{site.config.clusters[0].setup}; umask 027")) == [(number, True)]


def test_sections_of_settings_that_are_no_longer_used_are_removed(site):
    site.job(1, logs.skyrl([0.5]))
    for days in range(1, 7):
        site.rewards(site.with_history(days))
        site.sql("UPDATE clusters SET used_at=used_at - ?", 2 * sections.IN_USE_SECONDS)
    assert site.sql("SELECT count(*) FROM points") == [(1 + sections.SPARE_RELATIVES,)]


@pytest.mark.parametrize(
    ("edit", "same"),
    [
        ({"setup": "module load slurm; export SLURM_CONF='/a'"}, True),
        ({"ssh_config": "~/.ssh/work", "python": "python3.9", "poll_seconds": 5}, True),
        ({"setup": "export SLURM_CONF=/b"}, False),
        ({"setup": "export SLURM_CONF=/a SLURM_CLUSTERS=other"}, False),
        ({"host": "other"}, False),
        ({"name": "other"}, False),
        ({"scheduler": "none"}, False),
    ],
)
def test_only_some_settings_make_it_another_cluster(edit, same):
    before = ClusterConfig("site", host="login", setup="export SLURM_CONF=/a")
    assert is_same_cluster(replace(before, **edit), before.identity) is same
