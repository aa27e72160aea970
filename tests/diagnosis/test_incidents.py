"""Failures in the shapes that PyTorch, NCCL, Ray, the engines, containers and Slurm give them."""

import re
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.probe.logs.scan import select
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.failures.margins import without_margins
from rlconsole.trainers.parsing.state import ParseState
from rlconsole.verdicts.ending.failure import failure
from rlconsole.verdicts.ending.fixes import known_fix
from tests.support.attempts import attempt, job
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made
from tests.support.texts.incidents import ACTOR_DIED, ECC, TORCHRUN, WORKER, by, through_ray
from tests.support.texts.logs import traceback

USER = "user"
CRASH = traceback("KeyError: 'reward'")
KIT = "2026-03-02 10:35:47 [897,001ms] [Error] "


def abort(text):
    return f"terminate called after throwing an instance of 'c10::Error'\n  what():  {text}\n{TORCHRUN}"


def failed(text, **fields):
    ended = attempt(job(1, "FAILED", **{"exit_code": 1, **fields}), text)
    found = failure(ended, 5000)
    return found, known_fix(found, ended)


def as_the_probe_sends(text):
    markers = [asdict(marker) for marker in ParseState().edge_markers(BUILT_IN)]
    data = text.encode()
    spans = select(data, len(data), [{key: value for key, value in marker.items() if value} for marker in markers], {})
    return b"".join(data[start:stop] for start, stop in spans).decode()


PARTS = {
    "<torchrun>\n": TORCHRUN,
    "<through ray>\n": through_ray("").removesuffix("\n"),
    "<traceback>\n": traceback("").removesuffix("\n"),
    "<chained>\n": "\nDuring handling of the above exception, another exception occurred:\n\n",
    "<actor died>": ACTOR_DIED,
    "<worker>": WORKER,
    "<engine>": "(vLLMHttpServer pid=5) (EngineCore_DP0 pid=6) ERROR 03-02 10:02:24 [core.py:718] ",
    "<kit>": KIT,
    "<shell>": "/var/spool/slurmd/job7/slurm_script: line 9: ",
}
INCIDENTS = yaml.safe_load(Path(__file__).with_name("incidents.yaml").read_text())


@pytest.mark.parametrize("incident", INCIDENTS, ids=lambda incident: incident["answer"][2])
def test_a_failure_gets_its_cause_blame_headline_and_fix(incident):
    cause, blame, headline, advice = incident["answer"]
    text = incident["log"]
    for name, part in PARTS.items():
        text = text.replace(name, part)

    found, fix = failed(as_the_probe_sends(text), exit_code=incident.get("exit", 1))

    assert (found.cause, found.blame) == (cause, blame), found.headline
    assert re.search(headline, found.headline)
    assert advice in fix
    assert "traceback" not in fix or "Traceback" in text


PREFIXES = [
    " 3: ",
    "[rank12]: ",
    "[default0]:",
    "[1,0]<stderr>:",
    f"{KIT}[omni.kit.app._impl] [py stderr]: ",
    "2026-03-02T10:35:47Z [1,002ms] [Error] [omni.kit.app._impl] [py stderr]: ",
    "[2026-03-02 10:00:00] ",
    "Mar 02 10:00:00 ",
    "[2026-03-02 10:00:00,712][__main__][ERROR] - ",
    "2026-03-02 10:00:00.123 | ERROR    | train.loop:fit:12 - ",
    "2026-03-02 10:00:00,120\tERROR worker.py:422 -- ",
    "ERROR 03-02 10:02:24 [core.py:718] ",
    "ERROR:absl:",
    "E0302 10:04:11.100000 900 api.py:869] ",
    "\x1b[33m(raylet, ip=10.0.0.6)\x1b[0m ",
    WORKER,
]


@given(st.lists(st.sampled_from(PREFIXES), max_size=4), st.sampled_from(["", "gpu-17: "]))
def test_prefixes_come_off_in_any_nesting(prefixes, innermost):
    found, _ = failed(by("".join(prefixes) + innermost, ECC))
    assert (found.cause, found.headline) == ("gpu_fault", ECC.splitlines()[-1])


@given(st.text("[]():- .0123EINFOrank\t|", min_size=1, max_size=60))
def test_taking_margins_off_leaves_an_end_of_the_line(line):
    text = without_margins(line).text
    assert text
    assert line.endswith(text)


LOOK_ALIKES = [
    "n1:71:71 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB\n",
    "n1:71:71 [0] NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file: No such file or directory\n",
    "n1:71:99 [0] transport/net_ib.cc:115 NCCL WARN NET/IB : mlx5_0:1 Got async event : client reregistration\n",
    "| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |\n",
    "[W302 10:00:00.1 socket.cpp:426] [c10d] The server socket failed (errno: 98 - Address already in use).\n",
    "wandb: Network error (ConnectionError), entering retry loop.\n",
    "rm: cannot remove '/scratch/.nfs01': Stale file handle\n",
    "Lmod has detected the following error: The following module(s) are unknown:\n",
    "CondaError: Run 'conda init' before 'conda activate'\n",
    f"{KIT}[carb.windowing-glfw.plugin] GLFW initialization failed.\n",
    "E0302 10:00:00.1 71 cuda_dnn.cc:8310] Unable to register cuDNN factory\n",
    "INFO:    Converting SIF file to temporary sandbox...\n",
    "[response] Fatal Python error: Segmentation fault\n",
    "2026-03-02 10:00:00,1 - tools - INFO - solve.py: error: the following arguments are required: n\n",
    "+ echo 'FATAL:   container creation failed'\n",
    "ERROR:root:Driver not initialized (amdgpu not found in modules)\n",
    "2026-03-02 10:00:00.1: W bfc_allocator.cc:296] Allocator (GPU_0_bfc) ran out of memory; this is not a failure\n",
    "E0302 10:00:00.1 71 cuda_driver.cc:1] failed to allocate 70GiB: CUDA_ERROR_OUT_OF_MEMORY: out of memory\n",
    "(raylet) [2026-03-02 10:00:00,1 E 7 9] file_system_monitor.cc:111: /tmp/ray is over 95% full\n",
    "[2026-03-02 10:00:00,1 E 7 9] core_worker.cc:837: Failed to establish connection to the metrics exporter agent\n",
    "df: /mnt/old: Stale file handle\n",
    "df: /mnt/old: Transport endpoint is not connected\n",
    "/bin/bash: /env/lib/libtinfo.so.6: no version information available (required by /bin/bash)\n",
    "ERROR: ld.so: object '/x/libtcmalloc.so' from LD_PRELOAD cannot be preloaded: ignored.\n",
    "ERROR: pip's dependency resolver does not currently take into account all the packages that are installed.\n",
    "WARNING: Could not find any nv files on this host!\n",
    "        DRAM Uncorrectable                : 0\n",
    "Double Bit ECC errors: 0\n",
    "'MaxRetryError(HTTPSConnectionPool(host='huggingface.co'))' thrown while requesting HEAD. Retrying in 1s.\n",
    "│ Why did it hang? │ Watchdog caught collective operation timeout │ 0.00 │\n",
    "[response] Could not override 'lr'. Memory access fault by GPU node-1.\n",
    "[prompt] Why does bash say Segmentation fault (core dumped), or Killed?\n",
    by(WORKER, ECC + abort("CUDA error: uncorrectable ECC error") + "FATAL:   container creation failed\n"),
]


@pytest.mark.parametrize("text", LOOK_ALIKES, ids=lambda text: text[-30:])
def test_a_harmless_look_alike_fails_no_job_and_takes_no_blame_for_a_crash(text):
    steps = logs.rsl_rl(0, 1.0) + logs.rsl_rl(1, 1.0)
    for state in ("RUNNING", "COMPLETED"):
        assert failure(attempt(job(1, state), text), 9000) is None
        assert failure(attempt(job(1, state), text + steps), 9000) is None
    found, _ = failed(steps + text + CRASH)
    assert (found.cause, found.blame, found.headline) == ("exception", USER, "KeyError: 'reward'")


def test_a_flood_of_logged_errors_does_not_push_out_a_workers_fault():
    flood = "ERROR:root:the request failed\n" * 100
    assert failed(by(WORKER, ECC) + flood + through_ray(ACTOR_DIED))[0].cause == "gpu_fault"


def test_a_grave_line_explains_a_kill_and_a_logged_error_does_not():
    assert failed("ERROR: CUDA out of memory\n", exit_code=134)[0].cause == "gpu_oom"
    assert failed("ERROR: no metrics\n", exit_code=134)[0].headline == "ended by signal 6"


def test_the_fix_for_a_full_gpu_names_the_trainers_own_settings():
    full = traceback("torch.OutOfMemoryError: CUDA out of memory")
    assert "micro_batch_size" in failed(made.verl(1, 0.5) + full)[1]
    trl = "{'loss': 0.1, 'reward': 0.5, 'reward_std': 0.2, 'completions/mean_length': 9.0, 'epoch': 0.1}\n"
    assert "per_device_train_batch_size" in failed(trl + full)[1]
    assert "worlds" in failed(logs.rsl_rl(0, 1.0) + full)[1]


def test_an_error_that_much_output_followed_is_not_taken_for_the_reason():
    found, fix = failed("ERROR: an old complaint\n" + "it went on\n" * 1000)
    assert (found.headline, found.blame) == ("exit code 1", None)
    assert "set -x" in fix


def test_the_same_timeout_from_every_rank_does_not_push_out_the_first_error():
    timeout = "[rank{0}]:[E302 10:12:04.1 NCCL.cpp:632] [Rank {0}] Watchdog caught collective operation timeout\n"
    flood = "".join(timeout.format(rank) for rank in range(64))
    assert failed(CRASH + flood + TORCHRUN)[0].headline == "KeyError: 'reward'"
