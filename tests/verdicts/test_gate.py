import pytest

from rlconsole.fleet.runs.describe import gate_lines
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.verdicts.attempt import Attempt, Log
from rlconsole.verdicts.findings import Findings
from rlconsole.verdicts.gate import judge
from tests.support.attempts import attempt, job, log
from tests.support.texts import logs

WANDB = "wandb: 🚀 View run at https://wandb.ai/team/project/runs/ab12cd34\n"
CRASH = logs.traceback("ValueError: bad shape")
STEP = logs.rsl_rl(0, 1.0)


def verdict(*attempts, now=1100):
    gate = judge(attempts, BUILT_IN, now)
    return gate.verdict, gate.failure and gate.failure.cause


@pytest.mark.parametrize(
    ("state", "text", "expected"),
    [
        ("PENDING", "", ("queued", None)),
        ("RUNNING", "loading\n", ("starting", None)),
        ("RUNNING", "wandb: Currently logged in as: someone\n", ("starting", None)),
        ("RUNNING", WANDB, ("initialized", None)),
        ("RUNNING", "PPO runner created\n", ("initialized", None)),
        ("RUNNING", logs.rsl_rl(0, None), ("verified", None)),
        ("RUNNING", logs.mirror(0, 0.5, kind="eval"), ("starting", None)),
        (
            "RUNNING",
            logs.loguru("Started: 'step'") + logs.loguru("Finished: 'step', time cost: 1s"),
            ("initialized", None),
        ),
        ("RUNNING", CRASH, ("starting", None)),
        ("RUNNING", "Error executing job with overrides: []\n" + CRASH, ("failed", "exception")),
        ("FAILED", WANDB + CRASH, ("failed", "exception")),
        ("FAILED", STEP + logs.traceback("torch.OutOfMemoryError: CUDA out of memory"), ("verified", "gpu_oom")),
        ("COMPLETED", "PPO runner created\n" + CRASH, ("failed", "exception")),
        ("COMPLETED", "PPO runner created\n", ("failed", None)),
        ("COMPLETED", CRASH + STEP, ("verified", None)),
        ("COMPLETED", "not a trainer\n", (None, None)),
        ("TIMEOUT", STEP, ("verified", "time_limit")),
        ("TIMEOUT", "PPO runner created\n", ("failed", "time_limit")),
        ("CANCELLED", STEP + CRASH, ("verified", "cancelled")),
    ],
)
def test_verdict_and_cause(state, text, expected):
    assert verdict(attempt(job(1, state), text)) == expected


@pytest.mark.parametrize(
    ("awaited", "said"),
    [
        (attempt(job(1), "loading\n"), "not yet"),
        (attempt(job(1, "FAILED"), CRASH), "not reached"),
        (attempt(job(1, "COMPLETED"), "not a trainer\n"), "not in the log"),
        (attempt(job(1, "COMPLETED")), "unknown"),
        (attempt(job(1, "CANCELLED", started=None)), "not reached"),
    ],
)
def test_a_first_step_is_awaited_only_of_a_job_that_has_not_ended(awaited, said):
    lines = gate_lines(awaited, judge([awaited], BUILT_IN, 1100), None, Findings(), BUILT_IN)
    assert ("· first step", said, "muted") in lines


def test_a_traceback_followed_by_silence_fails_a_job_that_stays_running():
    assert verdict(attempt(job(1), CRASH), now=2000) == ("failed", "exception")


def test_the_crash_may_be_in_stderr():
    assert verdict(attempt(job(1, "FAILED"), WANDB, logs.traceback("ImportError: x"))) == ("failed", "import_error")


@pytest.mark.parametrize("root", ["KeyError('rocks')", "FileNotFoundError(2, 'No such file or directory')"])
def test_an_exception_that_hydra_prints_as_a_repr_is_the_headline(root):
    text = f"Error in call to target 'envs.Dig':\n{root}\nfull_key: env\n"
    assert judge([attempt(job(1, "FAILED"), text)], BUILT_IN, 1100).failure.headline == root


def test_an_unreadable_log_gives_no_verdict():
    unread = Log("/work/out", Facts(), error="Permission denied", caught_up=True)
    assert verdict(Attempt(job(1), (unread,))) == (None, None)


def test_each_job_has_to_prove_itself_but_a_spare_one_does_not():
    first = attempt(job(1, "TIMEOUT"), logs.skyrl([0.5]))
    assert verdict(first, attempt(job(2, "PENDING"))) == ("verified", None)
    assert verdict(first, attempt(job(2), "loading\n")) == ("starting", None)
    spare = attempt(job(2, "COMPLETED"), "=== RLJobRunner: run ===\nrun is already COMPLETE\n")
    assert verdict(first, spare)[0] == "verified"


def test_a_retry_that_can_never_start_does_not_hide_the_crash():
    stuck = attempt(job(2, "PENDING", reason="DependencyNeverSatisfied"))
    assert verdict(attempt(job(1, "FAILED"), STEP + CRASH), stuck) == ("verified", "exception")


def test_steps_that_are_not_this_attempts_prove_nothing():
    killed = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO JOB REQUEUE ***\n"
    assert verdict(attempt(job(1, restarts=1), STEP + killed + "loading\n")) == ("starting", None)
    assert verdict(attempt(job(1, restarts=1), STEP + killed + STEP)) == ("verified", None)
    assert verdict(Attempt(job(1), attempt(job(1), STEP).logs, shared_with=job(2))) == (None, None)


def test_a_job_that_never_started_has_no_verdict():
    assert verdict(attempt(job(1, "CANCELLED", started=None))) == (None, "cancelled")


@pytest.mark.parametrize(
    ("text", "cause", "headline"),
    [
        (
            logs.traceback("jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory"),
            "gpu_oom",
            "jaxlib",
        ),
        (logs.traceback("ray.exceptions.OutOfMemoryError: Task was killed"), "host_oom", "ray."),
        ("train.py: error: unrecognized arguments: --x\n", "config_error", "train.py"),
        ("/var/spool/slurm_script: line 4: uv: command not found\n", "missing_file", "/var"),
        ("Building reset cache\n" + CRASH, "reset_cache", "ValueError"),
        ("Reset cache prefilter failed: 0 valid samples\n", "reset_cache", "Reset cache"),
        ("❌ Error in async loop: boom\nAsync GRPO training complete!\n", "exception", "❌"),
        (
            "".join(f"[rank1]: {line}\n" for line in logs.traceback("ImportError: libcudnn").splitlines())
            + logs.traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"),
            "import_error",
            "ImportError",
        ),
        (
            logs.RAY + logs.traceback("FileNotFoundError: sandbox").replace("\n", f"\n{logs.RAY}") + "\n" + CRASH,
            "exception",
            "ValueError",
        ),
        (logs.traceback("FileNotFoundError: ffmpeg") + "went on\n" + CRASH, "exception", "ValueError"),
        (
            CRASH + "During handling of the above exception, another:\n" + logs.traceback("KeyError: 1"),
            "exception",
            "Value",
        ),
        (CRASH + logs.traceback("RuntimeError: Connection closed by peer"), "exception", "ValueError"),
        (logs.RAY + "torch.OutOfMemoryError: CUDA out of memory\n" + CRASH, "exception", "ValueError"),
        (logs.traceback("RuntimeError: gave up after retrying"), "exception", "RuntimeError"),
        (logs.traceback("ImportError: no name reset_cache"), "import_error", "ImportError"),
        ("".join(f"[2026-01-01 10:00:00] {line}\n" for line in CRASH.splitlines()), "exception", "ValueError"),
        ("Error executing job with overrides: []\nError locating target 'a.B'\n", "config_error", "Error locating"),
        ("failed (exitcode: -9) local_rank: 0\n" + logs.traceback("x.ChildFailedError:"), "signal", "failed (exit"),
        (logs.traceback("my.errors.BadTerrain: too steep"), "exception", "my.errors"),
    ],
)
def test_a_failure_is_matched_by_its_kind_and_quoted_by_its_root(text, cause, headline):
    failure = judge([attempt(job(1, "FAILED", exit_code=1), text)], BUILT_IN, 2000).failure
    assert (failure.cause, failure.headline.startswith(headline)) == (cause, True)


@pytest.mark.parametrize(
    "text",
    [
        "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2GiB, this is not a failure\n",
        "ERROR:root:Driver not initialized (amdgpu not found in modules)\n",
        "libibverbs: Warning: couldn't open: No such file or directory\n",
        "ConnectionError: reset by peer, retrying in 5s\n",
        "+ echo '[ERROR] Timed out waiting for all workers'\n",
        "Exception in thread NetStatThr:\n" + CRASH,
        logs.RAY + "AgentTimeoutError: 900s\n",
        "reset cache: 39988/40000 valid, 12 failed IK, resampled\n",
        "Falling back to cpu for preprocessing\nHost devices: [CpuDevice(id=0)]\n",
        "python3: No module named pip\nPPO runner created\n",
        "reset cache ready: failed=3 kept=900\n",
    ],
)
def test_a_warning_a_retry_or_a_caught_exception_is_no_failure(text):
    assert verdict(attempt(None, text))[1] is None


@pytest.mark.parametrize(
    ("fields", "text", "cause"),
    [
        ({"time_limit": 960}, "", "time_limit"),
        ({"time_limit": 86400}, "", "signal"),
        (
            {"time_limit": 960},
            "slurmstepd: error: *** STEP 1.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\n",
            "cancelled",
        ),
    ],
)
@pytest.mark.parametrize("exit_code", [143, 15])
def test_exit_143_from_the_time_limit_is_told_from_a_cancel(fields, text, cause, exit_code):
    assert verdict(attempt(job(1, "FAILED", exit_code=exit_code, **fields), STEP + text)) == ("verified", cause)


TERRA = """PASS ppo-mask
Devices: [cuda(id=0), cuda(id=1), cuda(id=2), cuda(id=3)]
Mixed Agent Training - Devices: 4, Updates: 381469
wandb: View run at https://wandb.ai/team/mixed-agents/runs/ab12
Loaded 600 maps from /data/foundations_real_ring.
Model: 472,457 parameters
   - Environments per device: 1024
   - Total environments: 4096
   - Training steps: 32
   - Total timesteps: 50,000,000,000
Steps/s: 4.5
"""


@pytest.mark.parametrize(
    ("old", "new", "headline"),
    [
        ("", "", None),
        (", cuda(id=3)", "", "contract: expected gpus 4, but saw 3"),
        ("472,457", "419,680", "contract: expected parameters 472457, but saw 419,680"),
        ("Loaded 600", "Found 600", "contract: expected maps 600, but the log never showed it"),
    ],
)
def test_terras_contract_fails_the_gate_on_a_mismatch(cli, home, old, new, headline):
    (home / "a.out").write_text(TERRA.replace(old, new))
    answer = cli("gate", home / "a.out", "--contract", "terra", "--json")
    assert (answer.status, answer.json["headline"]) == (int(bool(headline)), headline)
    assert cli("gate", home / "a.out").status == 0


def test_moleworks_has_its_stages_and_takes_expected_values(cli, home):
    said = "CUDA_VISIBLE_DEVICES=0\n+ train.py --task dig --num-worlds 40000 --seed 7\n"
    said += "Creating 40000 worlds\nBuilding reset cache\n"
    (home / "a.out").write_text(said)
    answer = cli("gate", home / "a.out", "--contract", "moleworks", "--expect", "seed=7", "--expect", "worlds=40000")
    assert answer.status == 3
    for words in (
        "starting, at reset cache",
        "✔ world",
        "· PPO runner",
        "expected 7, seen 7",
        "there is no W&B run yet",
    ):
        assert words in answer.out
    assert cli("gate", home / "a.out", "--contract", "moleworks", "--expect", "task=walk").status == 1
    assert "'seed'" in cli("gate", home / "a.out", "--contract", "moleworks", "--expect", "sead=7").err


def test_labels_follow_the_table_which_a_team_can_change(cli, home, folder):
    killed = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n"
    (home / "early.out").write_text(killed)
    (home / "late.out").write_text(STEP + killed)
    assert [cli("gate", home / name, "--json").json["label"] for name in ("early.out", "late.out")] == [
        "FAILED_RESOURCE",
        "TIMEOUT_COMPLETE",
    ]
    (folder / "config.yaml").write_text("labels: {time_limit: CONTINUABLE}")
    assert cli("gate", home / "late.out", "--json").json["label"] == "CONTINUABLE"


def test_a_trainer_that_dies_mid_run_fails_a_job_that_lingers():
    lingering = attempt(job(1), STEP + logs.traceback("torch.OutOfMemoryError: CUDA out of memory"))
    assert [verdict(lingering, now=now)[1] for now in (1100, 1400)] == [None, "gpu_oom"]


def test_a_traceback_in_stderr_that_training_outlived_is_no_failure():
    streams = (log(STEP, at=1500), log(CRASH, at=1490))
    assert verdict(Attempt(job(1, "COMPLETED"), streams)) == ("verified", None)
