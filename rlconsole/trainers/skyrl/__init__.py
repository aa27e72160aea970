"""SkyRL."""

from rlconsole.trainers.ages import printed_limit
from rlconsole.trainers.base import STEP, Sign, Trainer
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.skyrl.layout import SkyRlLayout
from rlconsole.trainers.skyrl.parser import REWARD, REWARD_KEYS, STEP_KEYS, TRAINING_DONE, SkyRlParser

EVALUATION = "global_step_{step}_evals/*.jsonl"

TRAINER = Trainer(
    name="skyrl",
    parser=SkyRlParser,
    layout=SkyRlLayout,
    reward_keys=REWARD_KEYS,
    step_key=STEP_KEYS[0],
    age_keys=("async/staleness_mean", "async/staleness_max"),
    drivers=("skyrl_entrypoint",),
    counts_from=1,
    signatures=(
        Sign("step", REWARD, rf"""{REWARD}['"]?:"""),
        Sign("key", REWARD),
        Sign("rows", '"current_steps"', '"(?:avg_raw_)?reward"'),
        Sign("rows", '"avg_raw_reward"'),
        Sign("mirror", "WANDB_MIRROR kind="),
        Sign("logger", "skyrl", r"\| skyrl[_.]train\.[\w.]+:|-m skyrl[_.]train\."),
        Sign("launcher", "=== Universal RL Training Runner"),
        Sign("launcher", "=== RLJobRunner: "),
    ),
    stages=(
        Sign("Ray", "Ray ", r"Ray cluster ready at|Started a local Ray instance|Connected to Ray cluster"),
        Sign("launch", "Running SkyRL:"),
        Sign("models", "models done", r"init policy/\S+ models done"),
        Sign("generator", "Generator startup complete"),
        Sign("rollouts", "Started: 'step'"),
    ),
    ready=("models", "generator", "rollouts"),
    notes=(
        Sign("total", "Total ", rf"(?:^|- )Total (?:training )?steps: ({STEP})"),
        Sign("total", "Training Step Progress", rf"\| *\d+/({STEP})"),
        Sign("total", "Training Batches Processed", rf"\| *\d+/({STEP})"),
        Sign("config", "Config: ", r"^Config: (.+)/configs/[^/]+\.json"),
        Sign("save_interval", "hf_save_interval", r"^.*hf_save_interval[=:] ?'?(-?\d{1,9})"),
        Sign("checkpoint_interval", "ckpt_interval", r"^.*ckpt_interval[=:] ?'?(\d{1,9})"),
        Sign("rollout_folder", "trials_dir=", r"""^.*trials_dir=['"]?(/[^\s'"]+)"""),
        Sign("evaluation_folder", "Dumped eval data ", r" to (.+)/global_step_\d+_evals/"),
        Sign("waiting", "were stale and discarded", r"\w[^|]{0,300} were stale and discarded"),
        Sign("max_steps", "trainer.max_steps=", r"^.*trainer\.max_steps='?(\d{1,9})"),
        Sign("age_limit", "max_staleness_steps", r"^.*(max_staleness_steps[=:] ?\d{1,9})"),
        Sign("finished", "Training done!", TRAINING_DONE),
        Sign("idle", "[RLJobRunner] Completion marker"),
        Sign("idle", "run is already COMPLETE"),
    ),
    roles={
        "eval": ("eval/all/avg_score", "eval/all/pass_at_*"),
        "loss": ("policy/policy_loss", "policy/final_loss"),
        "kl": ("policy/policy_kl",),
        "entropy": ("policy/policy_entropy",),
        "length": ("generate/avg_num_tokens",),
        "truncated": ("generate/trajectories_truncated",),
        "grad_norm": ("policy/raw_grad_norm", "policy/grad_norm"),
        "clip": ("policy/ppo_clip_ratio",),
        "seconds": ("timing/step",),
    },
    fixes={
        "gpu_oom": (
            "Lower trainer.micro_train_batch_size_per_gpu, trainer.micro_forward_batch_size_per_gpu or the engines'"
            " gpu_memory_utilization."
        ),
        "FATAL: WORKDIR": "Submit it from the repository's root.",
    },
    age_settings=lambda notes: printed_limit(notes.get("age_limit", ""), "max_staleness_steps"),
    rollouts=(
        Dumps(
            files=("trace_jobs/*",),
            trials=True,
            title="trials",
            setting=(
                "With Harbor, SkyRL writes trials to terminal_bench_config.trials_dir, and trace_upload.enabled"
                " removes them."
            ),
        ),
        Dumps(
            files=(f"dumped_evals/{EVALUATION}", f"exports/dumped_evals/{EVALUATION}"),
            prompt=("input_prompt",),
            response=("output_response",),
            reward=("score",),
            ignore=("aggregated_results.jsonl",),
            title="rollouts of the evaluation",
            notes=("evaluation_folder",),
            setting="It writes those of each evaluation with trainer.dump_eval_results=true.",
        ),
    ),
)
