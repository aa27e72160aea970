"""Made-up trainers, which print what the real ones print."""

import json
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rlconsole.demo import files, rollouts
from rlconsole.demo.learning import Shape, steady

DUMPS_ROLLOUTS = "ppo_gsm8k"
RAY = "\x1b[36m(skyrl_entrypoint pid=4101)\x1b[0m "
OUT_OF_MEMORY = """Traceback (most recent call last):
  File "scripts/rsl_rl/train.py", line 212, in main
    runner.learn(num_learning_iterations=agent.max_iterations)
  File "rsl_rl/storage/rollout_storage.py", line 61, in __init__
    self.observations = torch.zeros(steps, worlds, *shape, device=device)
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 6.10 GiB. GPU 0 has a total capacity of 23.52 GiB
"""


IMPORT_ERROR = """Traceback (most recent call last):
  File "examples/web/main.py", line 9, in <module>
ModuleNotFoundError: No module named 'playwright'
"""


@dataclass(frozen=True)
class MadeUpRun:
    """What one made-up run is, as its trainer sees it."""

    name: str
    folder: Path
    total: int
    seconds: float
    low: float
    high: float
    trouble: str = ""
    shape: Shape = steady

    def reward(self, step: int) -> float:
        if self.trouble == "collapse" and step > 75:
            return self.low / (step - 74)
        noise = random.Random(f"{self.name}{step}").gauss(0, min(0.035, step / self.total / 6))
        return self.low + (self.high - self.low) * (self.shape(step / self.total) + noise)


@dataclass(frozen=True)
class LogStyle:
    """How a made-up trainer prints its startup and its steps."""

    startup: Callable[[MadeUpRun, int, float], list[str]]
    step: Callable[[MadeUpRun, int, float], str]
    ending: str
    first_step: int = 1


def _loguru(at: float, text: str) -> str:
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
    return f"{RAY}{stamp}.000 | INFO     | skyrl_train.trainer:train:261 - {text}\x1b[0m\n"


def _skyrl_startup(run: MadeUpRun, done: int, at: float) -> list[str]:
    resume = f"Resuming from global_step: {done}" if done else "No checkpoint found, starting training from scratch"
    return [
        f"=== Universal RL Training Runner ===\n=== RLJobRunner: {run.name} ===\n",
        "Starting Ray cluster with 1 nodes, 4 GPUs/node\nRay cluster ready at node:6379\nTotal GPUs available: 4\n",
        f"Running SkyRL: trainer.hf_save_interval={run.total // 8}\n" + _loguru(at, f"Total steps: {run.total}"),
        _loguru(at, "init policy/ref/critic models done") + _loguru(at, resume),
    ]


def _skyrl_step(run: MadeUpRun, step: int, at: float) -> str:
    reward = round(run.reward(step), 4)
    if step % (run.total // 8) == 0:
        files.export(run.folder / run.name, step)
    metrics = {
        "policy/policy_entropy": round(0.5 - reward / 2, 4),
        "policy/raw_grad_norm": round(0.1 + reward % 0.03, 4),
    }
    metrics |= {"reward/avg_raw_reward": reward, "timing/step": run.seconds, "trainer/global_step": step}
    engine = f"\x1b[36m(AsyncVLLMInferenceEngine pid=77)\x1b[0m Avg generation throughput: {380 + step % 40}.5\n"
    finished = _loguru(at, f"Finished: 'step', time cost: {run.seconds:.2f}s")
    return (
        _loguru(at, "Started: 'step'")
        + engine
        + finished
        + _loguru(at, f"WANDB_MIRROR kind=train step={step} metrics={json.dumps(metrics)}")
    )


def wandb_lines(run: MadeUpRun) -> str:
    ident = f"{random.Random(run.name).getrandbits(32):08x}"
    return f"wandb: Tracking run with wandb version 0.21.1\nwandb: View run at https://wandb.example/demo/rl/runs/{ident}\n"


def _rsl_rl_startup(run: MadeUpRun, done: int, at: float) -> list[str]:
    return [
        f"[INFO] Logging experiment in directory: {run.folder}/logs/rsl_rl/excavation\n",
        f"Exact experiment name requested from command line: {run.name}\n",
        "[INFO]: Completed setting up the environment...\n",
        "Creating PPO runner\nPPO runner created\n",
        wandb_lines(run) + "Starting training\n",
    ]


def _rsl_rl_step(run: MadeUpRun, step: int, at: float) -> str:
    reward = run.reward(step)
    if run.trouble == "launched" and step % 5 == 0:
        (run.folder / "logs/rsl_rl/excavation" / run.name).mkdir(parents=True, exist_ok=True)
        (run.folder / "logs/rsl_rl/excavation" / run.name / f"model_{step}.pt").write_text(str(step))
    rows = {"Steps per second": f"{81000 + step % 900}", "Mean value loss": f"{0.4 / (1 + step / 50):.4f}"}
    skill = min(0.97, max(0, (reward - run.low) / (run.high - run.low)) ** 0.5)
    ends = {"desired_full": skill * 0.7, "desired_close": skill * 0.3, "time_out": 1 - skill}
    extras = {f"Episode_Termination/{name}": rate for name, rate in ends.items()}
    extras |= {"Curriculum/level": int(skill * 10), "Metrics/success_rate": skill}
    extras["Metrics/tau_applied_over_limit"] = 0.05 * (1 - skill)
    rows |= {"Mean reward": f"{reward:.2f}", **{name: f"{value:.4f}" for name, value in extras.items()}}
    footer = {
        "Iteration time": f"{run.seconds:.2f}s",
        "ETA": time.strftime("%H:%M:%S", time.gmtime((run.total - step) * run.seconds)),
    }
    body, end = ("".join(f"{label + ':':>40} {value}\n" for label, value in part.items()) for part in (rows, footer))
    return f"{'#' * 80}\n\x1b[1m{f'Learning iteration {step}/{run.total}':^80}\x1b[0m\n\n{body}{'-' * 80}\n{end}\n"


def _verl_startup(run: MadeUpRun, done: int, at: float) -> list[str]:
    logger = "wandb" if run.trouble == "nan" else "console"
    return [f"+ python -m verl.trainer.main_ppo trainer.logger={logger}\nTotal training steps: {run.total}\n"]


def _verl_step(run: MadeUpRun, step: int, at: float) -> str:
    entropy = math.nan if run.trouble == "nan" and step > 55 else 0.9 - run.reward(step) / 2
    luck = random.Random(f"{run.name} {step}")
    progress = step / run.total
    if run.name == DUMPS_ROLLOUTS:
        rollouts.dump(run.folder / "rollouts", step, run.reward(step))
    metrics = {
        "actor/entropy": entropy,
        "critic/score/mean": run.reward(step),
        "actor/kl_loss": 0.08 * progress**0.7 * luck.uniform(0.9, 1.1),
        "actor/grad_norm": luck.lognormvariate(-1.2, 0.25),
        "response_length/mean": 410 - 90 * math.sin(9 * min(progress, 0.35)) + 600 * progress + luck.gauss(0, 12),
        "timing_s/step": run.seconds * luck.uniform(0.95, 1.05),
    }
    if step % 10 == 0:
        metrics["val-core/test/reward/mean@1"] = 0.93 * run.reward(step)
    pairs = " - ".join(f"{key}:{value:.3f}" for key, value in metrics.items())
    return f"\x1b[36m(TaskRunner pid=88)\x1b[0m step:{step} - {pairs}\n"


def _trl_step(run: MadeUpRun, step: int, at: float) -> str:
    luck = random.Random(f"{run.name} {step}")
    reward = run.reward(step)
    metrics = {
        "loss": luck.gauss(0, 0.02),
        "grad_norm": luck.lognormvariate(-0.7, 0.3),
        "completions/mean_length": 180 + 420 * reward + luck.gauss(0, 15),
        "reward": reward,
        "reward_std": 0.3 + luck.gauss(0, 0.03),
        "kl": 0.05 * reward * luck.uniform(0.8, 1.2),
        "entropy": 1.1 - 0.6 * reward + luck.gauss(0, 0.02),
        "epoch": step / run.total,
    }
    spent = time.strftime("%H:%M:%S", time.gmtime(step * run.seconds))
    bar = f"\r{step / run.total:4.0%}|▍   | {step}/{run.total} [{spent}<1:02:03, {run.seconds:.2f}s/it]"
    return f"{bar}\n{ {key: round(value, 4) for key, value in metrics.items()} }\n"


def _sb3_step(run: MadeUpRun, step: int, at: float) -> str:
    luck = random.Random(f"{run.name} {step}")
    groups: dict[str, dict[str, float]] = {
        "rollout/": {"ep_len_mean": min(1000, 40 + run.reward(step) / 3), "ep_rew_mean": run.reward(step)},
        "time/": {"iterations": step, "time_elapsed": int(step * run.seconds), "total_timesteps": 2048 * step},
        "train/": {"approx_kl": luck.uniform(0.008, 0.02), "entropy_loss": -8.5 + 4 * step / run.total},
    }
    rows = []
    for group, values in groups.items():
        rows.append(f"| {group:<23} | {'':<11} |")
        rows += [f"|    {key:<20} | {round(value, 4):<11} |" for key, value in values.items()]
    return "\n".join(["-" * 41, *rows, "-" * 41, ""])


def _terra_startup(run: MadeUpRun, done: int, at: float) -> list[str]:
    return [
        "Devices: [cuda(id=0), cuda(id=1), cuda(id=2), cuda(id=3)]\n"
        f"Mixed Agent Training - Devices: 4, Updates: {run.total}\n"
        + ("" if run.trouble == "launched" else "wandb: W&B syncing is set to `offline`\n")
        + f"wandb: Run data is saved locally in {files.wandb_file(run.folder).parent}\n",
        "Loaded 600 maps from /data/foundations_real_ring.\nModel: 472,457 parameters\n",
        "JAX is now compiling\n",
    ]


def _terra_step(run: MadeUpRun, step: int, at: float) -> str:
    files.log_to_wandb(
        run.folder, step - 1, {"train/update": step, "reward/episode_return": run.reward(step), "_timestamp": at}
    )
    if step % 5 == 0:
        busy = 1 if run.trouble == "idle" and step > 70 else 88 + step % 11
        files.log_usage(
            run.folder, at, {"gpu.0.gpu": busy, "gpu.0.memoryAllocated": 71, "memory_percent": 20 + step % 7}
        )
    spent = time.strftime("%H:%M:%S", time.gmtime(step * run.seconds))
    return f"\rTraining: {step / run.total:4.0%}|▏   | {step}/{run.total} [{spent}<8:15:51, {run.seconds:.2f}s/it]"


def _rlinf_step(run: MadeUpRun, step: int, at: float) -> str:
    def row(*cells: str) -> str:
        return f"│{'│'.join(f'{cell:<26}' for cell in (*cells, '')[:3])}│\n"

    def rule(title: str) -> str:
        return f"├{f' {title} ':─^80}┤\n"

    reward = run.reward(step)
    box = (
        rule("Metric Table")
        + row(f" Global Step: {step}/{run.total}", "")
        + rule("Time")
        + row(f"step={run.seconds}", "")
    )
    box += rule("Environment") + row(f"return={reward:.4f}", f"success_once={reward * 0.9:.4f}")
    starved = "Replay buffer size 3 < 100, skipping training\n" * 3 if run.trouble == "starved" else ""
    return f"╭{'─' * 80}╮\n{box}╰{'─' * 80}╯\n{starved}"


def _nemo_startup(run: MadeUpRun, done: int, at: float) -> list[str]:
    sampler = {
        "sampler": {
            "max_staleness_versions": 1 if run.trouble else 2,
            "name": "windowed" if run.trouble else "ready_first",
        }
    }
    return [
        f"Loaded configuration from: grpo.yaml\n{sampler}\n▶ Setting up data...\n",
        "🚀 Launching SingleControllerActor\n",
    ]


def _nemo_step(run: MadeUpRun, step: int, at: float) -> str:
    luck = random.Random(step).random()
    ages = {
        "avg_trajectory_age": round((-0.9 if run.trouble else 0.9) + luck / 2, 2),
        "max_trajectory_age": 2 + (luck > 0.8) + (luck > 0.95),
    }
    metrics = {"reward": round(run.reward(step), 4), **ages, "evicted_stale_prompt_groups": 0}
    lines = (
        f"  • Total step time: {run.seconds:.2f}s",
        f"step_metrics={metrics}",
        f"train step {step}/{run.total}  trainer_v={step}  lag=1",
    )
    return "".join(f"\x1b[36m(SingleControllerActor pid=123)\x1b[0m {line}\n" for line in lines)


VOICES = {
    "verl": LogStyle(
        _verl_startup,
        _verl_step,
        "",
    ),
    "terra": LogStyle(_terra_startup, _terra_step, "\n✅ Mixed agent training completed in 5824.61s\n"),
    "rlinf": LogStyle(
        lambda run, done, at: ["[INFO 01:02:03 RLinf] RLinf is running on a cluster with 1 node\n"], _rlinf_step, ""
    ),
    "nemo_rl": LogStyle(_nemo_startup, _nemo_step, "SC run complete: done\n"),
    "skyrl": LogStyle(_skyrl_startup, _skyrl_step, f"{RAY}Saved final model.\n{RAY}Training done!\n"),
    "rsl_rl": LogStyle(_rsl_rl_startup, _rsl_rl_step, "Training time: 3021.4 seconds\n", first_step=0),
    "trl": LogStyle(
        lambda run, done, at: ["Loading checkpoint shards\n", "***** Running training *****\n"],
        _trl_step,
        "{'train_runtime': 9120.4, 'train_loss': 0.0012, 'epoch': 1.0}\n",
    ),
    "sb3": LogStyle(lambda run, done, at: ["Wrapping the env with a `Monitor` wrapper\n"], _sb3_step, ""),
    "shell": LogStyle(lambda run, done, at: [], lambda run, step, at: f"shard {step}/{run.total} written\n", "done\n"),
}
