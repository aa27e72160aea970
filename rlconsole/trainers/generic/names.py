"""Which of an unknown trainer's metrics is the reward and which is the step, going by the words in their names.

Names have one fixed order, so more names can only change a choice for the better.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from rlconsole.trainers.roles import Roles

GENERIC = "generic"
"""The `framework` of a run whose trainer is not known."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_RUN_TOGETHER = re.compile(
    r"(eval|test|train)?(ep|episode|avg|mean|total|global|env|n|num)?(rew|reward|ret|return|score|step|timestep)(s?)(mean)?"
)
_COMMON = re.compile(
    r"((train|training|eval|evaluation|test|val|rollout|episode|env|rewards?|metrics)/)?"
    r"((mean|avg|episode|total)_)?(rewards?|returns?|scores?|loss|entropy|kl|step|global_step|epoch|update)([_/]mean)?"
    r"|(train/)?completion_length|episode_len_mean"
)
_RETURN = _set("return returns ret rets")
_REWARD = _set("reward rewards rew rews rwd")
_SCORE = _set("score scores")
_EPISODE = _set("episode episodes episodic ep eps epi game traj trajectory cumulative cum accumulated undiscounted")
_WHOLE = _set("total sum overall raw true task final")
_MEAN = _set("mean avg average ave")
_SMOOTHED = _set("median iqm ema smooth smoothed running rolling moving ma last recent window")
_EVALUATION = _set("eval evaluation evaluator evaluate evals test testing val valid validation deterministic greedy")
_NOT_AS_EARNED = _set(
    "instantaneous instant immediate step timestep frame token batch buffer replay norm normed normalized normalised"
    " scaled shaped clipped discounted centered whitened standardized intrinsic int imag imagined dream"
)
_PLAIN = _set(
    "train training rollout rollouts env environment charts metrics metric stats stat collect collector sampler actor"
    " agent policy exploration expl per of over all the returned extrinsic ext current global team epoch"
)
_NEVER = _set(
    "loss losses std stdev stddev sd sem stderr dev deviation var variance min max minimum maximum best worst lowest"
    " highest p q percentile quantile range hist histogram count counts num n number len length lengths size time"
    " times timing timer timers sec secs seconds ms duration latency elapsed throughput coef coeff coefficient weight"
    " weights scale scaling factor lr gamma lambda alpha beta threshold thresh target limit clip frac fraction ratio"
    " rate pct error err errors mse mae grad gradient kl entropy penalty bonus advantage advantages adv pred predicted"
    " prediction predictor head chosen rejected margin margins accuracies non zero nan code config cfg hparams args"
    " baseline expert random diff delta gap corr correlation calls failed failures timeout bootstrap idx index id"
)
_NEVER_AFTER = _set("accuracy acc model")
_OF_THE_CRITIC = _set("critic value ppo gae running")
_AXES = _set("iter step frame epoch")
_LANGUAGE_MODEL = _set("response completion completions prompt token tokens seq sequence rlhf logprobs")


@lru_cache(maxsize=20_000)
def _parts(key: str) -> tuple[tuple[str, ...], ...]:
    """The words of each part between slashes or dots: `Eval/AverageEpRet` is (eval), (average, ep, ret)."""
    parts = []
    for part in re.split(r"[/.]", key):
        words: list[str] = []
        for word in map(str.lower, _WORD.findall(part)):
            joined = _RUN_TOGETHER.fullmatch(word)
            words += filter(None, (joined[1], joined[2], joined[3] + joined[4], joined[5])) if joined else [word]
        if words:
            parts.append(tuple(words))
    return tuple(parts)


def _words(key: str) -> set[str]:
    return {word for part in _parts(key) for word in part}


def is_evaluation(key: str) -> bool:
    return not _EVALUATION.isdisjoint(_words(key))


class _RewardRank(NamedTuple):
    """What speaks against a name, the weightiest first."""

    not_as_earned: bool
    one_term: bool
    evaluation: bool
    noun: int
    smoothed: bool
    not_whole: bool
    not_mean: bool
    words: int


def _noun_rank(words: set[str], *, language_model: bool) -> int:
    if words & _EPISODE:
        return 0
    if language_model:  # a score is the task's own, and a reward may have a penalty taken off
        return 1 if words & (_SCORE | _WHOLE) else 2
    if words & (_RETURN | _WHOLE):
        return 1
    return 2 if words & _REWARD else 3


@lru_cache(maxsize=20_000)
def _reward_rank(key: str, *, language_model: bool, beside_critic: bool) -> _RewardRank | None:
    parts = list(_parts(key))
    if len(parts) > 1 and len(parts[-1]) == 1 and parts[-1][0] in _AXES:  # `rewards/step` names its axis
        parts.pop()
    words = {word for part in parts for word in part}
    nouns = _RETURN | _REWARD | _SCORE
    if len(words) > 1 and words <= {"r", "training", "evaluation", *_EPISODE, *_MEAN}:  # `episode/r`, `avgR`
        nouns |= {"r"}
    at = next((index for index, part in enumerate(parts) if nouns.intersection(part)), None)
    if at is None or words & _NEVER:
        return None
    known = nouns | _EPISODE | _WHOLE | _MEAN | _SMOOTHED | _EVALUATION | _NOT_AS_EARNED | _PLAIN
    noun_at = max(index for index, word in enumerate(parts[at]) if word in nouns)
    before = set(parts[at][:noun_at]) - known
    after = set(parts[at][noun_at:]) - known
    below = {word for part in parts[at + 1 :] for word in part} - known
    if (after | set(parts[-1][-1:])) & _NEVER_AFTER:
        return None
    # `reward_queue` is a queue, and `f1_score` is no reward.
    if not words & _EPISODE and ((after and not words & _MEAN) or (not words & _REWARD and (before or after))):
        return None
    is_bare_return = not words & (_REWARD | _SCORE | _EPISODE)
    value_target = is_bare_return and (language_model or beside_critic or bool(words & _OF_THE_CRITIC))
    return _RewardRank(
        not_as_earned=value_target or bool(words & _NOT_AS_EARNED),
        one_term=bool(before or after or below),
        evaluation=bool(words & _EVALUATION),
        noun=_noun_rank(words, language_model=language_model),
        smoothed=bool(words & _SMOOTHED),
        not_whole=not words & (_WHOLE | _RETURN),
        not_mean=not words & _MEAN,
        words=sum(map(len, parts)),
    )


def _is_beside_critic(key: str, names: set[str]) -> bool:
    """Returns that are logged just as the advantages or the values are, are the critic's targets."""
    return "returns" in key and any(key.replace("returns", word) in names for word in ("advantages", "values"))


def ranked_rewards(keys: Iterable[str]) -> list[str]:
    """The names that could be the reward, the likeliest first."""
    names = set(keys)
    # Where a language model is trained, a "return" is the critic's target for each token.
    language_model = any(_LANGUAGE_MODEL & _words(key) for key in names)
    ranks = (
        (_reward_rank(key, language_model=language_model, beside_critic=_is_beside_critic(key, names)), key)
        for key in names
    )
    return [key for _, key in sorted((rank, key) for rank, key in ranks if rank)]


def pick_reward(keys: Iterable[str]) -> str | None:
    return next(iter(ranked_rewards(keys)), None)


def is_one_of_many_terms(key: str, keys: Iterable[str]) -> bool:
    """Whether it is a part of a sum, as `reward/alive` is beside `reward/speed`."""
    terms = [
        name
        for name in {key, *keys}
        if (rank := _reward_rank(name, language_model=False, beside_critic=False)) and rank.one_term
    ]
    scope = _parts(key)[0]
    if key not in terms or (_RETURN | _REWARD).isdisjoint(scope) or len(_parts(key)) < 2:
        return False
    return len({_parts(name)[1:2] for name in terms if _parts(name)[0] == scope}) > 1


_STEP_FILLERS = _set("num n number nb of train training trainer current cur so far sampled count idx index lifetime")
_STEP_NAMES = (
    "global steps?",
    "step",
    "(total |global )?((env|environment|agent|actor) (steps?|frames?|interacts|interactions)|(time ?steps?))( total)?"
    "|total t",
    "(global |total )?(iter|iters|itr|iterations?|updates?)",
    "(learner|gradient|grad|optimizer|optim|opt|update|policy) steps?",
    "steps|total steps?|steps? total|t env|(total )?frames?",
    "epochs?",
    "(total )?(episodes?|ep)( total)?",
    "it|round|generation|rollout( id)?",
)
"""The likeliest first, as words without fillers."""
_NO_STEP_SCOPE = _RETURN | _REWARD | _set("timing timer timers perf performance loss losses lengths config profile")


@lru_cache(maxsize=20_000)
def _step_rank(key: str) -> tuple[bool, int, int] | None:
    if key.startswith("_") or not _parts(key):
        return None
    *scopes, last = _parts(key)
    scope = {word for part in scopes for word in part}
    name = " ".join(word for word in last if word not in _STEP_FILLERS)
    is_duration = "time" in scope and name in ("step", "iter", "iteration", "update", "epoch", "rollout", "generation")
    if scope & _NO_STEP_SCOPE or is_duration or (scope & _EPISODE and "step" in name):
        return None
    rank = next((rank for rank, pattern in enumerate(_STEP_NAMES) if re.fullmatch(pattern, name)), None)
    return None if rank is None else (bool(scope & _EVALUATION), rank, len(scopes) + len(last))


def ranked_steps(keys: Iterable[str]) -> list[str]:
    """The names that could be the step, the likeliest first. W&B's `_step`, which may only count rows, is not one."""
    ranks = ((_step_rank(key), key) for key in set(keys))
    return [key for _, key in sorted((rank, key) for rank, key in ranks if rank)]


def pick_step(keys: Iterable[str]) -> str | None:
    return next(iter(ranked_steps(keys)), None)


def is_global_step(key: str) -> bool:
    return re.fullmatch(r"(train(er|ing)?/)?global_step", key) is not None


def is_common(key: str) -> bool:
    """Whether so many trainers use the name that it identifies none."""
    return _COMMON.fullmatch(key) is not None


def _anywhere(names: str) -> tuple[str, ...]:
    """Each name alone, and as the end of a longer one."""
    return tuple(pattern for name in names.split(", ") for pattern in (name, f"*/{name}"))


ROLES: Roles = {
    "eval": _anywhere(
        "eval/episode_return, eval/episode_reward, eval/mean_reward, eval/reward, eval/return, eval/score, eval_return,"
        " eval_reward, evaluation/return, Evaluation/AverageReturn, test/returns_stat/mean, test/reward, test_reward,"
        " AverageTestEpRet, val/reward, val/reward_score"
    ),
    "loss": _anywhere("loss, total_loss, policy_loss, pg_loss, actor_loss, value_loss, Policy Loss, LossPi"),
    "kl": _anywhere("kl, approx_kl, approxkl, approx_kl/avg, ppo_kl, kl_mean, mean_kl, kl_divergence, kl_loss, KL"),
    "entropy": _anywhere("entropy, entropy/mean, entropy/avg, entropy_avg, policy_entropy, Entropy"),
    "length": _anywhere(
        "response_length/mean, completions/mean_length, completion_length, response_length, response_lengths,"
        " sequence_lengths, episode_length, episodic_length, episode/length, ep_len_mean, episode_len_mean, eplenmean,"
        " avg_episode_length, mean_episode_length, lens_stat/mean, len/len, Episode Length, EpLen"
    ),
    "truncated": _anywhere("response_length/clip_ratio, completions/clipped_ratio, truncated_ratio, truncation_rate"),
    "grad_norm": _anywhere("grad_norm, gradient_norm, actor_grad_norm, policy_grad_norm, GradNorm"),
    "clip": _anywhere("clip_fraction, clipfrac, clip_frac, pg_clipfrac, clipfrac_avg, fraction_clipped, ClipFrac"),
    "signal": _anywhere("group_reward_std"),
    "seconds": _anywhere("timing_s/step, time/step, step_time, time_per_step, iteration_time, time_this_iter_s"),
}
"""What many trainers call the metrics of each role. The reward is left to `pick_reward`."""
