"""How an rsl_rl run is published."""

from rlconsole.trainers.publishing.rules import PublishRules
from rlconsole.trainers.rsl_rl.layout import RslRlLayout

RULES = PublishRules(
    checkpoints=(r"model_(\d+)\.pt",),
    folders=(".",),
    weights=("model_*.pt",),
    optimizer_inside=True,
    owned=("params", "git", "wandb"),
    configs=dict(RslRlLayout.config_files),
    from_scratch=True,
    library="rsl_rl",
    algorithms={"PPO": r"algorithm\.class_name=PPO$", "Distillation": r"algorithm\.class_name=Distillation$"},
    settings={
        "Experiment": ("agent.experiment_name",),
        "Parallel environments": ("env.scene.num_envs",),
        "Steps in a rollout": ("agent.num_steps_per_env",),
        "Learning rate": ("agent.algorithm.learning_rate",),
        "Discount": ("agent.algorithm.gamma",),
        "Clip ratio": ("agent.algorithm.clip_param",),
        "Entropy coefficient": ("agent.algorithm.entropy_coef",),
        "Seed": ("agent.seed",),
    },
    load=(
        "from huggingface_hub import hf_hub_download\n\n"
        "# runner is an OnPolicyRunner for the same task and config.\n"
        'runner.load(hf_hub_download("{repo}", "{file}"))\n'
        "policy = runner.get_inference_policy()"
    ),
)
