"""Jobs that share a name or an id, on real Slurm."""

import shutil

import pytest

from tests.support import until
from tests.support.runs.finished_run import FLAGS, FinishedRun, configure
from tests.support.sites.lab import Cluster
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs

OUT_OF_MEMORY = logs.traceback("torch.OutOfMemoryError: CUDA out of memory")


class Launcher:
    """One script for every job. It prints the file that its argument or $SEED names, and ends as that file's twin."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, cluster.unique("same")
        self.script = cluster.file('#!/bin/bash\nwork=${1:-$SEED}\ncat "$work.log"\n. "./$work.end"\n')

    def plan(self, work, prints="", then="sleep 600"):
        (self.cluster.folder / f"{work}.log").write_text(prints)
        (self.cluster.folder / f"{work}.end").write_text(then)

    def submit(self, *options, work=None):
        return self.cluster.sbatch("-J", self.name, *options, self.script, *filter(None, [work]))

    def run_to(self, state, *options, work=None):
        job = self.submit(*options, work=work)
        self.cluster.wait_for(job, state)
        return job


@pytest.fixture
def launcher(alpha):
    return Launcher(alpha)


def rows(cli, *jobs):
    runs = [run for run in cli("runs", "--json").json["runs"] if set(jobs) & set(run["jobs"])]
    return sorted(((run["jobs"], run["state"]) for run in runs), key=lambda row: int(row[0][0]))


def see(cli, *expected):
    """Accounting takes some seconds to learn a job's submit line."""
    jobs = [job for chain, _ in expected for job in chain]
    until(lambda: rows(cli, *jobs) == list(expected), describe=lambda: rows(cli, *jobs))


def test_a_failed_stage_is_not_hidden_by_the_next_ones_success(launcher, cli):
    launcher.plan("prep", then="exit 1")
    launcher.plan("eval", then="true")
    prep = launcher.run_to("FAILED", work="prep")
    evaluation = launcher.run_to("COMPLETED", work="eval")
    assert rows(cli, prep, evaluation) == [([prep], "FAILED"), ([evaluation], "COMPLETED")]


@pytest.mark.parametrize("given", ["argument", "export", "wrap"])
def test_one_seed_gets_no_credit_for_anothers_steps(alpha, launcher, cli, given):
    def submit(seed):
        if given == "wrap":
            return alpha.sbatch("-J", launcher.name, "--wrap", f"bash {launcher.script} {seed}")
        return launcher.submit(work=seed) if given == "argument" else launcher.submit(f"--export=ALL,SEED={seed}")

    launcher.plan("1", OUT_OF_MEMORY, "exit 1")
    launcher.plan("2", logs.skyrl([0.1, 0.2]))
    alpha.wait_for(first := submit("1"), "FAILED")
    second = submit("2")
    until(lambda: find_run(cli, second, lambda run: run["gate"] == "verified"))
    run = find_run(cli, first)
    assert (run["jobs"], run["gate"], run["cause"]) == ([first], "failed", "gpu_oom")


def test_a_throttled_sweep_has_a_row_and_a_curve_for_each_member(launcher, cli):
    launcher.plan("1", logs.skyrl([0.1, 0.1, 0.1]), "true")
    launcher.plan("2", logs.skyrl([0.9, 0.9]))
    jobs = [launcher.submit("--dependency=singleton", work=seed) for seed in "123"]
    see(cli, ([jobs[0]], "COMPLETED"), ([jobs[1]], "RUNNING"), ([jobs[2]], "PENDING"))
    assert until(lambda: find_run(cli, jobs[1], lambda run: run["step"] == 2))["ema"] == pytest.approx(0.9)


def test_a_retry_that_begins_later_and_its_queued_retries_are_one_row(launcher, cli):
    launcher.plan("1", OUT_OF_MEMORY, "exit 1")
    jobs = [launcher.run_to("FAILED", work="1")]
    jobs.append(launcher.submit("--begin=now+1hour", "--time", "30", "-p", "gpu.4h", work="1"))
    jobs.append(launcher.submit(f"--dependency=afterany:{jobs[-1]}", work="1"))
    other = launcher.submit(f"--dependency=afterany:{jobs[-1]}", work="eval")
    see(cli, (jobs, "PENDING"), ([other], "PENDING"))

    launcher.plan("1", logs.skyrl([0.5]))
    launcher.cluster.start_soon(jobs[1])
    until(lambda: find_run(cli, jobs[1], lambda run: run["gate"] == "verified"))
    see(cli, (jobs, "RUNNING"), ([other], "PENDING"))


def test_other_arguments_fold_once_the_log_resumes(launcher, cli):
    launcher.plan("start", logs.skyrl([0.1, 0.2, 0.3]), "exit 1")
    launcher.plan("resume", logs.skyrl([0.3, 0.4], first=3))
    first = launcher.run_to("FAILED", work="start")
    see(cli, ([first, launcher.submit(work="resume")], "RUNNING"))


def test_waiting_jobs_are_told_apart_by_what_only_accounting_knows(alpha, launcher, cli):
    if not alpha.keeps_submit_lines:
        pytest.skip("this Slurm keeps no submit lines")
    launcher.plan("1")
    first = launcher.submit("--export=ALL,SEED=1")
    retry, other = (launcher.submit("--dependency=singleton", f"--export=ALL,SEED={seed}") for seed in "12")
    see(cli, ([first, retry], "RUNNING"), ([other], "PENDING"))


@pytest.mark.parametrize("transport", ["local"])
def test_a_cleanup_cancels_the_retry_and_leaves_the_namesake(alpha, launcher, cli, folder):
    run = FinishedRun(alpha.folder, launcher.name)
    configure(folder, hub={"kind": "folder", "path": "~/hub"})
    launcher.plan("train", run.log.read_text(), "true")
    run.log.unlink()
    launcher.run_to("COMPLETED", f"--output={run.root}/logs/%x_%j.out", work="train")
    retry, namesake = launcher.submit("--begin=now+1hour", work="train"), launcher.submit("--hold", work="eval")

    answer = cli("cleanup", "run", run.root, *FLAGS, "--yes", "--delete", run.job)

    assert [alpha.state(retry), alpha.state(namesake)] == ["CANCELLED", "PENDING"]
    assert (answer.status, run.root.exists(), f"alpha:{namesake}" in answer.err) == (1, True, True), answer.err


@pytest.mark.parametrize("transport", ["local"])
def test_a_cleanup_leaves_an_evaluation_that_waits_under_the_runs_name(alpha, cli, folder):
    run = FinishedRun(alpha.folder, alpha.unique("job"), trials=1)
    configure(folder, hub={"kind": "folder", "path": "~/hub"})

    def submit(script, text, *options):
        (path := alpha.folder / script).write_text(f"#!/bin/sh\n{text}\n")
        alpha._submitted.append(alpha.run("sbatch", "--parsable", "-J", run.job, *options, path))
        return alpha._submitted[-1]

    log = run.log.rename(alpha.folder / "printed")
    alpha.wait_for(submit("link1.sh", f"cat {log}", f"--output={run.root}/logs/%x_%j.out"), "COMPLETED")
    retry = submit("link2.sh", f"train {run.root}", "--hold")
    evaluation = submit("evaluate.sh", f"evaluate {run.policy}", "--dependency=singleton", "--hold")

    answer = cli("cleanup", "run", run.root, *FLAGS, "--yes", "--delete", run.job)

    assert [alpha.state(retry), alpha.state(evaluation)] == ["CANCELLED", "PENDING"]
    assert (answer.status, run.root.exists(), f"alpha:{evaluation} (" in answer.err) == (1, True, True), answer.err


def unverified(cli, home, *cells):
    lines = "".join(f"| {cluster} | {job} | RUNNING |\n" for cluster, job in cells)
    (home / "running.md").write_text(f"| Cluster | Job | State |\n|---|---|---|\n{lines}")
    answer = cli("ledger", "diff", "--json", "--ledger", home).json
    moved = [change["job"] for change in answer["changes"] if change["action"] == "move"]
    return {row["job"]: row["reason"] for row in answer["unverified"]}, moved


@pytest.mark.parametrize("transport", ["local"])
def test_another_users_job_and_another_clusters_row_are_not_yours(alpha, cli, folder, home, monkeypatch):
    shutil.rmtree(folder)
    monkeypatch.setenv("SLURM_CONF", str(alpha.lab / "alpha" / "slurm.conf"))
    theirs = Cluster(alpha.lab, "alpha", "asyncssh").submit("theirs", then="true")
    mine, same_id = (alpha.submit(alpha.unique(name), then="true") for name in ("mine", "other"))
    until(lambda: alpha.run("sacct", "-Xn", "-j", f"{theirs},{mine},{same_id}").count("COMPLETED") == 3)
    # Accounting can hear of a short job's end before its start, and takes it for root's until then.
    until(lambda: "rllab" in alpha.run("sacct", "-Xn", "-j", theirs, "-o", "User"))

    listed = {job["id"] for job in cli("jobs", "--json").json["jobs"]}
    assert (mine in listed, theirs in listed, cli("gate", f"local:{theirs}").status) == (True, False, 2)
    assert unverified(cli, home, ("alpha", theirs), ("Alpha", mine), ("leonardo", same_id)) == (
        {theirs: "no cluster knows its job", same_id: "cluster leonardo is not configured"},
        [mine],
    )


def test_an_ordinary_user_cannot_close_a_row_with_roots_job(alpha, cli, home):
    theirs = Cluster(alpha.lab, "alpha", "local").submit("theirs", then="true")
    until(lambda: "COMPLETED" in alpha.run("sacct", "-Xn", "-j", theirs))
    assert unverified(cli, home, ("alpha", theirs)) == ({theirs: "no cluster knows its job"}, [])
