"""Which teams' presets hold for a run."""

from collections.abc import Iterator, Sequence

from rlconsole.config.formats import patterns
from rlconsole.config.settings import Config
from rlconsole.config.teams import Team, TeamMarks, teams
from rlconsole.storage.metric_source import Source
from rlconsole.verdicts.attempt import Attempt


def _words(attempt: Attempt) -> Iterator[str]:
    if attempt.job:
        yield from (attempt.job.name, attempt.job.workdir, attempt.job.command)
    yield from filter(None, (attempt.run_folder, attempt.notes.task, attempt.notes.wandb_url))
    yield from (log.path for log in attempt.logs)


def _shows(marks: TeamMarks, attempts: Sequence[Attempt], sources: Sequence[Source]) -> bool:
    if marks.words and any(patterns.search(marks.words, word) for attempt in attempts for word in _words(attempt)):
        return True
    if any(stage in attempt.stages for attempt in attempts for stage in marks.stages):
        return True
    return bool(marks.metrics) and any(patterns.search(marks.metrics, key) for source in sources for key in source.keys)


def teams_of(config: Config, attempts: Sequence[Attempt], sources: Sequence[Source], contract: str) -> list[Team]:
    """`contract` is the name of the one that the run is held to, if any."""
    contracts = {contract, config.contracts[contract].based_on} if contract in config.contracts else {contract}
    return [
        team
        for team in teams()
        if not contracts.isdisjoint(team.known_by.contracts) or _shows(team.known_by, attempts, sources)
    ]
