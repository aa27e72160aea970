"""Real jobs that need a folder keep it, whichever part of their submission this Slurm tells."""

import re
import shutil

import pytest
import yaml

from tests.support import until
from tests.support.runs.finished_run import FLAGS, FinishedRun, configure


@pytest.fixture
def transport():
    return "local"


@pytest.fixture
def run(alpha, folder):
    configure(folder, hub={"kind": "folder", "path": "~/hub"})
    return FinishedRun(alpha.folder, alpha.unique("job"), trials=1)


def clean(cli, run):
    return cli("cleanup", "run", run.root, *FLAGS, "--yes", "--delete", run.job, "--json")


def named(answer):
    return set(re.findall(r"alpha:(\d+) \(", answer.json["error"] or ""))


def sbatch(cluster, *words):
    cluster._submitted.append(cluster.run("sbatch", "--parsable", *words))
    return cluster._submitted[-1]


def set_up(folder, more):
    path = folder / "cluster_configs" / "alpha.yaml"
    values = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(values | {"setup": f"{values['setup']}; {more}"}))


def test_running_held_dependent_and_array_jobs_keep_the_folder_until_they_have_gone(alpha, cli, run):
    script = alpha.file("#!/bin/sh\nsleep 600\n")
    (alpha.folder / "best").symlink_to(run.policy)
    running = sbatch(alpha, script, f"trainer.resume_path={run.root}/{run.job}/checkpoints")
    users = {
        running,
        alpha.submit("held", "--hold", then=f"evaluate {run.job}/{run.job}/exports"),
        alpha.submit("array", "--hold", "--array=1-500", then="evaluate --model=best"),
        sbatch(alpha, f"--dependency=afterok:{running}", "--wrap", f"cd {run.root.parent} && evaluate '{run.job}'"),
        alpha.submit("inside", "--hold", f"--chdir={run.root}/logs"),
        sbatch(alpha, "--hold", "--array=1-3", f"--output={run.root}/%a.txt", script),
        sbatch(alpha, "--hold", "-n1", ":", "-n1", script, run.policy),
    }
    for path in alpha.folder.glob("file*"):
        path.write_text("#!/bin/sh\n")  # what counts is the script as it was submitted
    sbatch(alpha, "--hold", script, f"{run.root}2")
    alpha.wait_for(running, "RUNNING")
    answer = clean(cli, run)
    assert (answer.status, answer.json["complete"], named(answer), run.log.exists()) == (1, True, users, True), (
        answer.err
    )
    assert f"alpha:{running} (" in cli("cleanup", "plan", run.root).out
    alpha.run("scancel", *users)
    alpha.wait_for(running, "CANCELLED")
    answer = clean(cli, run)
    assert (run.root.exists(), "a checkpoint is shared" in answer.err) == (True, True), answer.err
    (alpha.folder / "best").unlink()
    answer = clean(cli, run)
    assert (answer.json["deleted"], run.root.exists()) == (True, False), answer.err


def test_a_running_step_shows_a_path_that_only_its_jobs_environment_has(alpha, cli, run):
    if "SubmitLine" not in alpha.run("sacct", "--helpformat"):
        pytest.skip("this Slurm does not record the command lines of steps")
    script = alpha.file('#!/bin/sh\nsrun tail -f "$WATCHED"\n')
    alpha._submitted.append(job := alpha.run("env", f"WATCHED={run.log}", "sbatch", "--parsable", script))
    until(lambda: "tail -f" in alpha.run("sacct", "-P", "-j", job, "-o", "SubmitLine"))
    assert (named(clean(cli, run)), run.log.exists()) == ({job}, True)


def test_an_interactive_job_has_no_script_and_does_not_keep_the_folder(alpha, cli, run):
    name = alpha.unique("shell")
    alpha.run("salloc", "--no-shell", "-J", name)
    try:
        answer = clean(cli, run)
    finally:
        alpha.run("scancel", f"--name={name}")
    assert answer.json["deleted"], answer.err


def test_accounting_that_is_down_keeps_the_folder_and_a_site_without_any_does_not(alpha, cli, run, folder, home):
    conf = (alpha.lab / "alpha" / "slurm.conf").read_text()
    (home / "bin").mkdir()
    (home / "bin/sacct").write_text(f'#!/bin/sh\nSLURM_CONF={home}/sacct.conf exec {shutil.which("sacct")} "$@"\n')
    (home / "bin/sacct").chmod(0o755)
    set_up(folder, f'PATH={home}/bin:"$PATH"')

    port = re.search(r"AccountingStoragePort=(\d+)", conf)
    (home / "sacct.conf").write_text(
        conf.replace(port[0], f"AccountingStoragePort={int(port[1]) + 1}")
    )  # the lab's, unused
    answer = clean(cli, run)
    assert (answer.status, run.log.exists()) == (3, True) and "accounting does not answer" in answer.json["error"]

    (home / "sacct.conf").write_text(re.sub(r"(?m)^AccountingStorage.*", "", conf))
    held = alpha.submit("held", "--hold", then=f"evaluate {run.policy}")
    reading = alpha.submit("reading", "--hold", f"--input={run.log}")
    assert named(clean(cli, run)) == {held, reading}
    alpha.run("scancel", held, reading)
    assert clean(cli, run).json["deleted"]
