"""How an RLinf run is published."""

from rlconsole.trainers.publishing.rules import Conversion, PublishRules

_FROM_DCP = (
    "mkdir {target} && python rlinf/utils/ckpt_convertor/fsdp_convertor/convert_dcp_to_pt.py"
    " --dcp_path {source} --output_path {target}/full_weights.pt"
)

RULES = PublishRules(
    title="RLinf",
    checkpoints=(r"global_step_(\d+)",),
    folders=(".", "checkpoints", "*/checkpoints"),
    models=("actor/model_state_dict", "actor"),
    weights=("full_wei*.pt", "model.pt"),  # some releases spell it full_weigths.pt
    leave_out=("optim*", "lr_scheduler*", "rng*", "data.pt"),
    conversions=(Conversion("actor/dcp_checkpoint/*.distcp", _FROM_DCP), Conversion("actor/*.distcp", _FROM_DCP)),
    owned=("tensorboard", "wandb"),
    configs={"tensorboard/config.yaml": "", "tensorboard/all/config.yaml": ""},
    base_model=("actor.model.model_path", "actor.checkpoint_load_path"),
    library="rlinf",
    algorithms={
        "SAC": r"^algorithm\.loss_type=.*sac",
        "GRPO": r"^algorithm\.adv_type=.*grpo",
        "PPO": r"^algorithm\.adv_type=.*gae",
    },
    settings={
        "Model": ("actor.model.model_type",),
        "Environment": ("env.train.init_params.id", "env.train.env_type"),
        "Parallel environments": ("env.train.total_num_envs",),
        "Learning rate": ("actor.optim.lr",),
        "Batch size": ("actor.global_batch_size",),
        "Discount": ("algorithm.gamma",),
    },
    load=(
        "from huggingface_hub import hf_hub_download\n\n"
        "# Give RLinf this path as runner.ckpt_path.\n"
        'print(hf_hub_download("{repo}", "{file}"))'
    ),
)
