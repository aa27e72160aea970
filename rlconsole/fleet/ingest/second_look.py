"""The middle of a large log is read for steps alone. If a run ends unfinished, all after its last step is searched."""

from collections.abc import Sequence
from dataclasses import replace

from rlconsole.cluster.job import ENDED_UNSEEN, Job
from rlconsole.probe.wire import Message
from rlconsole.storage.cluster_store import Update
from rlconsole.storage.metric_source import Cursor, Source
from rlconsole.trainers.catalog import Catalog
from rlconsole.verdicts.attempt import Attempt

_UNEXPLAINED = ("COMPLETED", "FAILED", ENDED_UNSEEN)


def has_gap(source: Source) -> bool:
    return source.search is None and source.skimmed_to > source.digest.facts.step_offset


def begin(job: Job | None, sources: Sequence[Source]) -> list[Update]:
    """Starts the searches that are due in one job's logs, or with no job, in files that were given together."""
    logs = [source for source in sources if source.kind == "log"]
    attempt = Attempt(job, tuple(source.log for source in logs))
    is_due = job.state in _UNEXPLAINED and attempt.facts.trainer if job else attempt.is_short
    if not is_due or attempt.said_done or attempt.blind_spot:
        return []
    # After the last step of all, only the last save can have failed, and only the steps' own stream shows the order.
    telling = [source for source in logs if source.facts.proof or not attempt.finished]
    return [Update(_begun(source)) for source in telling if has_gap(source)]


def _begun(source: Source) -> Source:
    digest = source.digest.copy()
    facts = digest.facts
    start = max(source.digest.facts.step_offset, source.start.cursor.offset)
    facts.problems = [problem for problem in facts.problems if problem.offset <= start]  # the rest come again, in order
    facts.traceback = False
    facts.chaining = False
    facts.threads = 0
    return replace(source, digest=digest, search=Cursor(start), caught_up=False, settled_for=None)


def update_after_search(source: Source, reply: Message, catalog: Catalog) -> Update:
    """Its finds reach the verdicts with the ordinary read that follows it."""
    digest = source.digest.copy()
    digest.read_without_steps(reply["pieces"], source.modified or 0, catalog)
    search = Cursor(reply["offset"], carry=reply["carry"]) if reply["more"] else None
    skimmed_to = source.skimmed_to if search else 0
    return Update(replace(source, digest=digest, search=search, skimmed_to=skimmed_to, caught_up=False, error=""))
