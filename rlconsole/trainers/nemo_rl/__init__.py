"""NeMo RL."""

from rlconsole.trainers.base import Sign, Trainer
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.nemo_rl import ages
from rlconsole.trainers.nemo_rl.parser import AVERAGE_AGE, CONTROLLER_STEP, REWARD, STEP_TIME, NemoParser
from rlconsole.trainers.nemo_rl.publish import RULES
from rlconsole.trainers.nemo_rl.ray_sub import RayDriverLog

TRAINER = Trainer(
    name="nemo_rl",
    parser=NemoParser,
    reward_keys=(REWARD,),
    tags=(STEP_TIME,),
    age_keys=(AVERAGE_AGE, "train/max_trajectory_age"),
    drivers=("SingleControllerActor",),
    counts_from=1,
    signatures=(
        Sign("step", "Training Results:", r"^\W{0,6}Training Results:$"),
        Sign("step", "step_metrics={", r"^step_metrics"),
        Sign("controller", "trainer_v=", CONTROLLER_STEP.pattern),
        Sign("controller", "Launching SingleControllerActor"),
        Sign("setup", "📊 Using log directory: "),
        Sign("setup", "▶ Setting up "),
        Sign("setup", "GRPO training", r"Running (?:synchronous|async) GRPO training"),
    ),
    stages=(
        Sign("configuration", "Loaded configuration from:"),
        Sign("data", "Setting up data"),
        Sign("cluster", "Setting up compute cluster"),
        Sign("model", "Setting up model and training"),
        Sign("rollouts", "SETUP COMPLETE"),
        Sign("rollouts", "Launching SingleControllerActor"),
    ),
    ready=("rollouts",),
    notes=(
        Sign("log_folder", "Using log directory: ", r"directory: (.+)"),
        Sign("checkpoint_folder", "Using checkpoint directory: ", r"directory: (.+)"),
        Sign("total", "'max_num_steps': ", r"'max_num_steps': (\d{1,5})\b"),
        *(Sign("sampler", name, rf"""(?:name|[Ss]ampler)['"]?[:=] ?['"]?({name})\b""") for name in ages.SAMPLERS),
        Sign("age_limit", "max_staleness_versions", r"""(max_staleness_versions['"]?[:=] ?\d{1,9})"""),
        Sign("lookahead_limit", "max_lookahead_versions", r"""(max_lookahead_versions['"]?[:=] ?\d{1,9})"""),
        Sign("older_age_limit", "max_trajectory_age_steps", r"""(max_trajectory_age_steps['"]?[:=] ?\d{1,9})"""),
        Sign("older_age_limit", "Max trajectory age: ", r"(Max trajectory age: \d{1,9})"),
        Sign("checkpoint_interval", "save_period", r"save_period'?[=:] ?(\d{1,9})"),
        Sign("waiting", "Wait iteration ", r"Wait iteration .*", from_workers=True),
        Sign("waiting", "Buffer empty or not enough groups", from_workers=True),
        Sign("waiting", "rollout stall", r"rollout stall.*", from_workers=True),
        Sign("finished", "Max number of steps has been reached"),
        Sign("finished", "Timeout has been reached, stopping training early"),
        Sign("finished", "SC run complete:"),
    ),
    fixes={
        "gpu_oom": (
            "Lower policy.train_micro_batch_size, policy.logprob_batch_size or vllm_cfg.gpu_memory_utilization,"
            " or turn on activation_checkpointing."
        ),
    },
    roles={
        "eval": ("validation/accuracy",),
        "loss": ("train/loss",),
        "kl": ("train/generation_kl_error",),
        "entropy": ("train/approx_entropy",),
        "length": ("train/mean_generation_length", "train/mean_gen_tokens_per_sample"),
        "truncated": ("train/truncation_rate",),
        "grad_norm": ("train/grad_norm",),
        "seconds": (STEP_TIME,),
    },
    driver_log=RayDriverLog(),
    age_settings=ages.age_settings,
    rollouts=(
        Dumps(
            files=("train_data_step{step}.jsonl", "../train_data_step{step}.jsonl"),
            messages=("content",),
            reward=("rewards",),
            batched=True,
            notes=("log_folder",),
            setting="NeMo RL writes them below logger.log_dir, unless env.should_log_nemo_gym_responses is true.",
        ),
    ),
    publish=RULES,
)
