import os
import shlex
from pathlib import Path

import pytest
import yaml

from tests.support import until
from tests.support.sites import checkouts
from tests.support.sites.checkouts import row_of
from tests.support.sites.host import Box, is_running
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs


@pytest.fixture
def ledger(home, folder):
    (folder / "config.yaml").write_text(yaml.safe_dump({"ledger": {"path": str(home / "ledger")}}))
    return checkouts.ledger(home / "ledger")


@pytest.fixture
def launch(cli, alpha):
    """Jobs are cancelled afterwards, or by `stop`, since the lab has only eight GPUs."""
    jobs = []

    def run(*words, stop=True):
        answer = cli("launch", *words, "--yes", "--json", "--timeout", "150s")
        if job := answer.json.get("job"):
            alpha.run("scancel", job) if stop else jobs.append(job)
        return answer

    yield run
    for job in jobs:
        alpha.run("scancel", job)


@pytest.mark.parametrize("transport", ["local"])
def test_the_moleworks_launchers_go_from_launch_to_verified_and_a_changed_snapshot_does_not(
    alpha, home, ledger, launch, cli
):
    tree = checkouts.moleworks(home / "tree", alpha.folder, f"export SLURM_CONF={alpha.lab}/alpha/slurm.conf")
    keys = [f"worktree={tree}", "python=/usr/bin/python3", "seed=7"]
    for recipe in ("moleworks", "moleworks-shared-turn", "moleworks-partially-dug", "moleworks-no-aoa"):
        answer = launch(recipe, *keys)
        assert (answer.status, answer.json["verdict"]) == (0, "verified"), answer.err
        row = row_of(ledger, job := answer.json["job"])
        assert all(word in row for word in ("RUNNING", "| w1 |", "2026-01-01_00-00-00_s", "logs/rsl_rl/dig", recipe))
        assert answer.json["report"].startswith(f"{job} | 2026-01-01_00-00-00_s")

    changed = launch("moleworks", *keys, 'env.BEFORE=echo pass >>"$snapshot/scripts/rsl_rl/train.py"')
    assert (changed.status, changed.json["verdict"]) == (1, "failed")
    assert "scripts/rsl_rl/train.py" in changed.json["headline"]
    assert "FAILED_INVALID: contract" in row_of(ledger, changed.json["job"])
    assert cli("gate", f"alpha:{changed.json['job']}", "--json").json["verdict"] == "failed"

    crashed = launch("moleworks", *keys, "purpose=startup", "env.CRASH=no warp")
    assert (crashed.json["cause"], crashed.json["wandb_run"]) == ("import_error", None)
    assert "FAILED_INVALID" in row_of(ledger, crashed.json["job"], "done.md")

    before = (ledger / "running.md").read_text()
    refused = launch("moleworks", *keys, "partition=nowhere")
    assert (refused.status, refused.json["job"]) == (1, None)
    assert "Invalid partition name specified" in refused.json["error"]
    assert set((ledger / "running.md").read_text().splitlines()) <= set(before.splitlines())


def test_terra_trains_in_a_workspace_of_the_intended_files_and_a_wrong_device_count_fails(alpha, home, ledger, launch):
    baselines, venv = checkouts.terra(home), checkouts.venv(alpha.folder / "venv")
    checkouts.write(home / "terra", {"terra/env.py": "REWARD = 2\n", "terra/state.py": "SIZE = 2\n", "notes.txt": "x"})
    keys = [f"baselines={baselines}", f"venv={venv}", f"dataset={alpha.folder}", "files=terra/terra/env.py"]
    keys += ["python=/usr/bin/python3", "gpu=rtx_3090", f"env.PATH={venv}/bin:/usr/bin:/bin"]

    answer = launch("terra-solo", *keys, f"workspace={alpha.folder}/a")
    assert (answer.status, answer.json["verdict"]) == (0, "verified"), answer.err
    assert "| RUNNING | t1 |" in row_of(ledger, answer.json["job"])
    same = {one["key"]: one["same"] for one in answer.json["effective"]}
    assert (same["lr"], same["gamma"], same["clip_eps"]) == (True, False, None)
    assert "gamma is 0.99, not 0.9984" in row_of(ledger, answer.json["job"])
    there = alpha.folder / "a" / "terra"
    assert [(there / "terra" / name).read_text() for name in ("env.py", "state.py")] == ["REWARD = 2\n", "SIZE = 1\n"]
    assert not (there / "notes.txt").exists()
    assert next((there.parent / "logs").glob("slurm-*.out")).read_text().count("PASS") == 5

    assert "no isolated workspace" in launch("terra-solo", *keys, f"workspace={alpha.folder}/a").json["error"]
    skip = ["--waive", "ppo-mask,terminal-backfill,model-policy,state-action-mask,synthetic-env-action-mask"]
    for devices in (2, 8):
        wrong = launch("terra-solo", *keys, *skip, f"workspace={alpha.folder}/{devices}", f"env.DEVICES={devices}")
        assert (wrong.status, wrong.json["verdict"], wrong.json["cause"]) == (1, "failed", "no_gpu")
        log = next((alpha.folder / str(devices) / "logs").glob("slurm-*.out"))
        assert ("Mixed Agent" in log.read_text()) == (devices > 4)


@pytest.mark.timeout(300)
def test_an_rlinf_chain_outlives_its_time_limit_and_stays_dead_after_a_cancel(alpha, ledger, launch, cli):
    name, repo = alpha.unique("rlpd"), checkouts.rlinf(alpha.folder / "RLinf")
    repo.chmod(0o777)
    keys = [f"repo={repo}", f"name={name}", "partition=gpu.24h", "cpus=1", "memory=1G", "gpu=rtx_4090"]
    answer = launch("rlinf-rlpd", *keys, stop=False)
    assert (answer.status, answer.json["verdict"]) == (0, "verified"), answer.err
    first = answer.json["job"]
    assert name in row_of(ledger, first)

    def chain():
        return sorted(alpha.run("squeue", "-h", "-t", "all", "-n", name, "-o", "%i").split(), key=int)

    alpha.run("scontrol", "update", f"JobId={first}", "TimeLimit=2")
    second = until(lambda: chain()[1:], seconds=120)[0]
    try:
        log = repo / f"slurm-{second}.out"
        until(lambda: log.exists() and "Global Step" in log.read_text())
        assert "checkpoints/global_step_1000\n" in log.read_text()
        gate = cli("gate", f"alpha:{second}", "--json").json
        assert (gate["verdict"], gate["contract"][0]["holds"]) == ("verified", True)
    finally:
        alpha.run("scancel", second)
    alpha.wait_for(second, "CANCELLED")
    assert chain() == [first, second]


@pytest.mark.parametrize("how", ["option", "directive", "recipe"])
def test_resubmitting_one_task_of_an_array_submits_that_task_alone(alpha, launch, cli, how):
    name = alpha.unique("array")
    directive = "" if how == "option" else "#SBATCH --array=0-2\n"
    text = f'#!/bin/bash\n#SBATCH -J {name}\n{directive}echo "$SLURM_ARRAY_TASK_ID $*" >>ran-$SLURM_ARRAY_JOB_ID\n'
    script = checkouts.write(alpha.folder, {"array.sh": text}) / "array.sh"
    if how == "recipe":
        first = launch(
            "script", f"script=cluster:{script}", f"folder={alpha.folder}", "args=-a 7", "--no-wait", stop=False
        )
        assert "an array of 3 runs" in first.err
        job = first.json["job"]
    else:
        job = alpha.run("sbatch", "--parsable", *(["-a", "0-2"] if how == "option" else []), script, "-a", "7")
    until(lambda: alpha.state(job).split() == ["COMPLETED"] * 3)
    until(lambda: cli("launch", "--again", f"alpha:{job}_1", "--dry-run").status == 0)  # sacct is late
    again = launch("--again", f"alpha:{job}_1", stop=False)
    assert (again.status, again.json["array"]) == (0, "1"), again.err
    assert alpha.run("squeue", "-h", "-t", "all", "-j", again.json["job"], "-o", "%i") == f"{again.json['job']}_1"
    assert (alpha.folder / f"ran-{again.json['job']}").read_text() == "1 -a 7\n"


CONVERTER = """import os, shutil, sys
flags = dict(zip(sys.argv, sys.argv[1:]))
assert os.environ["CUDA_VISIBLE_DEVICES"] and os.path.isfile(flags["--traj-path"])
shutil.copytree("demos", flags["--output-dir"])
if "--badly" in sys.argv:
    open(flags["--output-dir"] + "/trajectory_index.json", "w").write("{}")
"""


def test_demos_are_converted_in_a_gpu_job_and_the_buffer_that_it_leaves_is_checked(alpha, launch):
    repo = checkouts.write(checkouts.rlinf(alpha.folder / "RLinf"), {"convert.py": CONVERTER, "raw.h5": "raw"})
    repo.chmod(0o777)
    keys = ["rlinf-demos", f"repo={repo}", "script=convert.py", f"trajectories={repo}/raw.h5"]
    keys += ["partition=gpu.24h", "cpus=1", "memory=1G", "gpu=rtx_4090"]
    kept = launch(*keys)
    assert (kept.json["job"], [one["rule"] for one in kept.json["violations"]]) == (None, ["new-buffer"])
    good = launch(*keys, f"demos={repo}/good", stop=False)
    assert (good.status, good.json["label"]) == (0, "COMPLETED"), good.err
    bad = launch(*keys, f"demos={repo}/bad", "args=--badly", stop=False)
    assert (bad.status, "loads as empty" in bad.json["trouble"]) == (1, True), bad.err


def test_a_real_run_that_trains_with_no_wandb_run_is_a_bad_launch(alpha, ledger, launch, monkeypatch):
    monkeypatch.setattr("rlconsole.launch.follow.WANDB_SECONDS", 1)
    repo = checkouts.rlinf(alpha.folder / "RLinf")
    repo.chmod(0o777)
    keys = [f"repo={repo}", "partition=gpu.24h", "cpus=1", "memory=1G", "gpu=rtx_4090", "env.NO_WANDB=1"]
    answer = launch("rlinf-rlpd", *keys)
    assert (answer.status, answer.json["verdict"]) == (1, "verified"), answer.err
    assert [one["rule"] for one in answer.json["violations"]] == ["real-run-wandb"]
    assert "no W&B run" in answer.err and f"rlconsole cancel alpha:{answer.json['job']}" in answer.err
    assert "breaks real-run-wandb" in row_of(ledger, answer.json["job"])


def test_a_script_is_submitted_once_though_the_connection_drops_and_its_values_stay_text(alpha, home, ledger, launch):
    odd = f"a b; touch {alpha.folder}/made $(id) 'x'"
    text = f'#!/bin/bash\nprintf "%s\\n" "$ODD" "$1"\ncat {alpha.file(logs.skyrl([0.5]))}\nsleep 600\n'
    script = checkouts.write(home, {"job one.sh": text}) / "job one.sh"
    # This sbatch ends the probe that called it, as a dropped connection does.
    dropping = '#!/bin/sh\n/usr/bin/sbatch "$@" >/dev/null\nkill $PPID\n'
    path = checkouts.write(alpha.folder / "bin", {"sbatch": dropping})
    keys = [f"script={script}", f"folder={alpha.folder}", f"name={alpha.unique('once')}", f"env.ODD={odd}"]

    answer = launch("script", *keys, f"args={shlex.quote(odd)}", f"env.PATH={path}:/usr/bin:/bin")
    assert (answer.status, answer.json["verdict"]) == (0, "verified"), answer.err
    assert "Asking whether the job exists" in answer.err
    assert alpha.run("squeue", "-h", "-t", "all", "-n", alpha.unique("once"), "-o", "%i") == answer.json["job"]
    assert (alpha.folder / f"slurm-{answer.json['job']}.out").read_text().startswith(f"{odd}\n{odd}\n")
    assert "RUNNING" in row_of(ledger, answer.json["job"])
    assert not (alpha.folder / "made").exists()


def test_a_script_is_sent_to_a_plain_host_and_followed_and_cancelled(alpha, folder, home, ledger, cli):
    box = Box(alpha.folder)
    alpha.configure(folder, **box.settings())
    script = checkouts.write(home, {"go.sh": f"exec {shlex.join(box.trainer('one'))}\n"}) / "go.sh"
    try:
        keys = [f"script={script}", "cluster=alpha", f"folder={box.folder}", "env.take=a"]
        answer = cli("launch", "script", *keys, "--yes", "--json", "--timeout", "150s")
        assert (answer.status, answer.json["verdict"]) == (0, "verified"), answer.err
        assert "RUNNING" in row_of(ledger, answer.json["job"])
        sent = answer.json["values"]["script"].replace("~", "~rllab")
        assert Path(sent).expanduser().parent.stat().st_mode & 0o077 == 0
        assert cli("cancel", f"alpha:{answer.json['job']}", "--yes").status == 0
        until(lambda: not is_running(box.pid("one")))
    finally:
        box.clear()


def test_the_checkpoints_of_a_terra_run_that_was_submitted_by_hand_are_synced_and_continued(alpha, folder, home, cli):
    (folder / "config.yaml").write_text(f"results: {{folder: {home}}}")
    checkouts.write(alpha.folder, {f"kept/{name}.pkl": name for name in ("mine_update_000001", "mine", "mine2")})
    os.utime(alpha.folder / "kept/mine_update_000001.pkl", (1, 1))
    printed = "wandb: Syncing run mine\nMixed Agent Training - Devices: 4, Updates: 9\n" + "Steps/s: 4.5\n" * 3
    job = alpha.submit(alpha.unique("terra"), prints=printed, then="sleep 600 # --checkpoint_dir kept")
    until(lambda: find_run(cli, job, lambda run: run["step"] == 3))

    for words, names in ((["--checkpoint", "latest"], {"mine"}), ([], {"mine", "mine_update_000001"})):
        assert cli("sync", f"alpha:{job}", *words).status == 0
        assert {path.stem for path in home.rglob("*.pkl")} == names
    words = ["--again", f"alpha:{job}", "--from", "latest", "--dry-run", "--json"]
    values = until(lambda: cli("launch", *words).json.get("values"))  # the submit line reaches sacct late
    assert values["checkpoint"] == f"{alpha.folder}/kept/mine.pkl"
