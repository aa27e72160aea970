"""A TensorBoard writer that resumes can declare the earlier points from some step on void, with `purge_step`."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from rlconsole.storage.metric_source import Purge, Source


def _purged_by(source: Source, purgers: list[Source]) -> Source:
    folder = posixpath.dirname(source.path)
    later = [purger for purger in purgers if purger.path > source.path and posixpath.dirname(purger.path) == folder]
    if source.kind != "tensorboard" or not later:
        return source
    first_void = min(purge.step for purger in later for purge in purger.purges)
    if source.void_from is not None:  # it was applied before, with files that have since been left out
        first_void = min(first_void, source.void_from)
    facts = source.facts
    if facts.last_step is not None and facts.last_step >= first_void:
        facts = replace(facts, last_step=max(0, first_void - 1))
    return replace(source, facts=facts, void_from=first_void)


def applied(sources: Sequence[Source]) -> Sequence[Source]:
    """With each purge carried over to the event files before it in its folder, which TensorBoard orders by name."""
    purgers = [source for source in sources if source.purges]
    return [_purged_by(source, purgers) for source in sources] if purgers else sources


def is_wholly_void(source: Source) -> bool:
    return source.void_from is not None and (source.facts.first_step or 0) >= source.void_from


def standing_points(source: Source, key: str = "") -> str:
    """SQL for the source's points that are not void. It holds only integers.

    A purge names a step of the run, which says nothing of a `key` that is on another axis.
    """
    if source.axes.is_apart(key):
        return f"points WHERE source={source.id:d}"
    purges = list(source.purges)
    if source.void_from is not None:
        purges.append(Purge(source.void_from, source.count))
    conditions = "".join(f" AND (step<{purge.step:d} OR seq>={purge.points:d})" for purge in purges)
    return f"points WHERE source={source.id:d}{conditions}"
