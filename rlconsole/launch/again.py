"""From a run to the request that resubmits or continues it."""

import posixpath
import re
import shlex
from dataclasses import replace
from typing import Literal

from rlconsole.checkpoints import best_checkpoint, resumable
from rlconsole.errors import Refused
from rlconsole.fleet import targets
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launch, Launches
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.runs.run import Run
from rlconsole.launch.planning import arrays
from rlconsole.launch.planning.plan import LaunchRequest
from rlconsole.launch.planning.values import REMOTE
from rlconsole.text import listed

Start = Literal["same", "best", "latest"]
_ONCE = ("--dependency", "--begin", "--hold", "--parsable", "--wait", "-d", "-b", "-H", "-W")


def launch_for(fleet: Fleet, run: Run) -> Launch | None:
    launched = Launches(fleet.config).on(fleet.watchers[run.cluster].config)
    return launched.of_attempt(list(run.attempts), run.attempts[-1])


def _by_hand(fleet: Fleet, run: Run) -> LaunchRequest:
    """Slurm keeps the submit line without its quotes, which is one more reason to review the command."""
    job = run.jobs[-1]
    where = f"{run.cluster}:{run.lead.id}"
    if job.process:
        raise Refused(where, "it was not launched from a recipe", "Launch it with the recipe 'script'.")
    line, _ = fleet.watchers[run.cluster].scheduler.submission(job)
    if not line:
        fix = "A new job's takes some seconds to reach the accounting. Try again, or use the recipe 'script'."
        raise Refused(where, "Slurm does not know its submit line", fix)
    words = line.split()[1:]
    path = job.command.split(" ")[0]
    named = (index for index, word in enumerate(words) if posixpath.basename(word) == posixpath.basename(path))
    guessed = (index for index, word in enumerate(words) if re.fullmatch(r"[^-].*\.(sh|sbatch|slurm|sub|job)", word))
    at = next(named if path else guessed, None)
    if at is None or "--wrap" in line:
        raise Refused(where, "Slurm does not say which script it ran", "Launch it with the recipe 'script'.")
    options = []
    skip = False
    for word in words[:at]:
        once = word.partition("=")[0] in _ONCE or word[:2] in ("-d", "-b")
        if not once and not skip:
            options.append(word)
        skip = word in ("--dependency", "--begin", "-d", "-b")
    given = {"cluster": run.cluster, "script": REMOTE + (path or words[at]), "folder": job.workdir}
    more = {"options": shlex.join(options), "args": shlex.join(words[at + 1 :])}
    return LaunchRequest("script", given | {name: text for name, text in more.items() if text})


def checkpoint(fleet: Fleet, view: ClusterView, run: Run, start: Start) -> str:
    target = targets.of_run(fleet, view, run)
    launch = launch_for(fleet, run)
    folder = target.connection.expand(launch.checkpoints) if launch else ""
    choice = best_checkpoint.of_target(fleet, target, search=not folder)
    unnumbered = ""
    if folder:
        layout = run_layouts.of_folder(target.connection, target.attempts, folder, takes_any_name=True)
        saves = best_checkpoint.on_disk(fleet, layout, target.sources)
        unnumbered = saves.unnumbered
        if not choice.saves.by_step:
            choice = best_checkpoint.choose(target.store, target.sources, saves, "first", fleet.catalog)
    where = f"{run.cluster}:{run.lead.id}"
    if start == "best" and (choice.saves.by_step or folder):
        if choice.best is None or choice.best.path is None:
            raise Refused(where, f"it has no best checkpoint: {choice.why_none}", "Continue from the latest.")
        return choice.best.path
    if choice.saves.offers:
        cause = f"its log names no folder, and the checkpoints in {listed(choice.saves.offers, 3)} may be another run's"
        raise Refused(where, cause, "Resubmit it with checkpoint=.")
    if latest := resumable.latest(target.connection, replace(choice.saves, unnumbered=unnumbered)):
        return latest
    raise Refused(where, f"no checkpoint was found in {folder or choice.saves.folder}", "Resubmit it with checkpoint=.")


def request_for(fleet: Fleet, view: ClusterView, run: Run, start: Start) -> LaunchRequest:
    """A waiver is not carried over: it was given for one launch."""
    launch = launch_for(fleet, run)
    request = LaunchRequest(launch.recipe, dict(launch.given)) if launch else _by_hand(fleet, run)
    given = request.given | {"cluster": run.cluster}  # it may have been renamed since
    if task := run.jobs[-1].task:
        given[arrays.KEY] = task.strip("[]")
    if given.get("shared") != "yes":  # an isolated workspace is used once
        given = {name: text for name, text in given.items() if name != "workspace"}
    if start == "best":  # in the old folder, a script that resumes by itself would take the latest
        given = {name: text for name, text in given.items() if name not in ("name", "output")}
    if start != "same":
        given = given | {"checkpoint": checkpoint(fleet, view, run, start)}
    return replace(request, given=given, follows=run.key)
