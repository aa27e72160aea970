"""One compact row a run, from what has been read already: it costs the cluster a few folder listings."""

import re
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from functools import partial

from rlconsole.config import patterns
from rlconsole.config.results import COLUMNS
from rlconsole.config.teams import Team, teams
from rlconsole.errors import Unreachable, UserError, suggest
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.team_runs import teams_of
from rlconsole.fleet.threads import in_thread
from rlconsole.results import scores
from rlconsole.results.subjects import RunReference
from rlconsole.results.tables import Cell, ResultsTable
from rlconsole.storage import curves
from rlconsole.verdicts.learning.trend import Trend

AT_ONCE = 8
RISING_SHARE = 0.03


@dataclass(frozen=True)
class Sweep:
    """A table with a row for each of several runs."""

    table: ResultsTable
    keys: dict[str, list[str]]
    """The metrics that each column was read from."""
    troubles: list[str]


def is_rising(trend: Trend) -> bool:
    """Over the last seventh of the run, by more than its noise and a few percent of all that it has gained."""
    spark = trend.spark
    return len(spark) == curves.SPARKS and spark[-1] - spark[-2] > max(
        trend.noise, RISING_SHARE * (max(spark) - min(spark))
    )


def _patterns(fleet: Fleet, metrics: Sequence[str], of_teams: Sequence[Team]) -> dict[str, str]:
    """Each column's. One that is empty gives the column its place, and no value."""
    settings = fleet.config.settings
    wanted = COLUMNS | {"full": "", "close": "", "timeout": ""}
    for team in of_teams:
        wanted |= team.report | team.columns
    wanted |= {name: pattern for name, pattern in asdict(settings.report).items() if pattern}
    return wanted | settings.results.columns | {key: f"^{re.escape(key)}$" for key in metrics}


def _key(pattern: str, keys: Sequence[str]) -> str | None:
    """A reward term may be named after what it pays for, and is no measure of it."""
    found = [key for key in keys if patterns.search(pattern, key)]
    found = [key for key in found if pattern.startswith("^") or not re.search(r"(?i)_reward/|/rew_", key)]
    return min(found, key=lambda key: ("eval" in key, "preclip" in key, len(key), key), default=None)


def _row(
    fleet: Fleet, subject: RunReference, metrics: Sequence[str], measured: set[str]
) -> tuple[dict[str, Cell], dict[str, str], str]:
    target = subject.target
    run = subject.target.run
    trouble = ""
    store = target.store
    sources = target.sources
    known = curves.keys(target.sources)
    own_teams = teams_of(fleet.config, target.attempts, sources, run.findings.contract if run else "")
    wanted = _patterns(fleet, metrics, own_teams)
    keys = {name: key for name, pattern in wanted.items() if pattern and (key := _key(pattern, known))}
    row: dict[str, Cell] = dict.fromkeys(_patterns(fleet, metrics, teams()))
    row |= {name: value for name, key in keys.items() for _, value in curves.latest(store, sources, key)}
    if isinstance(level := row["level"], float) and level.is_integer():
        row["level"] = int(level)
    try:
        if target.error:
            raise target.error
        saved = subject.saves.by_step if subject.saves else None
    except UserError as error:
        saved = None
        trouble = f"{subject.cluster}: {error.cause}" if isinstance(error, Unreachable) else str(error)
    trend = run.trend if run else curves.trend(store, sources, None)
    benchmarked = any(save.path in measured for save in (saved or {}).values())
    doubts = [scores.too_short(fleet, subject.seconds) if target.last_step is not None else "no step"]
    if not benchmarked:
        doubts.append("not benchmarked")
    evidence = f"preliminary: {', '.join(filter(None, doubts))}" if any(doubts) else "benchmarked"
    if is_rising(trend) and (run is None or run.has_ended):
        evidence += "; still rising, so continue it" if run else "; still rising"
    row |= {
        "run": subject.name,
        "job": subject.where if run else None,
        "state": run.lead.state + (" (stale)" if target.error else "") if run else None,
        "iteration": run.step if run else target.last_step,
        "ema": trend.ema,
        "saves": None if saved is None else len(saved),
        "last_save": max(saved or (), default=None),
        "evidence": evidence,
    }
    return row, keys, trouble


def tabulate(fleet: Fleet, subjects: Sequence[RunReference], metrics: Sequence[str] = ()) -> Sweep:
    every_key = {key for subject in subjects for key in curves.keys(subject.target.sources)}
    for key in metrics:
        if key not in every_key:
            raise UserError(key, "none of these runs has such a metric", suggest(key, every_key))
    wanted = _patterns(fleet, metrics, teams())
    measured = {path for score in scores.kept(fleet) for path in (score.source, score.checkpoint)}
    found: list[tuple[dict[str, Cell], dict[str, str], str]] = []
    for start in range(0, len(subjects), AT_ONCE):
        asked = [
            in_thread(partial(_row, fleet, subject, metrics, measured)) for subject in subjects[start : start + AT_ONCE]
        ]
        found += map(Future.result, asked)
    columns = dict.fromkeys(["run", "state", "iteration", "ema", *wanted, "saves", "last_save", "evidence", "job"])
    return Sweep(
        ResultsTable(list(columns), [row for row, _, _ in found]).sorted("run"),
        {name: sorted({keys[name] for _, keys, _ in found if name in keys}) for name in wanted},
        list(dict.fromkeys(trouble for _, _, trouble in found if trouble)),
    )
