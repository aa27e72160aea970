"""verl."""

from dataclasses import replace

from rlconsole.trainers.base import STEP, Sign, Trainer
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.verl.parser import REWARD_KEYS, VerlParser
from rlconsole.trainers.verl.publish import RULES

FOLDER = r"""(?:': |=)(?!['"]?\$)['"]?(?:(?:null|None)\b)?([^\s'",]*)"""
"""A setting's value, which is empty if it is not set."""
TRAINING_DUMPS = Dumps(
    files=("{step}.jsonl", "*rollout*/{step}.jsonl"),
    prompt=("input",),
    response=("output",),
    reward=("score",),
    notes=("rollout_folder", "dump_folder"),  # validation announces its dumps in the same words
    setting="verl writes them when trainer.rollout_data_dir names a folder.",
)
VALIDATION_DUMPS = replace(
    TRAINING_DUMPS,
    files=("{step}.jsonl",),
    title="rollouts of the validation",
    notes=("validation_folder",),
    setting="",
)

TRAINER = Trainer(
    name="verl",
    parser=VerlParser,
    reward_keys=REWARD_KEYS,
    foreign_tags=("system/step", "actor/approxkl"),  # ROLL's
    step_key="training/global_step",
    drivers=("TaskRunner", "main_task"),
    counts_from=1,
    signatures=(
        Sign("step", "critic/score/mean", r'step:\d+ - |"step":'),
        Sign("line", "step:", r"(?:^|[\s\]])step:\d+ - \S+/\S+:"),
        Sign("module", "verl.", r"-m verl\.trainer\.(?!main\b)"),  # EasyR1 has that module, and other lines
        Sign("config", "'actor_rollout_ref': "),
    ),
    stages=(
        Sign("Ray", "Ray ", r"Started a local Ray instance|Connected to Ray cluster"),
        Sign("data", "Size of train dataloader"),
        Sign("model", " contains ", r"contains [\d.]+[KMB] parameters", from_workers=True),
        Sign("rollouts", "Training Progress:"),
        Sign("rollouts", "Initial validation metrics"),
    ),
    ready=("rollouts",),
    notes=(
        Sign("total", "Total training steps: ", rf"^Total training steps: ({STEP})"),
        Sign("checkpoint_folder", "'default_local_dir': ", r"'default_local_dir': '([^']+)'"),
        Sign("checkpoint_interval", "save_freq", r"save_freq'?[=:] ?(\d{1,9})"),
        Sign("rollout_folder", "rollout_data_dir", f"rollout_data_dir{FOLDER}"),
        Sign("validation_folder", "validation_data_dir", f"validation_data_dir{FOLDER}"),
        Sign("dump_folder", "Dumped generations to ", r"^Dumped generations to (.+)/\d+\.jsonl"),
        Sign("busy", "test_gen_batch meta info"),
        Sign("finished", "Final validation metrics", r"""^\(?['"]?Final validation metrics"""),
    ),
    fixes={
        "gpu_oom": (
            "Lower ppo_micro_batch_size_per_gpu (ppo_max_token_len_per_gpu with use_dynamic_bsz) or the rollout's"
            " gpu_memory_utilization, or turn on param_offload and optimizer_offload."
        ),
    },
    roles={
        "eval": ("val-core/*", "val/test_score/*", "test_score/*"),
        "loss": ("actor/pg_loss",),
        "kl": ("actor/kl_loss", "actor/reward_kl_penalty", "critic/kl", "actor/ppo_kl"),
        "entropy": ("actor/entropy", "actor/entropy_loss"),
        "length": ("response_length/mean",),
        "truncated": ("response_length/clip_ratio",),
        "grad_norm": ("actor/grad_norm",),
        "clip": ("actor/pg_clipfrac",),
        "signal": ("critic/advantages/max",),
        "seconds": ("timing_s/step", "timing/step"),
    },
    rollouts=(TRAINING_DUMPS, VALIDATION_DUMPS),
    publish=RULES,
)
