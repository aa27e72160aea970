"""One compact row a run, from what has been read already: it costs the cluster a few listings and configs."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from functools import partial

from rlconsole.config.formats import patterns
from rlconsole.config.parts.results import COLUMNS
from rlconsole.config.teams import Team, teams
from rlconsole.errors import Unreachable, UserError, suggest
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.params.differences import Params, differing
from rlconsole.fleet.params.keys import short_names
from rlconsole.fleet.params.values import as_number, flat, shown
from rlconsole.fleet.runs.team_runs import teams_of
from rlconsole.fleet.threads import in_thread
from rlconsole.results import scores
from rlconsole.results.groups import Member, some
from rlconsole.results.references import RunReference, params_of_all
from rlconsole.results.tables import Cell, ResultsTable, Setting
from rlconsole.storage import curves
from rlconsole.trainers.layouts.base import Save
from rlconsole.trainers.layouts.plain import PlainLayout

AT_ONCE = 8
MAX_SEARCHED = 64
"""In a larger table no run's checkpoints are searched for, since each search lists about a hundred folders."""
MAX_PARAMS = 6
LEADING_WIDTH = 30


@dataclass(frozen=True)
class Sweep:
    """A table with a row for each of several runs."""

    table: ResultsTable
    keys: dict[str, list[str]]
    """The metric or the parameter that each column was read from."""
    troubles: list[str]
    members: list[Member]
    params: list[str]
    """The columns of the parameters that differ. They come last, where they move no column that a script counts on."""
    left_out: list[str]
    """The parameters that differ too, and have no column."""

    @property
    def remark(self) -> str:
        return f"The runs also differ in {some(self.left_out)}." if self.left_out else ""

    def for_reading(self, table: ResultsTable) -> ResultsTable:
        """With as many parameters beside the run's name as leave the reward in view on a small screen."""
        leading: list[str] = []
        for name in self.params:
            if not leading or len(" ".join([*leading, name])) <= LEADING_WIDTH:
                leading.append(name)
        return replace(table, columns=list(dict.fromkeys([table.columns[0], *leading, *table.columns])))


@dataclass(frozen=True)
class _Row:
    cells: dict[str, Cell]
    keys: dict[str, str]
    trouble: str
    member: Member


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


def _saved(reference: RunReference, *, may_search: bool) -> Mapping[int, Save] | None:
    """None if it is not known whether the run has any."""
    if reference.needs_search and not may_search:
        return None
    saves = reference.saves
    if saves is None or saves.offers:
        return None
    if not (saves.by_step or reference.named_folders) and isinstance(reference.layout, PlainLayout):
        return None
    return saves.by_step


def _row(
    fleet: Fleet, reference: RunReference, params: Params, metrics: Sequence[str], measured: set[str], may_search: bool
) -> _Row:
    target = reference.target
    run = reference.target.run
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
        saved = _saved(reference, may_search=may_search)
        if not params.config and reference.layout.arguments:
            params = replace(params, config=flat(dict(reference.layout.arguments)), unknown=(), is_script_unseen=False)
    except UserError as error:
        saved = None
        trouble = f"{reference.cluster}: {error.cause}" if isinstance(error, Unreachable) else str(error)
    trend = run.trend if run else curves.trend(store, sources, None)
    benchmarked = any(save.path in measured for save in (saved or {}).values())
    doubts = [scores.too_short(fleet, reference.seconds) if target.last_step is not None else "no step"]
    if not benchmarked:
        doubts.append("not benchmarked")
    evidence = f"preliminary: {', '.join(filter(None, doubts))}" if any(doubts) else "benchmarked"
    if trend.is_rising and (run is None or run.has_ended):
        evidence += "; still rising, so continue it" if run else "; still rising"
    row |= {
        "run": reference.name,
        "job": reference.where if run else None,
        "state": run.lead.state + (" (stale)" if target.error else "") if run else None,
        "iteration": run.step if run else target.last_step,
        "ema": trend.ema,
        "saves": None if saved is None else len(saved),
        "last_save": max(saved or (), default=None),
        "evidence": evidence,
    }
    return _Row(row, keys, trouble, Member(reference.name, reference.where, params, trend.ema, trend.step, target))


def _setting(params: Params, key: str) -> Cell:
    if key not in params.compared:
        return None
    value = as_number(params.compared[key])
    if type(value) is int:
        return value
    return Setting(value) if isinstance(value, float) else shown(value)


def _param_columns(runs: Sequence[Params], taken: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The key of each column, and those that get none. One that few of the runs have tells few of them apart."""
    keys = differing(runs)
    usual = [key for key in keys if 2 * sum(key in run.compared for run in runs) >= len(runs)][:MAX_PARAMS]
    columns = {f"param.{name}" if name in taken else name: key for key, name in short_names(usual).items()}
    return columns, [key for key in keys if key not in usual]


def tabulate(fleet: Fleet, references: Sequence[RunReference], metrics: Sequence[str] = ()) -> Sweep:
    every_key = {key for reference in references for key in curves.keys(reference.target.sources)}
    for key in metrics:
        if key not in every_key:
            raise UserError(key, "none of these runs has such a metric", suggest(key, every_key))
    wanted = _patterns(fleet, metrics, teams())
    measured = {path for score in scores.kept(fleet) for path in (score.source, score.checkpoint)}
    pairs = list(zip(references, params_of_all(fleet, references), strict=True))
    may_search = len(references) <= MAX_SEARCHED
    found: list[_Row] = []
    for start in range(0, len(pairs), AT_ONCE):
        batch = pairs[start : start + AT_ONCE]
        asked = [in_thread(partial(_row, fleet, *pair, metrics, measured, may_search)) for pair in batch]
        found += map(Future.result, asked)
    columns = dict.fromkeys(["run", "state", "iteration", "ema", *wanted, "saves", "last_save", "evidence", "job"])
    params, left_out = _param_columns([row.member.params for row in found], list(columns))
    rows = [row.cells | {name: _setting(row.member.params, key) for name, key in params.items()} for row in found]
    keys = {name: sorted({row.keys[name] for row in found if name in row.keys}) for name in wanted}
    return Sweep(
        ResultsTable([*columns, *params], rows).sorted("run"),
        keys | {name: [key] for name, key in params.items() if name != key},
        list(dict.fromkeys(row.trouble for row in found if row.trouble)),
        sorted((row.member for row in found), key=lambda member: member.name),
        list(params),
        left_out,
    )
