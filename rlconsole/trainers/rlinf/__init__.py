"""RLinf."""

from rlconsole.trainers.base import Sign, Trainer
from rlconsole.trainers.rlinf.health import RlinfStallChecks
from rlconsole.trainers.rlinf.layout import RlinfLayout
from rlconsole.trainers.rlinf.parser import RlinfParser
from rlconsole.trainers.rlinf.publish import RULES

TRAINER = Trainer(
    name="rlinf",
    parser=RlinfParser,
    layout=RlinfLayout,
    reward_keys=("env/return", "rollout/reward_scores"),
    tags=("env/success_once", "time/generate_rollouts"),
    tag_step_offset=1,
    drivers=(),
    counts_from=1,
    signatures=(
        Sign("step", "Global Step:", r"│ *Global Step: *\d+/|Global Step: +\d+%\|"),
        Sign("box", "─ Metric Table ─"),
        Sign("logger", " RLinf] "),
        Sign("rollouts", "Generating Rollout Epochs", from_workers=True),
        Sign("buffer", "Replay buffer size ", r", skipping training", from_workers=True),
    ),
    stages=(
        Sign("cluster", "RLinf is running on a cluster"),
        Sign("configuration", '"runner": {'),
        Sign("rollouts", "Generating Rollout Epochs", from_workers=True),
    ),
    ready=("rollouts",),
    notes=(
        Sign("log_folder", '"log_path": ', r'"log_path": "([^"]+)"'),
        Sign("checkpoint_interval", '"save_interval": ', r'"save_interval": (\d{1,9})'),
        Sign("waiting", "Replay buffer size ", r"Replay buffer size \d+ < \d+, skipping training", from_workers=True),
    ),
    roles={
        "eval": ("eval/success_once", "eval/return"),
        "loss": ("train/actor/policy_loss", "train/actor/total_loss"),
        "kl": ("train/actor/approx_kl",),
        "entropy": ("train/actor/entropy_loss",),
        "length": ("env/episode_len",),
        "grad_norm": ("train/actor/grad_norm",),
        "clip": ("train/actor/clip_fraction",),
        "signal": ("rollout/advantages_max",),
        "seconds": ("time/step",),
    },
    fixes={
        "gpu_oom": ("Lower actor.micro_batch_size or the number of environments, or turn on enable_offload."),
        "component_placement|Duplicate component": (
            "A joined key cannot be overridden in part: split it in the base YAML."
        ),
        "[Vv]ulkan": "ManiSkill needs a GPU node with Vulkan. It does not run on a login node.",
    },
    stall_checks=RlinfStallChecks(),
    publish=RULES,
)
