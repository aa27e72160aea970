"""The parameters of the table's runs, and the command and the commit that started each."""

import contextlib
import re
from collections.abc import Sequence

from rlconsole.cluster import folders
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launches
from rlconsole.fleet.params import given, reading
from rlconsole.fleet.params.differences import Params
from rlconsole.fleet.params.reading import RunContext
from rlconsole.fleet.runs.run import Run


def contexts_of(fleet: Fleet, runs: Sequence[Run]) -> dict[str, RunContext]:
    """By the runs' keys."""
    launches = Launches(fleet.config)
    launched = {name: launches.on(fleet.watchers[name].config) for name in {run.cluster for run in runs}}
    return {run.key: RunContext(run.attempts, launched[run.cluster].of_job(run.jobs[0])) for run in runs}


def _known_here(context: RunContext) -> Params:
    assert context.job
    return given.of_job(context.job, context.launch, "")


def params_of(fleet: Fleet, runs: Sequence[Run], most_read: int | None = None) -> dict[str, Params]:
    """By the runs' keys. Beyond a cluster's `most_read` newest, or if it does not answer, no file is read."""
    contexts = contexts_of(fleet, runs)
    found: dict[str, Params] = {}
    for name in dict.fromkeys(run.cluster for run in runs if not fleet.views[run.cluster].error):
        own = sorted((run for run in runs if run.cluster == name), key=lambda run: -run.jobs[0].first_submitted)
        keys = [run.key for run in own[:most_read]]
        with contextlib.suppress(UserError):
            read = reading.read(fleet.watchers[name].connection, [contexts[key] for key in keys], fleet.catalog)
            found |= zip(keys, read, strict=True)
    return {key: found.get(key) or _known_here(context) for key, context in contexts.items()}


def command_of(context: RunContext) -> str:
    assert context.job
    return context.launch.command if context.launch else context.job.submit_line or context.job.command


def _from_wandb(fleet: Fleet, cluster: str, contexts: dict[str, RunContext]) -> dict[str, str]:
    paths = {
        key: f"{folder}/files/wandb-metadata.json"
        for key, context in contexts.items()
        for folder in context.wandb_folders[-1:]
    }
    texts = folders.texts(fleet.watchers[cluster].connection, paths.values(), 1 << 16)
    found = {key: re.search(r'"commit": ?"([0-9a-f]{7,64})"', texts.get(path, "")) for key, path in paths.items()}
    return {key: f"{commit[1]}, by W&B" for key, commit in found.items() if commit}


def _from_reflog(fleet: Fleet, cluster: str, contexts: dict[str, RunContext]) -> dict[str, str]:
    """Git logs what was checked out when. Where that log begins after the job, it only warns, and gives a guess."""
    jobs = {key: job for key, context in contexts.items() if (job := context.job) and job.started and job.workdir}
    asked = [
        ["git", "-C", job.workdir, "rev-parse", "--verify", f"HEAD@{{{job.started:.0f}}}"] for job in jobs.values()
    ]
    replies = fleet.watchers[cluster].connection.call_each([("run", {"argv": argv}) for argv in asked])
    return {
        key: f"{reply['out'].strip()}, checked out in {job.workdir} when it started"
        for (key, job), reply in zip(jobs.items(), replies, strict=True)
        if isinstance(reply, dict) and reply["status"] == 0 and not reply["err"]
    }


def commits_of(fleet: Fleet, runs: Sequence[Run]) -> dict[str, str]:
    """By the keys of those whose commit is known, each with how it is."""
    contexts = contexts_of(fleet, runs)
    found = {key: context.launch.code for key, context in contexts.items() if context.launch and context.launch.code}
    for name in dict.fromkeys(run.cluster for run in runs if not fleet.views[run.cluster].error):
        with contextlib.suppress(UserError):
            for source in (_from_wandb, _from_reflog):
                left = {run.key: contexts[run.key] for run in runs if run.cluster == name and run.key not in found}
                found |= source(fleet, name, left)
    return found
