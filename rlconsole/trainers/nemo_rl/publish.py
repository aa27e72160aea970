"""How a NeMo RL run is published."""

from rlconsole.trainers.publishing.rules import Conversion, PublishRules

_PLACES = "--config {checkpoint}/config.yaml --hf-ckpt-path {target}"
_FROM_DCP = f"uv run examples/converters/convert_dcp_to_hf.py {_PLACES} --dcp-ckpt-path {{checkpoint}}/policy/weights"
_FROM_MEGATRON = (
    f"uv run --extra mcore examples/converters/convert_megatron_to_hf.py {_PLACES} --megatron-ckpt-path {{source}}"
)

RULES = PublishRules(
    title="NeMo RL",
    checkpoints=(r"step_(\d+)",),
    folders=(".", "checkpoints", "results"),
    models=("policy/weights/model/consolidated", "policy/weights/model", "policy/weights", "hf"),
    # Files named shard-* hold one rank's slices, and are no model.
    weights=("model*.safetensors", "adapter_model.safetensors", "pytorch_model.bin", "pytorch_model-*.bin"),
    add=("policy/tokenizer/*",),
    conversions=(
        Conversion("policy/weights/iter_*/*", _FROM_MEGATRON),
        Conversion("policy/weights/*.distcp", _FROM_DCP),
        Conversion("policy/weights/model/*.distcp", _FROM_DCP),
    ),
    owned=("tmp_step_*", "old_step_*", "wandb", "tensorboard"),
    configs={"config.yaml": ""},
    base_model=("policy.model_name",),
    datasets=("data.train.dataset_name", "data.dataset_name"),
    algorithms={"GRPO": r"^grpo\.", "PPO": r"^ppo\."},
    settings={
        "Learning rate": ("policy.optimizer.kwargs.lr", "policy.megatron_cfg.optimizer.lr"),
        "Prompts in a batch": ("grpo.num_prompts_per_step",),
        "Samples for each prompt": ("grpo.num_generations_per_prompt",),
        "Longest sequence, in tokens": ("policy.max_total_sequence_length",),
        "Temperature": ("policy.generation.temperature",),
        "Clip ratio": ("loss_fn.ratio_clip_max",),
        "KL coefficient": ("loss_fn.reference_policy_kl_penalty",),
    },
)
