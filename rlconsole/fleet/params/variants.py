"""The words that tell runs of one name apart, such as the tasks of an array."""

import re
from collections.abc import Mapping

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.fleet.ingest.discovery.choices import script_of
from rlconsole.fleet.launch_records import Launch, Launched
from rlconsole.fleet.params import reading
from rlconsole.fleet.params.differences import PROGRAM, Params, differing, in_words
from rlconsole.fleet.params.reading import RunContext
from rlconsole.verdicts.chains import Chain

SHOWN_KEYS = 3
MAX_MEMBERS = 500
"""A larger array is no sweep that anyone reads row by row."""
SETTLED_SECONDS = 120
"""By then a job that prints nothing has made its folder."""
_LAUNCH_FOLDER = re.compile(r"/rlconsole/scripts/[^/]+/")
"""Each launch has a folder for its script, which is all that another machine sees of it."""


def sweep_of(job: Job, launch: Launch | None) -> str:
    """What the runs of one sweep share: their array, else their recipe or their script."""
    if job.task:
        return job.base_id
    if launch:
        return f"{launch.recipe} {launch.given.get('script', '')}"
    return _LAUNCH_FOLDER.sub("/", script_of(job))


def _occasion(chain: Chain, now: float) -> object:
    """Changes a few times in a job's life, whenever more may be known of it."""
    attempt = chain[0]
    job = attempt.job
    assert job
    is_settled = now - (job.started or now) > SETTLED_SECONDS
    is_printing = any(log.size for log in attempt.logs)
    return job.state, job.submit_line, is_printing, is_settled, attempt.stepped, len(attempt.records)


class Variants:
    """Keeps them for one cluster's runs. A run's files are read again only when it has moved on."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._read: dict[str, tuple[object, Params]] = {}
        self._words: dict[str, str] = {}

    def of(self, chains: Mapping[str, Chain], launched: Launched, now: float) -> dict[str, str]:
        """By the keys of `chains`. A run that its folder names needs none."""
        namesakes: dict[tuple[str, str], dict[str, RunContext]] = {}
        for key, chain in chains.items():
            job = chain[0].job
            if job and not (job.is_task_range or chain[-1].run_folder):
                launch = launched.of_job(job)
                namesakes.setdefault((job.name, sweep_of(job, launch)), {})[key] = RunContext(chain, launch)
        sweeps = [members for members in namesakes.values() if 1 < len(members) <= MAX_MEMBERS]
        contexts = {key: context for members in sweeps for key, context in members.items()}
        occasions = {key: _occasion(chains[key], now) for key in contexts}
        due = [key for key in contexts if key not in self._read or self._read[key][0] != occasions[key]]
        if not due and contexts.keys() == self._read.keys():
            return self._words
        for key, params in zip(due, reading.read_given(self._connection, [contexts[key] for key in due]), strict=True):
            _, earlier = self._read.get(key, (None, params))
            was_edited = params.is_script_unseen and not earlier.is_script_unseen
            self._read[key] = occasions[key], earlier if was_edited else params
        self._read = {key: self._read[key] for key in contexts}
        self._words = {}
        for members in sweeps:
            known = {key: self._read[key][1] for key in members if self._read[key][1].given}
            keys = [name for name in differing(list(known.values())) if name != PROGRAM][:SHOWN_KEYS]
            self._words |= {key: in_words(params.given, keys) for key, params in known.items()}
        return self._words
