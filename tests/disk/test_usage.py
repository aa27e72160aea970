"""`disk`, and the warnings of a disk that fills."""

import os
import time

import pytest

from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall import conditions
from tests.support.runs import saved_runs
from tests.support.runs.finished_run import FinishedRun
from tests.support.runs.saved_runs import snapshot, verl_log, write
from tests.support.texts import logs


def size(folder):
    return sum(len(data) for data in snapshot(folder).values() if isinstance(data, bytes))


def by_name(answer):
    assert answer.status == 0, answer.err
    return {run["name"]: run for run in answer.json["runs"]}


def test_forgotten_runs_are_listed_by_size_with_what_a_prune_would_free(cli, queue, home, root, saved):
    saved_runs.rsl_rl_run(home / "runs" / "rsl_rl" / "dig" / "seed_1")
    FinishedRun(home / "runs", trials=1)
    write(home / "runs" / "crashed" / "train.log", logs.rsl_rl(0, 1))
    write(home / "runs" / "data" / "set.npy", "no run")
    root.with_name("latest").symlink_to(root)
    saved_runs.age(home / "runs")
    queue.configure(run_folders=["~/runs"])
    runs = by_name(cli("disk", "--json"))
    assert list(runs) == ["ppo", "seed_1", "job-a", "crashed"]
    assert (runs["ppo"]["cluster"], runs["ppo"]["folder"], runs["ppo"]["bytes"]) == ("site", str(root), size(root))
    assert "step 30 (best" in runs["ppo"]["why"] and runs["crashed"]["freeable_bytes"] == 0
    for name in ("ppo", "job-a", "seed_1"):
        before = size(runs_folder := home / "runs")
        assert cli("prune", runs[name]["target"], "--delete", name).status == 0
        assert before - size(runs_folder) == runs[name]["freeable_bytes"] > 0


def test_a_folder_stands_for_its_runs_and_a_run_of_the_table_is_listed_once(cli, queue, home, root, saved):
    job = queue.add("known", "COMPLETED", log=verl_log(root / "checkpoints"))
    queue.add("eval", script=f"evaluate {saved[10]}")
    for target in (home / "runs", f"site:{root}", job):
        (run,) = by_name(cli("disk", target, "--json")).values()
        assert (run["target"], run["freeable_bytes"]) == (job, 2 * size(saved[20]))


def test_what_is_not_known_is_not_zero_and_a_cut_count_says_so(cli, queue, root, saved, monkeypatch):
    queue.add("silent", "COMPLETED", log="hello\n")
    assert by_name(cli("disk", "--json"))["silent"]["bytes"] is None
    monkeypatch.setattr("rlconsole.cluster.sizes.FOLDER_ENTRIES", 1)
    assert "≥" in cli("disk", root).out
    assert cli("disk", "site:/no/such/folder").status == 2


def view_of(folder):
    with Fleet(load_config(folder)) as fleet:
        return fleet.refresh()[0]


def test_a_full_quota_is_reported_when_no_job_runs(cli, queue, folder):
    queue.configure(quota_command=["echo", "/scratch 960 1000 0 - 1 0 0 -"])
    said = "your quota on /scratch is 96% full"
    assert said in cli("disk").out and said in cli("runs").err
    assert any(said in condition.message for condition in conditions.of_disks(view_of(folder)))


@pytest.mark.parametrize(
    ("room", "total", "said"),
    [(0.5, 500, "next save, of 6.8 kB, will not fit"), (4.5, 500, "only 4 more saves"), (4.5, 80, ""), (9, 500, "")],
)
def test_a_running_run_is_warned_before_its_saves_stop_fitting(queue, folder, root, saved, room, total, said):
    for step, path in saved.items():  # one save an hour
        for file in snapshot(path):
            os.utime(file, (time.time() - (51 - step) * 360,) * 2)
    free = int(room * size(saved[50]) / 1024)
    queue.configure(quota_command=["echo", f"{root} 10 {10 + free} 0 - 1 0 0 -"])
    queue.add("live", "RUNNING", log=verl_log(root / "checkpoints", 55, total))
    (run,) = view_of(folder).runs
    warnings = [concern.message for concern in run.health.concerns if "save" in concern.message]
    assert [said in warning for warning in warnings] == ([True] if said else [])
