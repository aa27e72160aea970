"""rsl_rl."""

from rlconsole.trainers.base import Sign, Trainer
from rlconsole.trainers.rsl_rl.layout import RslRlLayout
from rlconsole.trainers.rsl_rl.parser import HEADER, REWARD, RslRlParser
from rlconsole.trainers.rsl_rl.publish import RULES
from rlconsole.trainers.rsl_rl.run_folder import from_stamp

_RUN_FOLDER = r"(?:\d{4}-\d\d-\d\d_|[A-Z][a-z]{2}\d\d_)\d\d-\d\d-\d\d[^/\s'\"]*"

TRAINER = Trainer(
    name="rsl_rl",
    parser=RslRlParser,
    layout=RslRlLayout,
    reward_keys=(REWARD, "Training/mean_reward"),
    tags=("Perf/total_fps", "Loss/surrogate", "Performance/collection_time"),
    drivers=(),
    counts_from=0,
    signatures=(
        Sign("step", "Learning iteration ", HEADER.pattern),
        Sign("folder", "/rsl_rl/", r"Logging experiment in directory: .*/rsl_rl/"),
        Sign("launcher", "--num-worlds"),
        Sign("launcher", "eset cache"),
        Sign("runner", "Creating PPO runner"),
        Sign("runner", "PPO runner created"),
        Sign("network", "Resolved observation sets:"),
        Sign("network", "Actor MLP: "),
    ),
    stages=(
        Sign("configuration", "Parsing configuration from:"),
        Sign("world", "Completed setting up the environment"),
        Sign("world", "orld", r"(?i)\b(?:creat|build|built|construct|initiali[sz])\w*\b.{0,40}\bworlds?\b"),
        Sign("reset cache", "eset", r"(?i)^(?!\+|\s+File ).*\breset[- ]cache"),
        Sign("PPO runner", "PPO runner", r"Creating PPO runner|PPO runner created"),
        Sign("PPO runner", "Actor M", r"^Actor (?:Model|MLP): "),
        Sign("PPO runner", "Starting training", r"^(?:\[.*\]:? *)?Starting training"),
    ),
    ready=("PPO runner",),
    notes=(
        Sign("experiment_folder", "Logging experiment in directory: ", r"directory: (.+)"),
        Sign("run_stamp", "Exact experiment name requested", r"command line: (\S+)"),
        Sign("run_suffix", "Run name: ", r"^ *Run name: (\S+)"),
        Sign("run_folder", "Storing git diff for ", r" in: (.+)/git/"),
        Sign(
            "run_folder",
            "rsl_rl/",
            rf"^(?!.*(?i:load|resum|checkpoint|\.pt\b)).*?(?<![^\s'\"=])([^\s'\"=]*rsl_rl/[^/\s]+/{_RUN_FOLDER})",
        ),
        Sign("task", "ask", r"(?:--task[= ]|^(?:\[.*\]:? *)?[Tt]ask[=:] *)([\w.-]+)"),
        Sign("checkpoint_interval", "save_interval", r"save_interval\W{1,3}(\d{1,9})"),
        Sign("finished", "Training time: ", r"^Training time: [\d.]+ seconds"),
    ),
    fixes={"gpu_oom": "Use fewer worlds or a smaller batch, or a GPU with more memory."},
    roles={
        "loss": ("Loss/surrogate", "Loss/value_function", "Loss/value"),
        "entropy": ("Loss/entropy",),
        "length": ("Train/mean_episode_length", "Training/mean_episode_length"),
        "truncated": ("Episode_Termination/time_out",),
        "seconds": ("Perf/iteration_time",),
    },
    stage_causes={"reset cache": "reset_cache"},
    run_folder=from_stamp,
    publish=RULES,
)
