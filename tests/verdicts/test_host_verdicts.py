"""What is concluded from a plain host's answers. `test_hosts.py` has the real processes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.host import nvidia_smi
from rlconsole.cluster.job import Process
from rlconsole.config.clusters import TRAINERS
from rlconsole.probe.keeper import parse_stat
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.attention import Urgency, attention
from rlconsole.verdicts.chains import fold
from rlconsole.verdicts.gate import judge, label
from rlconsole.verdicts.health import Health
from rlconsole.verdicts.learning.trend import Trend
from tests.support import attempts
from tests.support.texts import logs

DEVICES = "0, GPU-a, {}, L40S\n1, GPU-b, 2, {}\n"


@pytest.mark.parametrize(
    ("used", "second", "holders", "count", "cuda", "holds"),
    [
        (900, "L40S", "GPU-a, 7", 1, None, True),
        (900, "L40S", "GPU-a, 7", 2, None, False),
        (900, "L40S", "GPU-a, 7\nGPU-b, 8", 2, "0,1", True),
        (900, "L40S", "GPU-a, 7", 1, "GPU-b", False),
        (900, "H100", "GPU-a, 7", 1, "1", True),  # CUDA counts the faster one first
        (900, "L40S", "GPU-a, 50", 1, None, False),  # someone else's
        (2, "L40S", "", 1, None, False),
        (900, "L40S", "GPU-a, 4242", 1, None, None),  # a pid from outside the container
        (900, "L40S", "", 1, None, None),
        (900, "L40S", "GPU-a, [N/A]", 1, None, None),
        (2, "L40S", "MIG-c, 7", 1, None, None),
        ("[N/A]", "L40S", "", 1, None, None),
    ],
)
def test_what_nvidia_smi_can_and_cannot_tell(used, second, holders, count, cuda, holds):
    found = nvidia_smi.parse(DEVICES.format(used, second), holders)
    assert (
        nvidia_smi.check(found, [7, 8], frozenset({7, 8, 50}), count, {"CUDA_VISIBLE_DEVICES": cuda} if cuda else {})[0]
        is holds
    )


@given(st.text(alphabet="01,\n GPU-a[N/A]²"), st.text(alphabet="07,\n GPU-a²"), st.binary(max_size=15))
def test_any_output_of_nvidia_smi_and_any_process_name_can_be_read(devices, holders, name):
    found = nvidia_smi.parse(devices, holders)
    assert sum(one.total for one in nvidia_smi.capacity(found)) == len(found)
    assert nvidia_smi.check(found, [1], frozenset(), 1, {})[0] is not True
    assert parse_stat(b"12 (" + name + b") S 3 " + b"0 " * 17 + b"456 0 0\n") == ("S", 3, 456)


@pytest.mark.parametrize(
    ("line", "is_run"),
    [
        ("/w/.venv/bin/python3 scripts/rsl_rl/train.py --task dig", True),
        ("python -u train_mixed.py", True),
        ("/v/bin/python3.11 /v/bin/torchrun --nproc 2 go.py", True),
        ("python -m verl.trainer.main_ppo a=1", True),
        ("vim train.py", False),
        ("tmux new-session python train.py", False),
        ("python -m pylint train.py", False),
        ("bash -c python train.py & python train.py", False),
    ],
)
def test_the_default_patterns_take_trainers_and_not_what_mentions_them(line, is_run):
    assert any(re.search(pattern, line) for pattern in TRAINERS) == is_run


def process_attempt(number, state, text, process=None, **fields):
    job = attempts.job(number, state, process=process or Process("boot", 7, number), **fields)
    return attempts.attempt(job, text)


@pytest.mark.parametrize(
    ("text", "urgency", "expected"),
    [
        (logs.rsl_rl(5, 1.0), Urgency.FAILED, "ENDED_UNKNOWN"),
        (logs.rsl_rl(99, 1.0), Urgency.STOPPED, "ENDED_UNKNOWN"),
        ("chatter\n", Urgency.UNKNOWN, "ENDED_UNKNOWN"),
        (logs.rsl_rl(5, 1.0) + logs.traceback("torch.OutOfMemoryError: CUDA"), Urgency.FAILED, "FAILED_RESOURCE"),
    ],
)
def test_an_unseen_end_is_judged_by_its_log_alone(text, urgency, expected):
    attempt = process_attempt(1, "ENDED", text, ended=2000)
    gate = judge([attempt], BUILT_IN, 3000)
    assert attention(attempt.job, attempt, gate, Health("unknown"), Trend(), 3000)[0] == urgency
    assert label([attempt], gate, {}) == expected


def test_a_gpu_that_was_not_yet_held_before_the_first_step_is_no_failure():
    def verdict(state, lacked_at):
        process = Process("boot", 7, 1, gpu_held=False, gpu_note="no GPU", gpu_lacked_at=lacked_at)
        return judge([process_attempt(1, state, logs.rsl_rl(5, 1.0), process)], BUILT_IN, 1010).verdict

    assert (verdict("RUNNING", 1000), verdict("COMPLETED", 1000)) == ("initialized", "verified")
    assert (verdict("RUNNING", 1005), verdict("CANCELLED", 1005)) == ("failed", "failed")


def test_a_process_is_a_retry_only_of_the_same_command_that_was_seen_to_fail():
    def chains(state, line):
        first = process_attempt(1, state, "", ended=1900, submit_line="python train.py --seed 1")
        return len(fold([first, process_attempt(2, "RUNNING", "", submit_line=f"python train.py {line}")]))

    assert [chains("FAILED", "--seed 1"), chains("FAILED", "--seed 2"), chains("ENDED", "--seed 1")] == [1, 2, 2]
