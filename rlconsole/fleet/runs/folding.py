"""Makes attempts and chains of one cluster's jobs, and makes again only those whose evidence has changed."""

import operator
from collections import defaultdict
from collections.abc import Mapping

from rlconsole.cluster.job import Job
from rlconsole.fleet.ingest.reader import attempt_of, sharer, writers_of
from rlconsole.storage.metric_source import Source
from rlconsole.trainers.catalog import Catalog
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.chains import Chain, fold


def are_the_same(old: Chain, new: Chain) -> bool:
    return len(old) == len(new) and all(map(operator.is_, old, new))


class Folding:
    """The chains as they were last made. An attempt is a new object exactly when its job or a source has changed."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._jobs: list[Job] = []
        self._sharers: dict[str, Job] = {}
        self._families: list[list[str]] = []
        self._attempts: dict[str, tuple[object, Attempt]] = {}
        self._chains: dict[str, tuple[Chain, list[Chain]]] = {}

    def _sort_jobs(self, jobs: Mapping[str, Job]) -> None:
        """Into families. Only namesakes, and the components of one job, can be one run."""
        writers = writers_of(jobs.values())
        self._sharers = {key: other for key, job in jobs.items() if (other := sharer(job, writers))}
        joined = {job.first_name or job.name for job in jobs.values() if job.is_component}
        families = defaultdict(list)
        for key, job in sorted(jobs.items(), key=lambda pair: pair[1].first_submitted):
            name = job.first_name or job.name
            families[None if name in joined else (name, job.task)].append(key)
        self._families = list(families.values())
        self._attempts = {key: made for key, made in self._attempts.items() if key in jobs}

    def _attempt(self, key: str, job: Job, sources: list[Source]) -> Attempt:
        shared_with = self._sharers.get(key)
        basis = (job, shared_with, *sources)
        made = self._attempts.get(key)
        if made is None or made[0] != basis:
            made = self._attempts[key] = basis, attempt_of(job, sources, shared_with, self._catalog)
        return made[1]

    def chains(self, jobs: Mapping[str, Job], owned: Mapping[str, list[Source]]) -> list[Chain]:
        if self._jobs != list(jobs.values()):
            self._jobs = list(jobs.values())
            self._sort_jobs(jobs)
        made = {}
        for keys in self._families:
            attempts = [self._attempt(key, jobs[key], owned.get(key, [])) for key in keys]
            old = self._chains.get(keys[0])
            made[keys[0]] = old if old and are_the_same(old[0], attempts) else (attempts, fold(attempts))
        self._chains = made
        return [chain for _, chains in made.values() for chain in chains]
