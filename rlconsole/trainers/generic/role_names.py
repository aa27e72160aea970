"""Which metrics could have a role that no trainer has given them, going by the words in their names.

Every word of a name must be known. A wrong guess would raise a false alarm, and a missed one only leaves a rule silent.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from rlconsole.trainers.roles import Role

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FILLER = re.compile(
    r"train|training|trainer|actor|agent|policy|pi|learner|learners|default|module|rollouts?|objective|losses|charts"
    r"|info|stats|metrics?|diagnostics|perf|ppo|grpo|mean|avg|average|raw|approx|of|the"
)
_NAMES: Mapping[Role, tuple[str, ...]] = {
    "entropy": (r"(loss )?((dist|action|token) )?entropy", r"(loss )?entropy loss"),
    "kl": (r"(loss )?(ref )?(kl|approxkl)( div| divergence| ref)?", r"(loss )?kl loss"),
    "grad_norm": (r"(optim )?(global |total )?(grad|grads|gradient) ?norm",),
    "loss": (r"(total |pg |surrogate )?loss( total| pg| surrogate)?",),
    "length": (
        r"(response|completion|generation|episode|episodic|ep)s? ?(len|length)s?( iter)?",
        r"(resp|gen|output|sequence|seq) (len|length)s?|(response|completion|generated|output) tokens",
    ),
    "truncated": (
        r"((response|completion)s? )?(truncated|truncation)( ratio| rate| frac| fraction)?",
        r"(frac|fraction) truncated|completions clipped ratio|response length clip ratio",
    ),
    "signal": (
        r"(frac|fraction) (reward )?zero std",
        r"group rewards? std",
        r"(loss |critic )?(advantages? (abs|max|std)|(abs|max|std) advantages?)",
    ),
    "seconds": (
        r"(time |timing (s )?)?(step|iter|iteration) (time|seconds|duration)( s| sec)?",
        r"(time|timing( s)?|sec|secs|seconds)( per| this)? (step|iter|iteration)( s)?",
    ),
}
"""The likeliest first, as words without fillers."""
_OF_A_GROUP = r"rewards? std"
"""Elsewhere this is the spread between episodes, which is rightly zero in a deterministic task."""
_LANGUAGE_MODEL = re.compile(r"(?i)completion|response|prompt|(?:resp|gen|output)_(?:len|tokens)")
_TEMPERATURE = re.compile(r"(?i)alpha|temperature|entropy coefficient")
"""Beside one that is learned, as in SAC, an entropy loss is the temperature's, and rightly goes to zero."""


def _words(key: str) -> str:
    return " ".join(word for word in map(str.lower, _WORD.findall(key)) if not _FILLER.fullmatch(word))


@lru_cache(maxsize=64)
def _worded(keys: tuple[str, ...]) -> dict[str, str]:
    return {key: _words(key) for key in sorted(keys, key=lambda key: (len(key), key))}


@lru_cache(maxsize=512)
def ranked_for_role(keys: tuple[str, ...], role: Role) -> tuple[str, ...]:
    """Those that could have the role, the likeliest first."""
    names = _NAMES.get(role, ())
    is_language_model = any(map(_LANGUAGE_MODEL.search, keys))
    if role == "truncated" and not is_language_model:  # an episode that reaches its time limit is truncated too
        return ()
    if role == "signal" and is_language_model:
        names += (_OF_A_GROUP,)
    if role == "entropy" and any(map(_TEMPERATURE.search, keys)):
        names = names[:1]
    return tuple(key for name in names for key, words in _worded(keys).items() if re.fullmatch(name, words))
