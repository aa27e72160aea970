"""Terra."""

from rlconsole.trainers.base import STEP, Sign, Trainer
from rlconsole.trainers.terra.layout import TerraLayout
from rlconsole.trainers.terra.parser import TerraParser

TRAINER = Trainer(
    name="terra",
    parser=TerraParser,
    layout=TerraLayout,
    reward_keys=("reward/episode_return", "eval/rewards"),
    tags=("train/update", "performance/iterations_per_second", "progress/episode_completion_rate"),
    step_key="train/update",
    prints_reward=False,
    drivers=(),
    counts_from=1,
    signatures=(
        Sign("step", "Steps/s: ", r"^Steps/s: [\d.]+$"),
        Sign("banner", "Mixed Agent Training"),
        Sign("banner", "Training Configuration: Mixed Agents"),
        Sign("preflight", "Training JAX devices:"),
        Sign("maps", " maps from ", r"^Loaded \d+ maps from "),
    ),
    stages=(
        Sign("devices", "evices: ", r"^(?:Devices|(?:Training )?JAX devices): \[|Training - Devices: "),
        Sign("dataset", " maps from ", r"Loaded \d+ maps from "),
        Sign("model", "Model: ", r"^Model: [\d,]+ parameters"),
        Sign("W&B", "View run at "),
        Sign("compile", "JAX is now compiling"),
        Sign("compile", "Starting Mixed Agent Training"),
        Sign("compile", "Training: ", r"^Training: +0%"),
    ),
    ready=("compile",),
    notes=(
        Sign("total", ", Updates: ", rf"Training - Devices: \d+, Updates: ({STEP})"),
        Sign("recounts", "Loaded checkpoint from ", r"^Loaded checkpoint from "),
        Sign("finished", "Mixed agent training completed"),
    ),
    roles={
        "eval": ("online_eval/success_within_horizon_rate", "eval/rewards"),
        "loss": ("ppo/total_loss",),
        "kl": ("ppo/approx_kl",),
        "entropy": ("ppo/entropy",),
        "truncated": ("train/episode_timeout_rate",),
    },
    fixes={
        "gpu_oom": ("Lower num_envs_per_device, raise num_minibatches, or ask for a GPU with more memory."),
        "Unable to load cu|CpuDevice|Falling back to cpu": (
            "Install nvidia-cudnn-cu12==8.9.7.29 and nvidia-cuda-cupti-cu12==12.1.105, and put the venv's"
            " nvidia/*/lib folders on LD_LIBRARY_PATH."
        ),
        r"(?i)(Import|ModuleNotFound|Attribute)Error.*\b(flax|jax|numpy|ml_dtypes|chex|orbax)": (
            "Keep NumPy below 2. A working set is numpy 1.26.4, scipy 1.12.0, ml-dtypes 0.5.4, opt-einsum 3.3.0,"
            " chex 0.1.86, orbax-checkpoint 0.5.16 and nest_asyncio."
        ),
    },
)
