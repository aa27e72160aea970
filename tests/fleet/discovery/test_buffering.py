"""Without `python -u`, a healthy job's stdout comes in bursts or not at all."""

import os
import time

import pytest

from tests.support.texts import logs

STEP_SECONDS = 60
STEPS_A_BURST = 40
BURST_SECONDS = STEP_SECONDS * STEPS_A_BURST
UNBUFFERED = "python -u train.py"


def steps(first, count=STEPS_A_BURST):
    lines = (logs.mirror(step, 0.5, **{"timing/step": STEP_SECONDS}) for step in range(first, first + count))
    return "".join(f"{line.rstrip():<205}\n" for line in lines)


def add_to_log(site, text, ago):
    path = site.work / "slurm-1.out"
    with path.open("a") as log:
        log.write(text)
    os.utime(path, (site.now - ago,) * 2)


@pytest.mark.parametrize(
    ("count", "silent", "status"),
    [
        (STEPS_A_BURST, BURST_SECONDS + 100, "ok"),
        (STEPS_A_BURST, 2 * BURST_SECONDS + 100, "stalled"),
        (1, 700, "stalled"),
    ],
)
def test_a_stall_is_judged_by_the_rhythm_in_which_steps_were_seen_to_arrive(site, count, silent, status):
    site.job(1, began=silent + 3 * count * STEP_SECONDS, runs="./train")
    with site.fleet() as fleet:
        for arrival in range(3):
            add_to_log(site, steps(1 + arrival * count, count), ago=silent + (2 - arrival) * count * STEP_SECONDS)
            run = site.runs(fleet)["1"]
    assert run.health.status == status


def test_a_night_with_no_console_is_not_taken_for_a_burst(site):
    silent = 2 * BURST_SECONDS + 500
    site.job(1, began=silent + 11 * BURST_SECONDS)
    add_to_log(site, steps(1), ago=silent + 10 * BURST_SECONDS)
    site.runs()
    add_to_log(site, steps(1 + STEPS_A_BURST, 10 * STEPS_A_BURST), ago=silent)
    assert site.runs()["1"].health.status == "stalled"


@pytest.mark.parametrize(("runs", "status"), [("python train.py", "unknown"), (UNBUFFERED, "stalled")])
def test_at_first_sight_the_script_says_whether_a_burst_may_be_on_its_way(site, runs, status):
    site.job(1, began=1000 + BURST_SECONDS, runs=runs)
    add_to_log(site, steps(1), ago=1000)
    assert site.runs()["1"].health.status == status


@pytest.mark.parametrize(("written", "status"), [(30, "ok"), (900, "stalled")])
def test_the_files_show_whether_a_job_with_a_silent_log_is_alive(site, written, status):
    site.job(1, began=1000 + BURST_SECONDS)
    add_to_log(site, steps(1), ago=1000)
    site.events("runs/a", 1, made=3000, written=written, steps=50)
    assert site.runs()["1"].health.status == status


@pytest.mark.parametrize(("runs", "is_blamed"), [("python train.py", True), (UNBUFFERED, False)])
def test_buffering_is_named_as_the_likely_reason_for_an_empty_log(site, cli, runs, is_blamed):
    site.job(1, runs=runs)
    notes = (site.runs()["1"].note, cli("metrics", "site:1", "--json").json["note"])
    assert ["python -u" in note for note in notes] == [is_blamed] * 2


def test_a_stall_before_the_first_step_names_buffering_too(site):
    stderr = site.write("slurm-1.err", "Mixed Agent Training - Devices: 4, Updates: 9\n")
    os.utime(stderr, (time.time() - 3000,) * 2)
    site.job(1, began=3000, stderr=str(stderr))
    add_to_log(site, "", ago=3000)
    (concern,) = site.runs()["1"].health.concerns
    assert (concern.rule, "python -u" in concern.message) == ("stalled", True)
