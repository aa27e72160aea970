"""How a verl run is published."""

from rlconsole.trainers.publishing.rules import Conversion, PublishRules

_MERGE = "python -m verl.model_merger merge --backend {} --local_dir {{checkpoint}}/actor --target_dir {{target}}"

RULES = PublishRules(
    checkpoints=(r"global_step_(\d+)",),
    folders=(".", "checkpoints", "ckpts", "checkpoints/*/*"),
    # Beside an adapter, the merger writes the base model's weights unchanged.
    models=(
        "actor/lora_adapter",
        "converted/lora_adapter",
        "actor/huggingface",
        "actor/hf*",
        "actor/merged*",
        "actor",
        "actor_*",
        "hf*",
        "huggingface",
        "merged*",
    ),
    leave_out=("*_world_size_*", "fsdp_config.json", "data.pt"),
    conversions=(
        Conversion("actor/model_world_size_*.pt", _MERGE.format("fsdp")),
        Conversion("actor/dist_ckpt", _MERGE.format("megatron")),
    ),
    owned=("latest_checkpointed_iteration.txt", "wandb", "tensorboard_log", ".hydra"),
    configs={".hydra/config.yaml": ""},
    launch_line=r"-m (?:verl\.trainer|recipe\.\w+)\.main\w*( .*=.*)",
    printed_config="{'actor_rollout_ref': ",
    base_model=("actor_rollout_ref.model.path",),
    datasets=("data.train_files",),
    algorithms={
        "GSPO": r"\.loss_mode=gspo$",
        "DAPO": r"^algorithm\.filter_groups\.enable=(?i:true)$",
        "GRPO": r"\.adv_estimator=grpo",
        "PPO": r"\.adv_estimator=gae$",
        "RLOO": r"\.adv_estimator=rloo",
        "REINFORCE++": r"\.adv_estimator=reinforce_plus_plus",
        "ReMax": r"\.adv_estimator=remax$",
    },
    settings={
        "Advantage estimator": ("algorithm.adv_estimator",),
        "Learning rate": ("actor_rollout_ref.actor.optim.lr",),
        "Prompts in a batch": ("data.train_batch_size",),
        "Samples for each prompt": ("actor_rollout_ref.rollout.n",),
        "Longest response, in tokens": ("data.max_response_length",),
        "Temperature": ("actor_rollout_ref.rollout.temperature",),
        "Clip ratio": ("actor_rollout_ref.actor.clip_ratio",),
        "KL in the loss": ("actor_rollout_ref.actor.use_kl_loss",),
        "KL loss coefficient": ("actor_rollout_ref.actor.kl_loss_coef",),
    },
)
