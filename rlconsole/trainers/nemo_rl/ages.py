"""Which limit on a rollout's age holds depends on the sampler, and a configuration dump has those of all samplers."""

from collections.abc import Mapping
from dataclasses import replace

from rlconsole.trainers.ages import AgeSettings, printed_limit

SAMPLERS = ("windowed", "ready_first", "weight_fifo", "in_order")
_NEVER_EVICTS = "ready_first never drops a straggler: the eviction counters prove nothing, and age may pass the limit."


def age_settings(notes: Mapping[str, str]) -> AgeSettings:
    sampler = notes.get("sampler")
    if sampler == "in_order":
        setting = notes.get("lookahead_limit", "")
    elif sampler is None:
        setting = notes.get("age_limit") or notes.get("older_age_limit", "")
    else:
        setting = notes.get("age_limit", "")
    limit = printed_limit(setting, "max_staleness_versions")
    return replace(limit, sampler=sampler, unenforced=_NEVER_EVICTS if sampler == "ready_first" else "")
