"""Gives a run the folder or the reward that the user chooses. Later jobs of the same script inherit the choice."""

import posixpath
import time
from dataclasses import dataclass

from rlconsole.cluster.job import Job
from rlconsole.errors import Refused, UserError, suggest
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest.discovery import sightings
from rlconsole.fleet.ingest.discovery.choices import Choices, script_of
from rlconsole.fleet.ingest.discovery.clues import Clues
from rlconsole.fleet.ingest.discovery.ownership import HostFacts, Ownership
from rlconsole.fleet.ingest.discovery.script_words import absolute
from rlconsole.fleet.ingest.discovery.selection import select
from rlconsole.fleet.runs.run import Run
from rlconsole.trainers.generic.names import ranked_rewards


@dataclass(frozen=True)
class Offer:
    """What can be chosen for one run, and what has been."""

    script: str
    candidates: tuple[str, ...]
    """Folders and files that may be its own."""
    metrics: tuple[str, ...]
    """The likeliest rewards first."""
    folder: str
    reward: str
    is_inherited: bool
    """The folder was attached to an earlier job, and only leads to this one's."""


def _job(run: Run) -> Job:
    return run.attempt.job or run.lead


def _choices(fleet: Fleet, run: Run) -> Choices:
    choices = Choices(fleet.config.state, run.cluster)
    choices.refresh()
    return choices


def _check_writable(fleet: Fleet, run: Run) -> None:
    if fleet.config.read_only:
        raise Refused(run.name, "read-only mode is on", "Start it without --read-only or 'read_only: true'.")


def _metrics(run: Run) -> tuple[str, ...]:
    keys = {key for source in run.sources for key in source.keys}
    return tuple(dict.fromkeys([*ranked_rewards(keys), *sorted(keys)]))


def offer(fleet: Fleet, run: Run) -> Offer:
    job = _job(run)
    choices = _choices(fleet, run)
    choice = choices.of(job)
    reward = choices.reward_of(run.jobs)
    is_inherited = bool(choice.folder) and choice.job != job.key
    return Offer(script_of(job), run.attempt.candidates, _metrics(run), choice.folder, reward, is_inherited)


def checked_folder(fleet: Fleet, run: Run, typed: str) -> str:
    """The full path of a folder or file that holds one run's metrics. A relative one starts at the job's folder."""
    job = _job(run)
    if not job.has_run:
        raise UserError(run.name, "has not started", "Attach a folder once it runs.")
    if not typed or "\0" in typed:
        raise UserError(repr(typed), "is not a path", "Name the folder that holds the run's metrics.")
    connection = fleet.watchers[run.cluster].connection
    path = absolute(connection.expand(typed), job.workdir or "/", "~")
    clues = Clues(job, [], chosen=path)
    survey = sightings.look(connection, [clues], 0)
    own = Ownership.decide(survey.files, [clues], HostFacts()).own.get(job.key, {})
    selection = select(clues, own, [], survey.files)
    if selection.candidates:
        names = (posixpath.relpath(candidate, path) for candidate in selection.candidates)
        raise UserError(path, "holds several runs", f"Choose one of those in it: {', '.join(names)}.")
    if survey.cut or survey.unfinished:
        raise UserError(path, "cannot be searched whole", "Name the run's own folder, or the file itself.")
    if not selection.files:
        cause = f"holds no event file, W&B run, or CSV or JSON file of metrics on {run.cluster}"
        raise UserError(path, cause, "Check the path.")
    return path


def attach_folder(fleet: Fleet, run: Run, typed: str) -> str:
    """Asks the cluster, so not for the UI's loop. Gives the full path."""
    _check_writable(fleet, run)
    path = checked_folder(fleet, run, typed)
    _choices(fleet, run).add(_job(run), folder=path, at=time.time() + fleet.watchers[run.cluster].store.clock_offset)
    fleet.poll_now(run.cluster)
    return path


def choose_reward(fleet: Fleet, run: Run, key: str) -> None:
    _check_writable(fleet, run)
    if key not in (metrics := _metrics(run)):
        fix = suggest(key, metrics) if metrics else "Attach the folder that holds its metrics first."
        raise UserError(key, f"{run.name} has no such metric", fix)
    _choices(fleet, run).add(_job(run), reward=key)
    fleet.poll_now(run.cluster)


def forget(fleet: Fleet, run: Run) -> None:
    """Undoes every choice that was made for the run's scripts."""
    _check_writable(fleet, run)
    for job in {script_of(job): job for job in run.jobs}.values():
        _choices(fleet, run).forget(job)
    fleet.poll_now(run.cluster)
