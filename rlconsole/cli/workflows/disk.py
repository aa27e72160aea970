"""`disk`."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from rlconsole.cli.context import open_with_ledger
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.disk import prune, usage
from rlconsole.disk.usage import DiskReport, DiskSurvey, RunSize
from rlconsole.errors import GOOD, UNDECIDED, Unreachable, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.threads import in_thread
from rlconsole.results import references
from rlconsole.results.references import RunReference
from rlconsole.text import byte_size


def _of_all(fleet: Fleet, cluster: str) -> DiskReport:
    return DiskSurvey(fleet, cluster).of_all(usage.remembered(fleet, cluster).folders)


def _surveys(fleet: Fleet, words: list[str]) -> dict[str, Callable[[], DiskReport]]:
    """By cluster. Paths on this machine come under an empty name."""
    if not (words or fleet.watchers):
        raise UserError("disk", "no cluster is configured", "Name a folder, or run 'rlconsole cluster add'.")
    runs: dict[str, list[RunReference]] = {}
    folders: dict[str, list[str]] = {}
    for word in words:
        if named := prune.folder_named(fleet, word):
            folders.setdefault(named[0], []).append(named[1])
        else:
            for run in references.find(fleet, word):
                runs.setdefault(run.cluster, []).append(run)
    chosen = {
        cluster: partial(DiskSurvey(fleet, cluster).of_targets, runs.get(cluster, []), folders.get(cluster, []))
        for cluster in runs | folders
    }
    return dict(chosen) if words else {cluster: partial(_of_all, fleet, cluster) for cluster in fleet.watchers}


def _print(reports: list[DiskReport], runs: tuple[RunSize, ...], percent: float) -> None:
    for report in reports:
        for space in report.spaces:
            if space.kind == "bytes" or space.is_nearly_full(percent):
                say(f"{'▲' if space.is_nearly_full(percent) else ' '} {report.cluster or 'here'}: {space}")
        for note in report.notes:
            say(f"▲ {note}")
    rows = [(run.name, run.target, run.size_text, run.freeable_text, run.checkpoints, run.why) for run in runs]
    print_table(("RUN", "TARGET", "SIZE", "CAN GO", "SAVES", "WHY"), rows)
    if freeable := sum(run.freeable_bytes or 0 for run in runs):
        say(f"'rlconsole prune TARGET' can free {byte_size(freeable)} in all.")


def disk(args: Namespace) -> int:
    reports = []
    errors = {}
    with open_with_ledger(args) as fleet:
        surveys = fleet.retrying(lambda: _surveys(fleet, args.target))
        started = {cluster: in_thread(partial(fleet.retrying, survey)) for cluster, survey in surveys.items()}
        for cluster, survey in started.items():
            try:
                reports.append(survey.result())
            except Unreachable as error:
                errors[cluster] = str(error)
                warn(f"rlconsole: {error}")
    percent = fleet.config.settings.health.disk_percent
    runs = usage.largest_first([run for report in reports for run in report.runs])
    if args.json:
        spaces = [
            {"cluster": report.cluster or None, **asdict(space), "nearly_full": space.is_nearly_full(percent)}
            for report in reports
            for space in report.spaces
        ]
        print_json(
            runs=[asdict(run) | {"cluster": run.cluster or None, "folder": run.folder or None} for run in runs],
            quotas=spaces,
            notes=[note for report in reports for note in report.notes],
            errors=errors,
        )
    else:
        _print(reports, runs, percent)
    return UNDECIDED if errors else GOOD
