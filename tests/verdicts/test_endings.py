"""How a run ended, where its script's exit code does not say. `lab/slurm/test_endings.py` has the real Slurm."""

from dataclasses import replace

import pytest

from rlconsole.cluster.slurm import parse
from rlconsole.cluster.slurm.steps import MAX_STEPS, JobStep, telling_steps
from rlconsole.demo import slurm as made_up
from rlconsole.fleet.fleet import Fleet
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.gate import judge
from tests.support.attempts import attempt, job
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made
from tests.support.texts.endings import CRASH, SUCCESS, TOTAL, UNKNOWN, ending, exits_zero, until_step

DISK_FULL = logs.traceback("OSError: [Errno 28] No space left on device")
DONE = logs.loguru("Training done!")
KILLED = "srun: error: n1: task 0: Killed\n"
SWEPT = "srun: Job step aborted: Waiting\nsrun: error: n1: task 0: Terminated\n"


def step(number, state="COMPLETED", started=1000, ended=1900, program="train.py", **fields):
    return JobStep(f"1.{number}", program, state, started, ended, **fields)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (until_step(80), SUCCESS),
        (until_step(12) + DONE, SUCCESS),
        (logs.rsl_rl(79, 1, total=80), SUCCESS),
        (logs.skyrl([0.5]), SUCCESS),
        (until_step(12), UNKNOWN),
        (until_step(79), UNKNOWN),
        (until_step(79) + DISK_FULL, ("disk_quota", "FAILED_RESOURCE")),
        (until_step(79) + "ERROR: saving failed: No space left on device\n", ("disk_quota", "FAILED_RESOURCE")),
        (until_step(79) + logs.RAY + "PermissionError: [Errno 13] denied\n", ("exception", "FAILED_INVALID")),
        (logs.rsl_rl(79, 1, total=80) + DISK_FULL, ("disk_quota", "FAILED_RESOURCE")),
        (until_step(80) + CRASH, ("exception", "FAILED_INVALID")),
        (until_step(80) + DONE + DISK_FULL, ("disk_quota", "FAILED_RESOURCE")),
        (until_step(12) + DONE + CRASH, ("exception", "FAILED_INVALID")),
        (made.nemo(12, 0.5) + CRASH, ("exception", "FAILED_INVALID")),
        (made.nemo(12, 0.5) + "Max number of steps has been reached\n", SUCCESS),
        (until_step(80) + DONE + CRASH, SUCCESS),
        (until_step(80) + "Exception ignored in: <function __del__>\n" + CRASH + "Segmentation fault\n", SUCCESS),
        (until_step(12) + "Exception in thread NetStatThr:\n" + CRASH, UNKNOWN),
        (DISK_FULL + until_step(80), SUCCESS),
    ],
)
def test_exit_code_0_is_judged_by_how_far_the_log_got(text, expected):
    assert ending(exits_zero(text + "done\n")) == expected


FAILED_STEP = step(0, "FAILED", exit_code=1)
KILLED_STEP = step(0, "CANCELLED", signal=9)
MONITOR = step(0, "CANCELLED", signal=15, program="nvidia-smi")
SHELL = step(1, "FAILED", started=1800, ended=1890, program="bash", exit_code=1, may_be_visit=True)


@pytest.mark.parametrize(
    ("text", "steps", "cause"),
    [
        (until_step(12), [KILLED_STEP], "signal"),
        (until_step(12), [FAILED_STEP], "exception"),
        (until_step(12), [step(0, "OUT_OF_MEMORY")], "host_oom"),
        (until_step(12), [step(0, "CANCELLED", signal=9, cancelled_by_user=True)], "cancelled"),
        (until_step(12) + KILLED, [step(0, "CANCELLED", signal=15)], "signal"),
        (until_step(12) + SWEPT, [MONITOR, replace(FAILED_STEP, id="1.1")], "exception"),
        (until_step(12), [replace(FAILED_STEP, ended=1880), step(1, started=1880, program="upload.py")], "exception"),
        (until_step(12), [FAILED_STEP, step(1, started=1500, ended=1501, program="nvidia-smi")], "exception"),
        (until_step(12) + KILLED, [replace(KILLED_STEP, may_be_visit=True)], "signal"),
        (until_step(12) + logs.CHATTER.replace("INFO", "CUDA out of memory."), [FAILED_STEP], "gpu_oom"),
        (until_step(12) + KILLED, None, "signal"),
        (until_step(80), [FAILED_STEP], "exception"),
        ("no trainer\n", [FAILED_STEP], "exception"),
    ],
)
def test_a_failed_job_step_fails_a_job_that_exits_0(text, steps, cause):
    assert ending(exits_zero(text, steps=steps))[0] == cause


@pytest.mark.parametrize("text", [until_step(80), until_step(12), logs.skyrl([0.5]), "no trainer\n"])
@pytest.mark.parametrize(
    ("said", "steps"),
    [
        (SWEPT, [MONITOR]),
        ("", [MONITOR]),
        ("", [step(0, "CANCELLED", ended=1930, signal=9)]),
        ("slurmstepd: error: *** STEP 1.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\n", [FAILED_STEP]),
        ("srun: forcing job termination\n" + SWEPT, [step(0, "CANCELLED", signal=9, cancelled_by_user=True)]),
        (KILLED, [replace(FAILED_STEP, program="ray start")]),
        (KILLED, [replace(KILLED_STEP, program="serve.py"), step(1, started=1010, ended=1890)]),
        (KILLED, [replace(FAILED_STEP, ended=1005, program="nvidia-smi")]),
        ("", [SHELL]),
        (KILLED, [replace(FAILED_STEP, ended=1850), step(1, started=1850)]),
    ],
)
def test_a_helper_a_visitor_and_a_step_that_was_retried_change_nothing(text, said, steps):
    assert ending(exits_zero(text + said, steps=steps)) == ending(exits_zero(text))


def test_what_a_failed_try_left_in_stderr_does_not_fail_its_good_retry():
    steps = [step(0, "OUT_OF_MEMORY", ended=1800), step(1, started=1800)]
    stderr = CRASH + "slurmstepd: error: Detected 1 oom_kill event in StepId=1.0\n"
    assert ending(exits_zero(logs.skyrl([0.5]), stderr, steps=steps)) == SUCCESS


def srun_steps(*commands):
    """As accounting gives them. The first fails late, and the second ends well."""
    rows = [
        {"JobID": "1.0", "State": "FAILED", "ExitCode": "1:0", "Start": "1000", "End": "1850"},
        {"JobID": "1.1", "State": "COMPLETED", "ExitCode": "0:0", "Start": "1850", "End": "1900"},
    ]
    lines = ({"JobName": "python", "SubmitLine": f"srun {command}"} for command in commands)
    return telling_steps([row | line for row, line in zip(rows, lines, strict=True)], 0)


@pytest.mark.parametrize(
    ("text", "first", "second", "cause"),
    [
        (until_step(12), "python main.py mode=train", "python main.py mode=eval", "exception"),
        (logs.skyrl([0.5]), "bash -c ./train", "bash -c ./copy", "exception"),
        (logs.skyrl([0.5]), "python main.py", "python main.py --resume_from last.pt", None),
        (logs.skyrl([0.5]), "python main.py trainer.resume_mode=none", "python main.py trainer.resume_mode=last", None),
        (until_step(80), "python main.py batch=64", "python main.py batch=32", None),
    ],
)
def test_the_same_program_mends_a_failed_step_only_as_its_retry(text, first, second, cause):
    assert ending(exits_zero(text, steps=srun_steps(first, second)))[0] == cause


def test_a_check_that_fails_before_a_short_run_that_finishes_is_not_its_failure():
    check = step(0, "FAILED", started=1880, ended=1880, program="nvidia-smi", exit_code=9)
    assert ending(attempt(replace(job(1, "COMPLETED", steps=(check,)), started=1880), until_step(80))) == SUCCESS


def test_the_headline_names_the_step_where_the_log_says_nothing():
    failure = judge([exits_zero(until_step(12), steps=[FAILED_STEP])], BUILT_IN, 9000).failure
    assert failure.headline == "job step 1.0 (train.py): exit code 1"


def test_a_job_keeps_only_a_bounded_number_of_the_steps_since_it_last_started():
    def row(number, state, start, **more):
        fields = dict.fromkeys(parse.SACCT_FIELDS, "") | {"NodeList": "n1", "ExitCode": "0:0", "End": "300"}
        return fields | {"JobIDRaw": f"7{number}", "JobID": f"7{number}", "State": state, "Start": str(start)} | more

    def steps_of(*rows):
        return parse.with_steps([row("", "COMPLETED", 100), *rows])[0].steps

    assert steps_of(row(".0", "FAILED", 50), row(".batch", "CANCELLED", 100), row(".1", "COMPLETED", 100)) == ()
    assert steps_of(row(".0", "FAILED", 100, JobName="rlconsole")) == ()
    many = steps_of(*(row(f".{n}", "FAILED", 100, SubmitLine="srun python -u a/train.py x=1") for n in range(900)))
    assert (len(many), many[-1].id, many[-1].program) == (MAX_STEPS, "7.899", "train.py")


@pytest.mark.parametrize("wrapper", ["", "Error executing job with overrides: []\n"])
def test_submitits_end_shortly_before_the_limit_is_a_time_limit(wrapper):
    error = "submitit.core.utils.UncompletedJobError: Job not requeued because: timed-out and not checkpointable."
    stderr = wrapper + logs.traceback(error) + logs.traceback("RuntimeError: DataLoader worker exited")
    ended = attempt(job(1, "FAILED", exit_code=1, time_limit=960), until_step(12), stderr)
    assert ending(ended) == ("time_limit", "TIMEOUT_COMPLETE")


RESUMED = logs.loguru("Running SkyRL:") + logs.loguru("Resuming from global_step: 80")


@pytest.mark.parametrize(
    ("first", "second", "text", "expected"),
    [
        ("COMPLETED", "COMPLETED", RESUMED + logs.RAY + "AgentTimeoutError: 900s\n", SUCCESS),
        ("TIMEOUT", "COMPLETED", RESUMED, SUCCESS),
        ("PREEMPTED", "COMPLETED", RESUMED + DONE, SUCCESS),
        ("COMPLETED", "FAILED", TOTAL + RESUMED + logs.traceback("AssertionError: nothing to train"), SUCCESS),
        ("COMPLETED", "CANCELLED", RESUMED, SUCCESS),
        ("COMPLETED", "FAILED", logs.loguru("Total steps: 160") + CRASH, ("exception", "FAILED_INVALID")),
        ("COMPLETED", "FAILED", CRASH, ("exception", "FAILED_INVALID")),
    ],
)
def test_a_retry_with_nothing_left_to_do_does_not_fail_a_finished_run(first, second, text, expected):
    assert ending(attempt(job(1, first), until_step(80)), attempt(job(2, second), text)) == expected


def test_a_retry_that_does_nothing_does_not_hide_a_failed_last_save():
    saving = attempt(job(1, "FAILED", exit_code=1), until_step(80) + DISK_FULL)
    assert ending(saving, attempt(job(2, "COMPLETED"), RESUMED))[0] == "disk_quota"


def test_a_requeue_whose_first_life_nobody_saw_is_unknown():
    requeued = attempt(job(1, "COMPLETED", restarts=1), RESUMED)
    assert (judge([requeued], BUILT_IN, 9000).verdict, ending(requeued)) == (None, UNKNOWN)


FILLER = logs.CHATTER * 30_000
NOISE = logs.CHATTER.replace("INFO Engine", "AgentTimeoutError: Engine") * 50


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (until_step(12) + FILLER + CRASH + FILLER + NOISE, "exception"),
        (TOTAL + FILLER + CRASH + FILLER + until_step(12) + FILLER, None),
    ],
    ids=["after the last step", "before it"],
)
def test_a_traceback_deep_in_a_large_file_counts_if_no_step_follows(cli, home, text, cause):
    (home / "a.out").write_text(text)
    assert cli("gate", home / "a.out", "--json").json["cause"] == cause


def test_a_large_log_is_searched_once_when_its_job_ends_and_little_is_sent(world):
    def look(fleet):
        return next(run for run in fleet.refresh(["birch"])[0].runs if run.name == "rl__math_8b")

    with Fleet(world.config) as fleet:
        with open(look(fleet).lead.stdout, "a") as log:
            log.write(FILLER + DISK_FULL + FILLER)
        connection = fleet.watchers["birch"].connection
        running, before = look(fleet), connection.bytes_received
        assert running.gate.failure is None
        with made_up.jobs_of(world.config.folder / "birch") as jobs:
            made_up.end(jobs[running.lead.id], "COMPLETED")
            made_up.end(jobs[running.jobs[-1].id], "CANCELLED")
        ended = look(fleet)
        assert (ended.gate.failure.cause, ended.step) == ("disk_quota", running.step)
        assert connection.bytes_received - before < 100_000
        assert [source.revision for source in look(fleet).sources] == [source.revision for source in ended.sources]
