"""Made-up output of the trainers that `logs` does not cover, and writers of real TensorBoard and W&B files."""

import json
import subprocess
import sys

from tests.support.texts.logs import CHATTER

CONTROLLER = "\x1b[36m(SingleControllerActor pid=123)\x1b[0m "


def verl(step, reward):
    pairs = f"critic/score/mean:np.float64({reward}) - val-core/acc(mean)@1:0.5 - timing_s/step:52.600"
    return f"\x1b[36m(TaskRunner pid=88)\x1b[0m step:{step} - {pairs}\n"


def verl_row(step, reward):
    return json.dumps({"step": step, "data": {"critic/score/mean": reward}}) + "\n"


def skyrl_row(step, reward):
    return json.dumps({"reward/avg_raw_reward": reward, "trainer/global_step": step}) + "\n"


def rlinf(step, reward):
    return (
        f"╭{'─' * 40}╮\n├──── Metric Table ────┤\n│ Global Step:   {step}/1000 │ Progress: █░░ │   1.2% │\n"
        "├──── Time ────┤\n│step=310.2    │long/name=17.…│   │\n"
        f"├──── Environment ────┤\n{CHATTER}│return={reward}   │reward=0.0078   │success_once=0.625 │\n"
        f"├──── Evaluation ────┤\n│success_once=0.9 │return=99 │ │\n╰{'─' * 40}╯\n"
    )


def rlinf_bar(step, reward):
    postfix = f"reward_scores={reward}, step=3.5"
    return (
        "".join(
            f"\rGlobal Step:  {count}%|▏  | {count}/60 [0{step}:00<10:00, 60.0s/it, {postfix}]"
            for count in (step - 1, step)
        )
        + "\n"
    )


def nemo(step, reward, age=None, label="Avg Reward"):
    ages = "" if age is None else f"  • Buffer Size: 64\n  • Avg Trajectory Age: {age} steps\n"
    return (
        f"\n{'=' * 25} Step {step}/50 {'=' * 25}\n▶ Generating responses...\n{CHATTER}│ Avg Reward: 9.90 │\n"
        "📊 Validation Results:\n    • Accuracy: 0.3000\n"
        f"📊 Training Results:\n  • Loss: 0.0150\n  • Avg Filtered Reward: 9\n  • {label}: {reward:.4f}\n{ages}"
        "\n⏱️  Timing:\n  • Total step time: 40.10s\n  • generation: 30.00s (74.8%)\n"
    )


def controller(step, reward, **more):
    metrics = {"loss": float("nan"), "reward": reward, "evicted_stale_prompt_groups": 0, **more}
    lines = [
        "  • Total step time: 12.50s",
        f"step_metrics={metrics}",
        f"train step {step}/100  trainer_v={step}  lag=1",
    ]
    return "".join(f"{CONTROLLER}{line}\n" for line in lines)


def terra_bar(count):
    return f"\rTraining:   2%|▏         | {count}/9536 [{count:02}:07<8:15:51,  3.19s/it]"


def write_events(folder, rows):
    from tensorboardX import SummaryWriter

    with SummaryWriter(str(folder)) as writer:
        writer.add_text("note", "not a number", 0)
        for step, scalars in rows:
            for tag, value in scalars.items():
                writer.add_scalar(tag, value, step, walltime=1e9 + 10 * step)
    return next(folder.glob("events.*"))


def write_wandb(folder, rows):
    """With the real client, offline."""
    script = (
        "import json, sys, wandb\n"
        "with wandb.init(dir='.', mode='offline', config={'filler': 'x' * 70_000}) as run:\n"
        "    for row in json.load(sys.stdin): run.log(row)"
    )
    environment = {"HOME": str(folder), "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
    subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(rows).encode(), cwd=folder, env=environment, check=True
    )
    return next(folder.glob("wandb/offline-run-*/run-*.wandb"))
