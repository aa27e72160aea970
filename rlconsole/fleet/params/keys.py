"""What a parameter's name says, however its source spells it."""

import functools
import re

_WRAPPERS = frozenset("agent alg algo algorithm args cfg config hparams params runner train trainer training".split())
_SYNONYMS = {
    "learning_rate": "lr",
    "random_seed": "seed",
    "n_envs": "num_envs",
    "num_worlds": "num_envs",
    "worlds": "num_envs",
    "discount": "gamma",
    "discount_factor": "gamma",
    "ent_coef": "entropy_coef",
    "entropy_coeff": "entropy_coef",
}
_INCIDENTAL = re.compile(
    r"""(?x)
    (?:^|[._])(?:run|exp|experiment|job|project|group|trial|task_array|array_task)[._]?(?:name|id|tags?|notes)$
    | ^(?:name|id|tags|notes|group|date|time)$
    | (?:^|\.)(?:wandb|hydra|slurm)(?:[._]|$)
    | (?:^|[._])(?:logs?|logging|out|output|save|ckpt|checkpoints?|exports?|results?|work|run|exp|experiment|tb
        |tensorboard|local|hdfs|cache|tmp|rollout_data|validation_data)[._]?(?:dir|path|folder|root|file)$
    | (?:^|[._])(?:port|addr|address|host|hostname|device|local_rank|timestamp|start_time|tensorboard_log)$
    | (?:^|\.)(?:out|output)$
    """
)
_SETTING = re.compile(
    r"_per_(?:device|host)$|(?:^|[._])(?:load|init|initial|pretrained|teacher|ref)_(?:ckpt|checkpoint)"
)
"""It only ends like one of those, as `envs_per_device` and `init_checkpoint_path` do."""


def _parts(key: str) -> list[str]:
    return re.split(r"[./]", key.lower().replace("-", "_"))


@functools.lru_cache(maxsize=20_000)
def path_of(key: str) -> tuple[str, ...]:
    """Without the sections that only hold settings, so `--lr` and `agent.algorithm.learning_rate` have one path."""
    *sections, name = _parts(key)
    sections = [section.removesuffix("_cfg") for section in sections]
    return *(section for section in sections if section not in _WRAPPERS), _SYNONYMS.get(name, name)


def may_be_one(key: str, other: str) -> bool:
    """One path ends in the other, as `optim.lr` does in `lr`. `actor.lr` and `critic.lr` are two settings."""
    short, long = sorted((path_of(key), path_of(other)), key=len)
    return long[-len(short) :] == short


def is_seed(key: str) -> bool:
    """Not a count of seeds, nor a switch."""
    name = path_of(key)[-1]
    return bool(re.search(r"(?:^|_)seeds?$", name)) and not re.match(r"(?:n|num|use)_", name)


@functools.lru_cache(maxsize=20_000)
def is_incidental(key: str) -> bool:
    """It says what a run is called or where it writes, which makes it no other experiment."""
    path = ".".join(_parts(key))
    return bool(_INCIDENTAL.search(path)) and not _SETTING.search(path)


def short_names(keys: list[str]) -> dict[str, str]:
    """Of each key, as few of its last parts as tell it from the others."""
    names = {}
    for key in keys:
        parts = key.split(".")
        endings = (".".join(parts[start:]) for start in reversed(range(len(parts))))
        others = [f".{other.lower()}" for other in keys if other != key]
        own = (ending for ending in endings if not any(other.endswith(f".{ending.lower()}") for other in others))
        names[key] = next(own, key)
    return names
