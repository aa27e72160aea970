"""Compares `running.md` with the runs. Pure: it proposes, and writes nothing."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rlconsole.cluster.job import ENDED, WAITING
from rlconsole.config.clusters import LOCAL
from rlconsole.config.contracts import matches
from rlconsole.config.parts.oncall import LABELS
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.runs.describe import wandb_run
from rlconsole.fleet.runs.run import Run
from rlconsole.ledger.files import Ledger
from rlconsole.ledger.markdown import bare
from rlconsole.ledger.rows import LedgerRow, is_blank
from rlconsole.text import inert

_STATES = "|".join(
    sorted({*ENDED, *WAITING, *LABELS.values(), "RUNNING", "SUSPENDED", "QUEUED", "SUBMITTED"}, key=len, reverse=True)
)
_STATE = re.compile(rf"(?i)(?<![\w-])(?:{_STATES})(?![\w-])")
JobId = tuple[str, str]
"""A cluster's name, and an id on it."""


@dataclass(frozen=True)
class Change:
    """One row to add, update or move to the ended runs, with the evidence for that."""

    action: Literal["add", "update", "move"]
    job: str
    name: str
    evidence: str
    cells: dict[str, str] = field(default_factory=dict)
    """New Markdown, by column."""
    label: str | None = None
    row: LedgerRow | None = None
    run: Run | None = None


@dataclass(frozen=True)
class Unverified:
    """A row that is left as it is, because its run cannot be told for sure."""

    row: LedgerRow
    reason: str


@dataclass(frozen=True)
class Drift:
    """How a ledger differs from what the clusters say."""

    ledger: Ledger
    changes: list[Change]
    unverified: list[Unverified]
    rows: dict[str, LedgerRow]
    """By the key of the run that each is about."""


def with_state(cell: str, word: str) -> str:
    """Only the state in a cell changes. Whatever else its writer said stays."""
    said, semicolon, notes = cell.partition("; ")
    if found := list(_STATE.finditer(said))[-1:]:
        said = said if found[0][0].upper() == word else said[: found[0].start()] + word + said[found[0].end() :]
    else:
        said = word if is_blank(said) or " " not in said else f"{word}: {said}"
    return said + semicolon + notes


def _is_called(run: Run, row: LedgerRow) -> bool:
    name = row.says("name").lower()
    folders = [posixpath.basename(attempt.run_folder) for attempt in run.attempts if attempt.run_folder]
    names = {
        bare(inert(spelling)).lower()
        for spelling in (run.name, *folders, *(job.name for job in run.jobs), *(job.first_name for job in run.jobs))
    }
    if name in names or any(folder.lower().endswith(f"_{name}") for folder in folders):
        return True
    # A launcher's jobs share one name. The run's own is then in its command or its paths, or its W&B id agrees.
    words = {word for job in run.jobs for word in re.split(r"[\s/=,]", f"{job.submit_line} {job.workdir}".lower())}
    return name in words or (bool(row.says("wandb_run")) and row.says("wandb_run") in map(wandb_run, run.attempts))


def _links_elsewhere(run: Run, row: LedgerRow) -> bool:
    """Whether the row links to a W&B run, and the logs show only others."""
    linked = set(re.findall(r"/runs/([\w-]+)", row["wandb_url"] + " " + row["wandb_run"]))
    logged = set(filter(None, map(wandb_run, run.attempts)))
    return bool(linked and logged) and linked.isdisjoint(logged)


def _known(run: Run) -> dict[str, str | None]:
    attempt = run.attempt
    named = attempt.notes.checkpoint_folder or attempt.notes.log_folder or attempt.notes.experiment_root
    folder = attempt.run_folder or (named and attempt.absolute(named))
    known = {"name": run.name, "cluster": run.cluster, "task": attempt.notes.task, "artifacts": folder}
    return known | {
        "wandb_run": wandb_run(attempt),
        "wandb_url": attempt.notes.wandb_url,
        "log": run.lead.stdout,
    }


def _state_of(run: Run) -> str:
    if run.lead.is_waiting:
        return "PENDING"
    return "SUSPENDED" if run.lead.state == "SUSPENDED" else "RUNNING"


def _for_row(row: LedgerRow, run: Run) -> Change | None:
    known = {name: inert(value) for name, value in _known(run).items() if value}
    # Until its log names a run folder, a run has only its launcher's name, which would soon be wrong.
    cells = {name: text for name, text in known.items() if name in row.sheet.columns and is_blank(row[name])}
    if "name" in cells and not (run.attempt.run_folder or run.gate.verdict == "verified" or run.has_ended):
        del cells["name"]
    reasons = [f"{name} is now known" for name in cells]
    if not {run.lead.id, run.lead.base_id} & {job for _, job in row.ids}:
        quote = "`" if row["job"].endswith("`") else ""
        cells["job"] = f"{row['job']}, {quote}{run.lead.control_id}{quote}"
        reasons.insert(0, f"the chain has moved on to job {run.lead.id}")
    if run.has_ended:
        said = [f"{run.lead.reporter} says {run.lead.state}"]
        if run.gate.failure and run.gate.failure.headline not in said:
            said.append(run.gate.failure.headline)
        if run.gate.doubt:
            said.append(run.gate.doubt)
        evidence = "; ".join([": ".join(said), *(concern.message for concern in run.health.concerns)])
        return Change(
            "move",
            row.job,
            run.name,
            evidence,
            cells | {name: text for name, text in known.items() if name not in row.sheet.columns},
            run.label,
            row,
            run,
        )
    if "state" in row.sheet.columns and (state := with_state(row["state"], _state_of(run))) != row["state"]:
        cells["state"] = state
        reasons.insert(0, f"{run.lead.reporter} says {run.lead.state}")
    return Change("update", row.job, run.name, "; ".join(reasons), cells, None, row, run) if cells else None


def _for_missing(run: Run, *, id_repeats: bool) -> Change:
    cells = {name: inert(value) if value else "NA" for name, value in _known(run).items()}
    prefix = f"{inert(run.cluster)}:" if id_repeats else ""
    cells |= {"job": prefix + run.lead.control_id, "state": _state_of(run)}
    return Change(
        "add", run.lead.id, run.name, f"it is {run.lead.state} on {run.cluster}, and has no row", cells, None, None, run
    )


class _Matcher:
    def __init__(self, views: Sequence[ClusterView], local_names: Collection[str], reused: Collection[JobId]) -> None:
        self._names = {name.lower(): LOCAL.name for name in local_names}
        self._names |= {view.name.lower(): view.name for view in views}
        self._reused = reused
        self._forgetful = [view.name for view in views if view.lacks_accounting]
        self._down = [view.name for view in views if not view.ok]
        self._by_id: dict[str, list[Run]] = defaultdict(list)
        for run in (run for view in views for run in view.runs):
            for job_id in {known_id for job in run.jobs for known_id in (job.id, job.base_id)}:
                self._by_id[job_id].append(run)

    def _not_configured(self, row: LedgerRow, cluster: str) -> tuple[list[Run], str]:
        """A run with the row's id and name may be the row's under another word for its cluster, so it gets no row."""
        alike = [run for _, job in row.ids for run in self._by_id.get(job, ()) if _is_called(run, row)]
        return alike if row.says("name") else [], f"cluster {cluster} is not configured"

    def _doubt_of_bare_id(self, row: LedgerRow, run: Run, ids: list[JobId]) -> str:
        """A row with no name rests on its id alone, which other clusters use too, and which comes round again."""
        unseen = [name for name in self._forgetful if name != run.cluster]
        if unseen and not ids[-1][0]:
            return f"it names no cluster, and {unseen[0]} has no accounting to say if it had this id too"
        if (run.cluster, ids[-1][1]) in self._reused:
            return "you have had more than one job with this id, and the row has no name"
        return "the job with this id has another W&B run" if _links_elsewhere(run, row) else ""

    def repeats(self, run: Run) -> bool:
        return any(other.cluster != run.cluster for other in self._by_id[run.lead.id])

    def match(self, row: LedgerRow) -> tuple[list[Run], str]:
        """The runs that the row may be about, and why it is not certain, if it is not."""
        ids = [(self._names.get(cluster.lower(), cluster), job) for cluster, job in row.ids]
        by_id = {
            run.key: run for cluster, job in ids for run in self._by_id.get(job, ()) if cluster in ("", run.cluster)
        }
        named = bool(by_id and row.says("name"))
        runs = [run for run in by_id.values() if not named or _is_called(run, row)]
        down = [name for name in self._down if any(cluster in ("", name) for cluster, _ in ids)]
        # An id and a name that both match elsewhere are proof enough, unless the row names the cluster.
        elsewhere = named and runs and not {*(run.cluster for run in runs), *(cluster for cluster, _ in ids)} & {*down}
        if down and not elsewhere:
            return list(by_id.values()), f"{down[0]} is unreachable"
        if not ids:
            return [], "it has no job id"
        if not by_id:
            strange = next((cluster for cluster, _ in ids if cluster and cluster not in self._names.values()), None)
            return self._not_configured(row, strange) if strange else ([], "no cluster knows its job")
        if not runs:
            return list(by_id.values()), f"the job with this id is called {next(iter(by_id.values())).name}"
        own = {known_id for run in runs for job in run.jobs for known_id in (job.id, job.base_id)}
        if ids[-1][1] not in own or ids[-1][0] not in ("", *(run.cluster for run in runs)):
            return list(by_id.values()), f"its last job, {ids[-1][1]}, is not known to be this run's"
        if len(runs) > 1:
            # Ids that one writer put in one cell are jobs of one run, though nothing else may show it.
            in_turn = len({(run.cluster, run.lead.task) for run in runs}) == 1 and len(runs) <= len(ids)
            live = [run for run in runs if not run.has_ended]
            if not in_turn or len(live) > 1:
                return runs, f"it could be any of {', '.join(f'{run.cluster}:{run.lead.id}' for run in runs[:4])}"
            runs = live or [max(runs, key=lambda run: run.lead.submitted)]
        if runs[0].lead.is_out_of_sight:
            return runs, "its job is not in your queue, and accounting has no end for it"
        return runs, "" if named else self._doubt_of_bare_id(row, runs[0], ids)


def _lacking_rows(views: Iterable[ClusterView], claimed: set[str], wanted: tuple[str, ...]) -> list[Run]:
    runs = (run for view in views if view.ok for run in view.runs if run.key not in claimed and run.lead.is_live)
    runs = (run for run in runs if not run.is_worker)
    batch = (run for run in runs if not run.lead.is_task_range and (run.lead.logs or run.lead.is_waiting))
    return sorted(
        (run for run in batch if matches(wanted, run.name, run.lead.name)), key=lambda run: run.jobs[0].first_submitted
    )


def reconcile(
    ledger: Ledger, views: Sequence[ClusterView], local_names: Collection[str] = (), reused: Collection[JobId] = ()
) -> Drift:
    """`local_names` are what else the cluster of this login node is called. `reused` ids have had several jobs."""
    matcher = _Matcher(views, local_names, reused)
    drift = Drift(ledger, [], [], {})
    matched = [(row, *matcher.match(row)) for row in ledger.rows if any(row.cells)]
    counts = Counter(runs[0].key for _, runs, doubt in matched if not doubt)
    for row, runs, doubt in matched:
        if doubt or counts[runs[0].key] > 1:
            drift.unverified.append(Unverified(row, doubt or "another row is about the same run"))
            continue
        drift.rows[runs[0].key] = row
        if change := _for_row(row, runs[0]):
            drift.changes.append(change)
    claimed = {run.key for _, runs, _ in matched for run in runs}
    for run in _lacking_rows(views, claimed, ledger.place.settings.runs):
        drift.changes.append(_for_missing(run, id_repeats=matcher.repeats(run)))
    return drift


def by_hand(row: LedgerRow, label: str) -> Change:
    return Change("move", row.job, row.says("name"), "labelled by hand; no cluster confirmed it", {}, label, row)
