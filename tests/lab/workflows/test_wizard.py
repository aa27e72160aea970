"""The wizard by keys in tmux, over SSH, with a worker that `cluster setup` installed for the lab's account."""

import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from rlconsole.cleanup.state.lease import Heartbeat, latest
from rlconsole.cleanup.traces import trace_shards
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.config.settings import load_config
from rlconsole.demo.trials import write_trial
from rlconsole.errors import Refused
from rlconsole.fleet.fleet import Fleet
from rlconsole.ui.table.columns import PUBLISHED
from tests.support import RLCONSOLE, program, until
from tests.support.driving.tmux import Pane
from tests.support.runs.finished_run import BASE, DATASET, FinishedRun, configure, leaked, rows, tree
from tests.support.servers.hub_server import TOKEN
from tests.support.servers.relay import Relay
from tests.support.sites.lab_worker import dependencies, lab_accounts_python

pytestmark = [pytest.mark.xdist_group("worker"), pytest.mark.timeout(300)]
SHARD = 2_500_000


class Scene:
    def __init__(self, alpha, folder, hub, cli):
        program("tmux")
        self.alpha, self.hub, self.cli, self._folder = alpha, hub, cli, folder
        self.python = lab_accounts_python(alpha)
        self.own = alpha.folder.parent / "worker"
        configure(folder, registry={"kind": "sqlite", "path": str(alpha.folder / "registry.db")})

    def configure(self, then="", **worker):
        token = self.alpha.file(TOKEN)
        variables = f"PYTHONPATH={dependencies(self.own.parent)} PIP_NO_INDEX=1"
        setup = f"export {variables} HF_ENDPOINT={self.hub.url} HF_TOKEN_PATH={token}; cat {token}; {then}"
        worker = {"folder": str(self.own), "python": self.python, "setup": setup, **worker}
        self.alpha.configure(self._folder, setup=f"export XDG_STATE_HOME={self.alpha.folder}/state", worker=worker)

    def finish_a_run(self, **options):
        alpha = self.alpha
        run = self.run = FinishedRun(alpha.folder, alpha.unique("job"), shard_bytes=SHARD, **options)
        subprocess.run(["chown", "-R", "rllab", run.root], check=True)
        ended = alpha.submit(run.job, f"--output={run.root}/logs/%x_%j.out", prints=run.log.read_text(), then="true")
        alpha.wait_for(ended, "COMPLETED")
        run.log.unlink()
        self.weights = tree(run.policy)

    def install(self):
        answer = self.cli("cluster", "setup", "alpha", "--yes")
        assert answer.status == 0, answer.err

    def open(self, pane, mark):
        pane.see("rlconsole")
        pane.press("/")
        pane.type(self.run.job)
        until(lambda: re.search(rf"{self.run.job[-6:]}( [↻+]\d)* {mark}", pane.text()), describe=pane.text)
        pane.press("c")

    def publish(self, pane):
        pane.see("enter review", "✔ Hub")
        pane.press("Enter", "p")
        for question in (f"Publish {self.run.job}?", "Publish with"):
            pane.see(question, "n  No")
            pane.press("y")

    def delete(self, pane):
        while "enter delete" not in (screen := pane.see_any("enter delete", "n  No", "r retry")):
            assert "r retry" not in screen, screen
            pane.press("y")
        assert self.run.root.exists()
        pane.press("Enter")
        pane.see(f"Type {self.run.job}", "this on alpha")
        pane.type(self.run.job)
        pane.see("Published, verified and deleted.")
        model, dataset = self.hub.files(self.run.model), self.hub.files(self.run.dataset, "dataset")
        assert (self.weights.items() <= model.items(), leaked(model, dataset)) == (True, [])
        assert not self.run.root.exists()
        logs = [one.read_text() for one in self.alpha.folder.glob("state/rlconsole/cleanups/*/*.log")]
        assert (bool(logs), TOKEN in "".join(logs)) == (True, False), "the setup printed it"
        return rows(dataset)

    @property
    def beat(self):
        path = latest(map(str, self.alpha.folder.glob("state/rlconsole/cleanups/*/*")))[1]
        return Heartbeat.parse(Path(path).read_text(), 0)


@pytest.fixture
def scene(alpha, folder, hub, cli, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")  # the laptop has none
    yield Scene(alpha, folder, hub, cli)
    shutil.rmtree(alpha.folder / "state", ignore_errors=True)  # which ends a worker that is left


def test_in_tmux_after_a_version_mismatch_and_with_the_console_and_the_worker_killed_mid_upload(scene, cli):
    scene.configure(mode="tmux")
    scene.finish_a_run()
    asked = cli("cluster", "setup", "alpha")
    assert (asked.status, "pip install" in asked.err, "nothing was installed" in asked.err) == (1, True, True)
    scene.install()
    installed = next(scene.own.glob("venv/lib/*/site-packages/rlconsole/errors.py"))
    original = installed.read_text()
    installed.write_text(original + "\n")
    held, go_on = threading.Event(), threading.Event()
    scene.hub.fault("PUT /store/", lambda: held.set() or (go_on.wait(200) and None), times=99, after=1)

    with Pane(RLCONSOLE, size=(80, 24)) as pane:
        scene.open(pane, PUBLISHED["not published"])
        pane.see("Set up the worker", "n  No")
        pane.press("n")
        pane.see("its worker is", "Or run")
        installed.write_text(original)
        pane.press("r")
        scene.publish(pane)
        assert held.wait(60)
        pane.see("uploading", " of 5")
        os.kill(pane.pid, signal.SIGKILL)
    with Pane(RLCONSOLE, size=(80, 24)) as pane:
        scene.open(pane, PUBLISHED["publishing"])
        pane.see("uploading")
        assert Path(f"/proc/{scene.beat.pid}").owner() == "rllab"
        os.kill(scene.beat.pid, signal.SIGKILL)
        go_on.set()
        pane.see("The worker is dead", "r resume")
        pane.press("r")
        assert len(scene.delete(pane)) == 7


def test_as_a_job_whose_array_exports_the_same_rows_as_one_process(scene, home):
    count = trace_shards.TRIALS_A_SHARD + 5
    scene.configure(mode="job", sbatch=["--time=10"], trials_a_task=trace_shards.TRIALS_A_SHARD)
    scene.finish_a_run(trials=count - 3)
    for number in range(3):
        write_trial(scene.run.trials / "eval_sessions" / "step-10", number)
    subprocess.run(["chown", "-R", "rllab", scene.run.trials], check=True)
    scene.install()
    names, out = trace_shards.list_trials(scene.run.trials), home / "one-process"
    for index in range(trace_shards.shard_count(names)):
        trace_shards.export_shard(scene.run.trials, names, index, out, home / "work")
    with Pane(RLCONSOLE, size=(80, 24)) as pane:
        scene.open(pane, PUBLISHED["not published"])
        scene.publish(pane)
        published = scene.delete(pane)
    assert (len(published), published) == (count, rows(tree(out)))
    assert len(list(scene.alpha.folder.glob("state/rlconsole/cleanups/*/array-*.log"))) == 2
    name = next(scene.alpha.folder.glob("state/rlconsole/cleanups/*")).name[-10:]
    assert scene.alpha.run("sacct", "-nX", "-o", "JobID", f"--name=rlconsole-cleanup-{name}")


def test_a_setup_that_fails_only_on_the_compute_node_is_named_as_the_cause(scene):
    scene.configure(mode="job", then='[ -z "$SLURM_JOB_ID" ] || . /no/secrets.env')
    scene.finish_a_run()
    scene.install()
    with Pane(RLCONSOLE, size=(80, 24)) as pane:
        scene.open(pane, PUBLISHED["not published"])
        pane.see("enter review", "✔ Hub")
        pane.press("Enter", "p")
        pane.see(f"Publish {scene.run.job}?", "n  No")
        pane.press("y")
        pane.see("did not start", "'worker.setup' failed", "r retry")


def test_a_worker_that_cannot_run_is_told_from_one_that_is_not_installed(scene, folder):
    scene.own = scene.alpha.folder / "broken"
    scene.configure(then="echo")
    with Fleet(load_config(folder)) as fleet:
        with pytest.raises(Refused, match="no worker is installed"):
            WorkerClient(fleet, "alpha").check_build()
        (python := scene.own / "venv" / "bin" / "python").parent.mkdir(parents=True)
        python.write_text("#!/bin/sh\necho libpython3.so: cannot open shared object file >&2; exit 127\n")
        python.chmod(0o755)
        with pytest.raises(Refused, match=r"does not run \(libpython3.*worker.setup"):
            WorkerClient(fleet, "alpha").check_build()


def test_as_a_job_whose_uploads_all_pass_through_the_tunnel(scene):
    alpha = scene.alpha
    key = alpha.file((alpha.lab / "id").read_bytes())
    shutil.chown(key, "rllab")
    key.chmod(0o600)
    port = int(re.search(r"Port (\d+)", (alpha.lab / "ssh_config").read_text())[1])
    with Relay(port) as relay:
        known = [f"-oHostKeyAlias=[127.0.0.1]:{port}", f"-oUserKnownHostsFile={alpha.lab / 'known_hosts'}"]
        scene.configure(mode="tunnel", tunnel=[*known, "-i", str(key), "-p", str(relay.port), "127.0.0.1"])
        scene.finish_a_run()
        scene.install()
        with Pane(RLCONSOLE, size=(80, 24)) as pane:
            scene.open(pane, PUBLISHED["not published"])
            scene.publish(pane)
            assert len(scene.delete(pane)) == 7
    assert relay.sent > sum(map(len, scene.hub.objects.values())) > 2 * SHARD


def test_from_no_worker_and_no_settings_to_a_cleaned_run(scene, alpha, folder, hub, cli):
    scene.configure(mode="tmux", folder=str(alpha.folder / "worker"))
    (folder / "config.yaml").unlink()
    scene.finish_a_run()
    run = scene.run
    place = f"alpha:{run.root}"
    assert "rlconsole cluster setup alpha" in cli("cleanup", "plan", place).err

    with Pane(RLCONSOLE, size=(80, 24)) as pane:
        scene.open(pane, ".*verified")
        pane.see("Set up the worker on alpha?", "n  No")
        pane.press("n")
        pane.see("Press r to set it up")
        assert not (alpha.folder / "worker").exists()
        pane.press("r")
        pane.see("Set up the worker on alpha?", "n  No")
        pane.press("y")
        until(lambda: "enter review" in pane.text(), 200, describe=pane.text)
        pane.see("Not known yet")
        pane.press("Enter")
        pane.see("Where should models be published?")
        pane.press("Enter")
        pane.see("OWNER/JOB-STEP")
        pane.type("acme")
        pane.see("Remember this?", "n  No")
        pane.press("y")
        pane.see(f"acme/{run.job}-10", "p publish")

    flags = ("--base-model", BASE, "--dataset", DATASET, "--json")
    assert cli("cleanup", "plan", place, *flags).json["model_repo"] == f"acme/{run.job}-10"
    assert "this run is called" in cli("cleanup", "run", place, *flags, "--yes", "--delete", "other").err
    unconfirmed = cli("cleanup", "run", place, *flags)
    assert (unconfirmed.status, "not confirmed" in unconfirmed.json["error"]) == (1, True)
    published = cli("cleanup", "run", place, *flags, "--yes")
    assert (published.status, published.json["complete"], run.root.exists()) == (0, True, True), published.err
    assert scene.weights.items() <= hub.files(f"acme/{run.job}-10").items()
    cleaned = cli("cleanup", "run", place, *flags, "--yes", "--delete", run.job)
    assert (cleaned.status, cleaned.json["deleted"], run.root.exists()) == (0, True, False), cleaned.err
    assert cli("cleanup", "status", place, "--json").json["state"] == "cleaned"
