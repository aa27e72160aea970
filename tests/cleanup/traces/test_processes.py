"""An export on several cores."""

import os
import subprocess
import sys

import pytest

from rlconsole.cleanup.traces import job_array, processes, trace_shards
from rlconsole.demo.trials import write_trial
from rlconsole.errors import Refused
from tests.support import until


@pytest.fixture
def task(tmp_path):
    """Makes an export of two shards, one for each split."""
    for folder in ("trials", "trials/eval_sessions"):
        write_trial(tmp_path / folder, 0, says=f"hf_{'aB3d' * 9}")
    trials = trace_shards.list_trials(tmp_path / "trials")
    return lambda name: job_array.ExportTask(f"{tmp_path}/trials", trials, f"{tmp_path}/{name}", f"{tmp_path}/{name}-w")


def test_several_processes_write_what_one_does(task, tmp_path):
    alone = list(processes.each_shard(task("alone").export, range(2), 1))
    assert list(processes.each_shard(task("shared").export, range(2), 2)) == alone
    assert all(shard.finding_count for shard in alone)
    for shard in alone:
        assert (tmp_path / "shared" / shard.file).read_bytes() == (tmp_path / "alone" / shard.file).read_bytes()


def test_a_refusal_and_a_death_in_another_process_are_explained(task, tmp_path):
    trace_shards.write_secret_sources(tmp_path / "out-w", [], [], ["a secret that no file holds"])
    with pytest.raises(Refused, match="changed during the cleanup"):
        list(processes.each_shard(task("out").export, range(2), 2))
    with pytest.raises(Refused, match="was killed"):
        list(processes.each_shard(os._exit, [1], 2))


def test_no_process_outlives_a_killed_export(tmp_path):
    (tmp_path / "waits.py").write_text(
        "import time\ndef wait(_):\n    print('waiting', flush=True)\n    time.sleep(60)\n"
    )
    program = f"import waits, {processes.__name__} as processes; list(processes.each_shard(waits.wait, [0], 2))"
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stdout=subprocess.PIPE) as export:
        assert export.stdout.readline() == b"waiting\n"
        export.kill()
        os.set_blocking(export.stdout.fileno(), False)
        until(lambda: export.stdout.read() == b"")  # its children hold the pipe for as long as they live


@pytest.mark.parametrize(("variables", "cores"), [({}, 4), ({"CPUS_ON_NODE": "1"}, 1), ({"CPUS_PER_TASK": "99"}, 16)])
def test_a_job_uses_its_own_cores_and_a_login_node_gives_a_few(monkeypatch, variables, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "environ", {f"SLURM_{name}": value for name, value in variables.items()})
    assert processes.cores_given() == cores
