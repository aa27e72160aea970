"""Terra."""

from rlconsole.trainers.base import STEP, Sign, Trainer
from rlconsole.trainers.terra.parser import TerraParser

TRAINER = Trainer(
    name="terra",
    parser=TerraParser,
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
        Sign("finished", "Mixed agent training completed"),
    ),
)
