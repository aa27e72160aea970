import os
import time
from dataclasses import replace

import pytest

from rlconsole.cluster.job import Job
from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.demo import slurm
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.waste import gpus_of, stretches
from tests.support.driving.screen import console
from tests.support.sites.small_site import Site
from tests.support.texts import logs

HOUR = 3600


def steps(first, last):
    return "".join(logs.mirror(step, 0.5, **{"timing/step": 360}) for step in range(first, last + 1))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Each job has four GPUs."""
    site = Site(tmp_path)
    now = time.time()

    def job(number, name, text, state, began, ended, quiet=0):
        log = site.job(number, text or "")
        os.utime(log, (now - (ended + quiet) * HOUR,) * 2)
        if text is None:
            log.unlink()
        times = {"SubmitTime": began, "StartTime": began, "EndTime": ended}
        with slurm.jobs_of(site.folder) as jobs:
            jobs[str(number)] |= {field: int(now - hours * HOUR) for field, hours in times.items()}
            jobs[str(number)] |= {"Name": name, "State": state, "status": int(state == "FAILED")}

    job(1, "resumed", steps(1, 20), "TIMEOUT", 242, 240)
    job(2, "resumed", steps(16, 40), "COMPLETED", 50, 47)
    job(3, "broken", "ModuleNotFoundError: No module named 'ray'\n", "FAILED", 10, 9.5)
    job(4, "hung", steps(1, 10), "CANCELLED", 9, 3, quiet=5)
    job(5, "shell", "hello\n", "TIMEOUT", 3, 2)
    job(6, "purged", None, "TIMEOUT", 3, 1)
    monkeypatch.setattr("rlconsole.cli.configured.load_config", lambda *_, **__: site.config)
    return site


def hours(answer):
    return {run["name"]: (round(run["gpu_hours"], 1), run["lost_gpu_hours"]) for run in answer.json["runs"]}


def test_gpu_hours_are_summed_with_what_each_kind_of_loss_took(site, cli):
    answer = cli("usage", "--since", "30d", "--json")
    assert hours(answer) == {
        "resumed": (20, pytest.approx(2, abs=0.01)),
        "broken": (2, pytest.approx(2, abs=0.01)),
        "hung": (24, pytest.approx(19.6, abs=0.01)),
        "shell": (4, 0),
        "purged": (8, None),
    }
    assert answer.json["gpu_hours"] == answer.json["clusters"][0]["gpu_hours"] == pytest.approx(58, abs=0.01)
    assert answer.json["lost_to"] == pytest.approx({"failed_starts": 2, "stalls": 19.6, "redone_steps": 2}, abs=0.01)
    assert answer.status == 0 and "8.0 GPU-hours are of jobs whose logs cannot be read" in answer.err


def test_only_the_part_within_the_period_counts(site, cli):
    assert hours(cli("usage", "--since", "6h", "--until", "4h", "--json")) == {"hung": (8, pytest.approx(8, abs=0.01))}
    assert cli("usage", "--since", "1h", "--until", "2h").status == 2
    assert "YYYY-MM-DD" in cli("usage", "--since", "2999-01-01").err
    assert hours(cli("usage", "--until", "2999-01-01", "--json")) == hours(cli("usage", "--json")) != {}


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S"])
def test_a_period_may_begin_and_end_at_a_time_of_day(site, cli, form):
    now = time.time()
    since, until = (time.strftime(form, time.localtime(now - ago * 3600)) for ago in (6, 4))
    assert hours(cli("usage", "--since", since, "--until", until, "--json"))["hung"][0] == 8
    assert "YYYY-MM-DD[THH:MM]" in cli("usage", "--since", "2026-12-01T25:00").err


def test_a_cluster_that_does_not_answer_has_not_cost_nothing(site, cli):
    (site.folder / "down").touch()
    answer = cli("usage")
    assert answer.status == 3 and "site is not known" in answer.err and "0.00" not in answer.out
    found = cli("usage", "--json").json
    for fields in (found, *found["clusters"]):
        assert (fields["gpu_hours"], fields["lost_gpu_hours"]) == (None, None)


def test_the_loss_of_a_failed_job_whose_log_says_nothing_is_unknown(site, cli):
    with slurm.jobs_of(site.folder) as jobs:
        jobs["5"] |= {"State": "FAILED", "status": 1}
    assert hours(cli("usage", "--json"))["shell"] == (4, None)


def test_every_life_of_a_requeued_job_is_unjudged_if_its_log_cannot_be_read():
    job = Job("1", "1", "a", "COMPLETED", started=2 * HOUR, ended=3 * HOUR, resources="gres/gpu=1", restarts=1)
    earlier = replace(job, state="REQUEUED", started=HOUR, ended=2 * HOUR)
    found = list(stretches([Attempt(job)], {job.key: ([earlier], [])}, HealthSettings(), 4 * HOUR))
    assert [stretch.start for stretch in found if stretch.kind == "unjudged"] == [HOUR, 2 * HOUR]


@pytest.mark.parametrize(
    ("resources", "asked", "count"),
    [
        ("cpu=4,gres/gpu:a100=8,gres/gpu=8,gres/gpumem=40G", "", 8),
        ("gres/gpu:a100=2,gres/gpu:h100=1", "", 3),
        ("cpu=4,node=3", "4 a100 a node", 12),
        ("cpu=4", "", 0),
    ],
)
def test_gpus_are_counted_once(resources, asked, count):
    assert gpus_of(Job("1", "1", "a", "RUNNING", nodes="g[1-3]", resources=resources, gpus=asked)) == count


async def test_the_page_shows_a_week_and_then_any_period(site):
    async with console(site.config, (80, 24)) as screen:
        await screen.see("hung")
        await screen.press(":", *"usage")
        await screen.see("Show usage")
        await screen.press("enter")
        await screen.see("in the last 7d", "50.0", "FAILED STARTS", "REDONE")
        await screen.answer("enter", "30d")
        await screen.see("in the last 30d", "58.0")
