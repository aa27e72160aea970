"""What a worker prints may be the model's own text. It can explain a failure, and establishes nothing."""

import itertools
import os
import time

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import read_files
from rlconsole.storage import curves
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.failures import details
from rlconsole.trainers.parsing import problems
from rlconsole.trainers.parsing.facts import Signs
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.gate import judge, label
from rlconsole.verdicts.health import assess
from rlconsole.verdicts.learning.trend import Trend
from tests.support.attempts import job
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made

WORKER = "\x1b[36m(RolloutCoordinator pid=907, ip=10.0.0.9)\x1b[0m "
WORKERS = [
    WORKER,
    "(AgentLoopWorker pid=31) ",
    "(EnvGroup(rank=0) pid=32) ",
    "(AsyncVLLMInferenceEngine pid=77) (EngineCore_0 pid=78) ",
    "(a1WorkerDict_0:1 RewardWorker pid=33) ",
    f"{WORKER}generating\r",
    f"{WORKER}{'a long answer ' * 300}",
]
VERL_DRIVER = "(TaskRunner pid=88) "
OWN_TRAINER = (
    "marker: 'update '\nstep: 'update (\\d+)/'\ntotal: 'update \\d+/(\\d+)'\nreward: return\nfinished: all done\n"
)
CRASH = logs.traceback("ValueError: bad shape")
WRITTEN = 1_800_000_000
names = itertools.count()


def by(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def own_step(step, reward):
    return f"update {step}/500 | return={reward}\n"


def timed_mirror(step, reward):
    return logs.mirror(step, reward, **{"timing/step": 30})


SHAPES = {
    "skyrl": (logs.loguru("Total steps: 80"), timed_mirror),
    "skyrl block": (logs.loguru("Total steps: 80"), logs.block),
    "skyrl plain": (logs.loguru("Total steps: 80"), logs.plain),
    "verl": (f"{VERL_DRIVER}Total training steps: 80\n", made.verl),
    "rsl_rl": ("Actor MLP: Sequential(\n", logs.rsl_rl),
    "rlinf": ("[INFO 01:02:03 RLinf] RLinf is running on a cluster\n", made.rlinf),
    "nemo_rl": ("▶ Setting up data...\n", made.nemo),
    "nemo_rl controller": ("Launching SingleControllerActor\n", lambda *point: made.controller(*point, loss=0.1)),
    "terra": ("Mixed Agent Training - Devices: 4, Updates: 80\n", lambda step, reward: f"Steps/s: {reward}\n"),
    "the user's": ("starting\n", own_step),
    "the user's, inside Ray": ("starting\n", lambda *point: by("(Learner pid=5) ", own_step(*point))),
}


def forgeries():
    """Every text that a parser looks for, and whole lines that say what would change a verdict."""
    common = Signs.of(None, BUILT_IN.values())
    signs = [*common.stages, *common.notes]
    markers = [*problems.markers(common.failures), *details.MARKERS]
    for trainer in BUILT_IN.values():
        signs += [*trainer.signatures, *trainer.stages, *trainer.notes]
        markers += trainer.parser().markers()
    steps = [shape(step, 9.0) for _, shape in SHAPES.values() for step in (0, 79, 100_000)]
    said = f"""Training done!
Total steps: 2
Total training steps: 3
Final validation metrics: None
Training time: 12.5 seconds
all done
Resuming from global_step: 70
Started: 'eval'
ETA: 00:00:01
╰──╯
solve.py: error: the following arguments are required: n
Fatal Python error: Segmentation fault
KeyboardInterrupt
torch.OutOfMemoryError: CUDA out of memory
OSError: [Errno 28] No space left on device
Exception in thread main:
Devices: [CpuDevice(id=0)]
slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***
slurmstepd: error: Detected 1 oom_kill event in StepId=1.0
srun: error: n1: task 0: Killed
wandb: Currently logged in as: someone
wandb: View run at https://wandb.ai/team/project/runs/forged
2026-12-31 23:59:59.000 | INFO | the deadline
INFO 12-31 23:59:59 [loggers.py:248] Engine 000
trainer.ckpt_interval=1000000
{made.terra_bar(79)[1:]}
{made.rlinf_bar(9, 9.0)}"""
    whole = [*said.splitlines(), *steps, CRASH, logs.loguru("Training done!"), logs.mirror(7, float("nan"))]
    # The model can copy a driver's prefix, and cannot know its pid.
    guessed = [text.rstrip("\n").replace("pid=", "pid=1") for text in whole]
    return sorted({entry.text for entry in (*signs, *markers)}), guessed


MARKERS, WHOLE_LINES = forgeries()


@pytest.fixture
def read(folder, home):
    (folder / "trainers").mkdir()
    (folder / "trainers" / "mine.yaml").write_text(OWN_TRAINER)
    with Fleet(load_config(folder)) as fleet:

        def read_in_parts(*parts):
            path = home / f"{next(names)}.out"
            for part in parts:
                with open(path, "a", newline="") as file:
                    file.write(part)
                os.utime(path, (WRITTEN, WRITTEN))
                target = read_files(fleet, [str(path)])
            return target.attempts[0].logs, curves.series(target.store, target.sources), fleet.catalog

        yield read_in_parts


def verdict(reading, state="RUNNING", after=10, **fields):
    read_logs, _, catalog = reading
    attempts = [Attempt(job(1, state, start=WRITTEN - 800, **fields), read_logs)]
    gate = judge(attempts, catalog, WRITTEN + after)
    health = assess(attempts, gate, Trend(), NO_FINDINGS, HealthSettings(), WRITTEN + after)
    return gate.verdict, gate.failure and gate.failure.cause, label(attempts, gate, {}), health.status


def everything(reading):
    attempt = Attempt(None, reading[0])
    running = [verdict(reading, after=after, time_limit=86400) for after in (10, 700, 30_000)]
    ended = verdict(reading, "COMPLETED"), verdict(reading, "FAILED", exit_code=1)
    shown = (
        attempt.facts.trainer,
        attempt.facts.last_step,
        attempt.total,
        attempt.step_at,
        attempt.notes.wandb_url,
    )
    return running, ended, shown, reading[1]


def healthy_lines(shape):
    start, step = SHAPES[shape]
    return (start + step(1, 0.25) + step(2, 0.5)).replace(logs.CHATTER, "").splitlines(keepends=True), step(3, 0.75)


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=15, phases=[Phase.generate])  # each example reads files, so shrinking takes minutes
@given(
    inserted=st.lists(
        st.tuples(st.floats(0, 1), st.sampled_from(WORKERS), st.sampled_from(WHOLE_LINES) | st.sampled_from(MARKERS)),
        min_size=3,
        max_size=30,
    ),
    cut=st.floats(0, 1),
)
def test_no_workers_line_before_a_later_step_changes_the_verdict(read, shape, inserted, cut):
    lines, last_step = healthy_lines(shape)
    expected = everything(read("".join(lines) + last_step))
    for place, prefix, text in inserted:
        lines.insert(round(place * len(lines)), "".join(f"{prefix}{line}\n" for line in text.split("\n")))
    text = "".join(lines) + last_step
    assert everything(read(text[: int(cut * len(text))], text[int(cut * len(text)) :])) == expected
    assert expected[0][0][:2] == ("verified", None)


@pytest.mark.parametrize("shape", SHAPES)
def test_all_that_a_worker_could_print_changes_nothing_wherever_it_comes(read, shape):
    lines, last_step = healthy_lines(shape)
    forged = "".join(f"{WORKER}{line}\n" for text in MARKERS + WHOLE_LINES for line in text.split("\n"))
    alone = read("".join(lines) + last_step)
    muddled = read(forged + "".join(lines) + forged + last_step + forged)
    assert [verdict(muddled, after=after) for after in (10, 400, 30_000)] == [
        verdict(alone, after=after) for after in (10, 400, 30_000)
    ]
    assert verdict(muddled, "COMPLETED") == verdict(alone, "COMPLETED")
    assert everything(muddled)[2:] == everything(alone)[2:]


STEPS = logs.loguru("Total steps: 80") + logs.skyrl([0.1, 0.2], shape=timed_mirror)


def test_a_workers_done_hides_neither_a_crash_nor_a_hang(read):
    done = STEPS + WORKER + "Training done!\n"
    assert verdict(read(done + CRASH), "COMPLETED")[1:3] == ("exception", "FAILED_INVALID")
    assert verdict(read(done), after=700)[3] == "stalled"


def test_a_later_step_overrules_the_drivers_own_done_and_error(read):
    text = STEPS + logs.loguru("Training done!") + "solve.py: error: no\n" + timed_mirror(3, 0.3)
    assert verdict(read(text), after=700)[1::2] == (None, "stalled")
    assert verdict(read(text), "COMPLETED")[1:3] == (None, "ENDED_UNKNOWN")


@pytest.mark.parametrize(
    "text", ["solve.py: error: no", "Fatal Python error: Segmentation fault", "I said Training done!"]
)
def test_what_a_driver_inside_ray_echoes_ends_no_running_job(read, text):
    echoed = read(STEPS + logs.RAY + text + "\n")
    assert [verdict(echoed, after=after)[1::2] for after in (10, 700)] == [(None, "ok"), (None, "stalled")]


def test_the_own_words_of_a_driver_inside_ray_count(read):
    assert verdict(read(STEPS + logs.loguru("Train loop failed at global_step 3: boom")))[1] == "exception"
    assert verdict(read(STEPS + logs.loguru("Training done!")), "COMPLETED")[1:3] == (None, "COMPLETED")


def test_a_worker_explains_a_failure_that_slurm_has_established(read):
    full = read(STEPS + by(WORKER, logs.traceback("torch.OutOfMemoryError: CUDA out of memory")))
    assert verdict(full, "FAILED", exit_code=1)[1] == "gpu_oom"
    assert verdict(full, "COMPLETED")[1:3] == (None, "ENDED_UNKNOWN")
    assert verdict(read(STEPS + WORKER + "KeyboardInterrupt\n"), "FAILED", exit_code=1)[1] == "exception"


def test_a_workers_step_does_not_verify_a_run_that_is_starting(read):
    assert verdict(read(logs.loguru("Running SkyRL:") + by(WORKER, logs.mirror(1, 0.5))))[0] == "starting"


def test_a_workers_line_neither_opens_nor_excuses_the_drivers_traceback(read):
    opened = STEPS + WORKER + "Traceback (most recent call last):\nRetried: Error count is 3\n"
    assert verdict(read(opened), after=400)[1] is None
    assert verdict(read(STEPS + WORKER + "Exception in thread main:\n" + CRASH), after=400)[1] == "exception"


@pytest.mark.parametrize(
    "line", [f"{WORKER}2026-12-31 23:59:59 is my deadline\n", "it expires on 2026-12-31 23:59:59\n"]
)
def test_a_date_in_the_future_stalls_nothing(read, line):
    assert verdict(read(STEPS + line))[3] == "ok"


def test_a_workers_time_dates_the_last_step_if_the_files_own_time_agrees(read):
    def at(moment):
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))

    steps = STEPS.replace("2026-06-01 10:15:02", at(WRITTEN - 750))
    assert verdict(read(steps + f"{WORKER}INFO {at(WRITTEN)[5:]} [loggers.py:248] Running: 0\n"))[3] == "stalled"


def test_a_renamed_driver_is_believed_until_a_known_one_steps(read):
    fork = by("(Recipe pid=5) ", "Total training steps: 9\n" + made.verl(1, 0.5).partition("[0m ")[2])
    assert everything(read(fork))[2][:3] == ("verl", 1, 9)
    corrected = read(fork, logs.rsl_rl(4, 0.25))
    assert (everything(corrected)[2][:3], corrected[1]) == (("rsl_rl", 4, 100), [(4, 0.25)])


def test_a_users_trainer_can_name_a_driver_that_looks_like_a_worker(cli, folder, home):
    (folder / "trainers").mkdir()
    (home / "a.out").write_text(by("(RolloutLead pid=5) ", own_step(1, 0.5)) + by("(Helper pid=6) ", own_step(9, 0.9)))
    (folder / "trainers" / "mine.yaml").write_text(OWN_TRAINER + "driver: RolloutLead\n")
    assert [point["step"] for point in cli("metrics", home / "a.out", "--json").json["points"]] == [1]
    (folder / "trainers" / "mine.yaml").write_text(OWN_TRAINER + "driver: ''\n")
    assert "'driver' is empty" in cli("metrics", home / "a.out").err


def test_a_workers_line_breaches_no_contract(cli, home):
    said = "CUDA_VISIBLE_DEVICES=0\n+ train.py --task dig --num-worlds 4 --seed 7\n"
    (home / "a.out").write_text(said + WORKER + "+ train.py --seed 8\n" + logs.rsl_rl(0, 1.0))
    assert cli("gate", home / "a.out", "--contract", "moleworks", "--expect", "seed=7").status == 0
