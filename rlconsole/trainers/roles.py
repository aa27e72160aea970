"""What a metric is for, whatever its trainer calls it."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal, get_args

Role = Literal[
    "reward", "eval", "loss", "kl", "entropy", "length", "truncated", "grad_norm", "clip", "signal", "seconds"
]
ROLES: tuple[Role, ...] = get_args(Role)
Roles = Mapping[Role, tuple[str, ...]]
"""Each role's metrics, the most telling first. A `*` in a name stands for any text."""

# No trainer's list is whole: each fork and each task logs losses and rewards of its own.
_USUAL_NAMES: Mapping[Role, re.Pattern[str]] = {
    "reward": re.compile("(?i)reward|return|score"),
    "loss": re.compile("(?i)loss"),
    "grad_norm": re.compile("(?i)(?<![a-z])grad"),
    "entropy": re.compile("(?i)entropy"),
    "kl": re.compile("(?i)kl"),
}


def _matches(key: str, name: str) -> bool:
    return fnmatchcase(key, name.replace("[", "[[]"))


@lru_cache(maxsize=256)
def keys_named(keys: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    """Those that a role's names stand for, the most telling first."""
    return tuple(dict.fromkeys(key for name in names for key in keys if _matches(key, name)))


def has_role(key: str, role: Role, declared: Roles) -> bool:
    """By the trainer's word, or by a name that any trainer would give it."""
    if any(_matches(key, name) for name in declared.get(role, ())):
        return True
    return role in _USUAL_NAMES and _USUAL_NAMES[role].search(key) is not None


def must_be_finite(key: str, roles: Iterable[Role], declared: Roles) -> bool:
    """Whether it has one of these roles. A figure over episodes is NaN when none has ended, which is no fault."""
    return "episode_" not in key.lower() and any(has_role(key, role, declared) for role in roles)
