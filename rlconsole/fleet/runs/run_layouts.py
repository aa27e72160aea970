"""Which layout a run has. Everything that needs a run's checkpoints finds them here."""

import contextlib
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import UserError
from rlconsole.fleet.runs.run import Run
from rlconsole.logs.pages import lines_like
from rlconsole.storage.metric_source import TABLES, Source, kind_of
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.layouts.base import JobFacts, Layout, Saves
from rlconsole.trainers.layouts.plain import PlainLayout, first_existing, places_of
from rlconsole.trainers.layouts.publishable import PublishableLayout
from rlconsole.trainers.publishing.layout import layout_for
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.gate import deciding_attempt


def _publishable_layout(trainer: Trainer) -> type[PublishableLayout] | None:
    if issubclass(trainer.layout, PublishableLayout):
        return trainer.layout
    return layout_for(trainer.publish) if trainer.publish else None


def publishable(catalog: Catalog) -> list[tuple[Trainer, type[PublishableLayout]]]:
    """The trainers whose runs a cleanup takes."""
    return [(trainer, layout) for trainer in catalog.values() if (layout := _publishable_layout(trainer))]


def publishable_titles(catalog: Catalog) -> str:
    *others, last = [layout.title or trainer.name for trainer, layout in publishable(catalog)]
    return f"{', '.join(others)} or {last}"


def trainers_of(attempts: Sequence[Attempt]) -> list[Trainer]:
    return list({attempt.trainer.name: attempt.trainer for attempt in attempts if attempt.trainer}.values())


def is_made_to_publish(run: Run) -> bool:
    """Whether its trainer has a layout of its own for that. Most other runs are experiments that nobody publishes."""
    return any(issubclass(trainer.layout, PublishableLayout) for trainer in trainers_of(run.attempts))


def can_publish(run: Run) -> bool:
    """Whether it has trained and stopped, and its trainer's folders are of a kind that a cleanup takes."""
    if not (run.step and all(job.has_ended or job.is_waiting for job in run.jobs)):
        return False
    return is_made_to_publish(run) or any(trainer.publish for trainer in trainers_of(run.attempts))


def recognise(trainers: Iterable[Trainer], connection: Connection, folder: str) -> Layout | None:
    """Raises if a layout knows the folder, and cannot take it for one run."""
    return next(filter(None, (trainer.layout.recognise(connection, folder) for trainer in trainers)), None)


def try_to_recognise(trainers: Iterable[Trainer], connection: Connection, folder: str) -> Layout | None:
    """For a caller that reads a folder of several runs as it is."""
    try:
        return recognise(trainers, connection, folder)
    except folders.ListingCut:
        raise
    except UserError:
        return None


def named_folders(attempt: Attempt) -> list[str]:
    named = (attempt.run_folder, attempt.notes.log_folder, attempt.notes.checkpoint_folder)
    return [attempt.absolute(folder) for folder in named if folder]


def _lines(connection: Connection, attempt: Attempt, patterns: Sequence[str]) -> list[str]:
    with contextlib.suppress(ProbeError):  # the table already says why a log cannot be read
        return list(lines_like(connection, attempt, patterns))
    return []


def _job_facts(connection: Connection, attempts: Sequence[Attempt]) -> list[JobFacts]:
    deciding = deciding_attempt(attempts)
    return [
        JobFacts(
            job=attempt.job,
            logs=[log.path for log in attempt.logs],
            notes=attempt.notes.printed,
            folders=named_folders(attempt),
            last_step=attempt.facts.last_step,
            is_deciding=attempt is deciding,
            lines_like=partial(_lines, connection, attempt),
        )
        for attempt in attempts
    ]


def _log_folders(attempts: Sequence[Attempt]) -> list[str]:
    return [posixpath.dirname(log.path) for attempt in attempts for log in attempt.logs[:1]]


def existing(connection: Connection, attempts: Sequence[Attempt], named: Iterable[str]) -> list[str]:
    """Where the folders that a run's logs name really are."""
    choices = [places_of(folder, _log_folders(attempts)) for folder in named]
    return first_existing(choices, folders.space(connection, (place for choice in choices for place in choice)))


def with_names(layout: Layout, attempts: Sequence[Attempt]) -> Layout:
    """A plain layout learns what the run's trainer calls its checkpoints."""
    named = [trainer.checkpoints for trainer in trainers_of(attempts) if trainer.checkpoints]
    return replace(layout, named=named[-1]) if named and isinstance(layout, PlainLayout) else layout


def _plain(connection: Connection, attempts: Sequence[Attempt]) -> Layout:
    named = [folder for attempt in attempts for folder in named_folders(attempt)]
    records = (log.path for attempt in attempts for log in attempt.records)
    with_metrics = [posixpath.dirname(path) for path in records if kind_of(path) in ("tensorboard", *TABLES)]
    plain = PlainLayout(connection, roots=[*named, *with_metrics], beside=list(dict.fromkeys(_log_folders(attempts))))
    return with_names(plain, attempts)


def own_layout(connection: Connection, attempts: Sequence[Attempt]) -> Layout | None:
    """That of the run's trainer, if it has one that finds the run."""
    jobs = _job_facts(connection, attempts)
    return next(filter(None, (trainer.layout.of_jobs(connection, jobs) for trainer in trainers_of(attempts))), None)


def of_folder(
    connection: Connection, attempts: Sequence[Attempt], folder: str, *, takes_any_name: bool = False
) -> Layout:
    """If the run's logs name no trainer, every trainer is asked."""
    known = [trainer for trainer in trainers_of(attempts) if trainer.name != GENERIC]
    trainers = known or list(attempts[0].catalog.values())
    plain = PlainLayout(connection, roots=[folder], takes_any_name=takes_any_name)
    return try_to_recognise(trainers, connection, folder) or with_names(plain, attempts)


def find_layout(connection: Connection, attempts: Sequence[Attempt], folder: str = "") -> Layout:
    """`folder` is the one that the run was named by, if any."""
    if layout := own_layout(connection, attempts):
        return layout
    return of_folder(connection, attempts, folder) if folder else _plain(connection, attempts)


def find_checkpoints(layout: Layout, sources: Sequence[Source]) -> Saves:
    """For `best`, `sync`, alert rules, continuing and cleanup alike."""
    return layout.checkpoints({name: value for source in sources for name, value in source.facts.notes.items()})
