"""Which ledger a launch goes into. One that is configured and has no file yet is started by the first launch."""

import contextlib
import posixpath

from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch.planning.plan import LaunchPlan
from rlconsole.ledger import edits, files
from rlconsole.ledger.files import Place
from rlconsole.ledger.projects import Projects


def place_of(fleet: Fleet, plan: LaunchPlan) -> Place | None:
    """That of the run that it continues, of its checkouts, of its folder, or of the folder that it is launched from."""
    projects = Projects(fleet)
    earlier = [run for view in list(fleet.views.values()) for run in view.listed if run.key == plan.request.follows]
    if earlier:
        return projects.of_runs(earlier)[0]
    folders = [("", tree.path) for tree, _ in plan.code.trees.values()]
    folders.append((plan.cluster if plan.recipe.runs_on == "cluster" else "", plan.call.folder))
    return projects.first_in(folders) or projects.current or projects.configured


def is_due(place: Place) -> bool:
    """Not if a part of it is there, or if even the folder above is missing: then something else is wrong."""
    with contextlib.suppress(UserError):
        ledger = files.read(place)
        if not ledger.archived and all(
            document.original is None for document in (ledger.running, ledger.done, ledger.latest)
        ):
            folder = place.connection.expand(place.folder)
            test = 'at=$0; [ -e "$at" ] || at=$1; [ -d "$at" ] && [ -w "$at" ]'
            reply = place.connection.call("run", argv=["sh", "-c", test, folder, posixpath.dirname(folder)])
            return not reply["status"]
    return False


def start(fleet: Fleet, place: Place) -> None:
    if is_due(place):
        ledger = files.read(place)
        with contextlib.suppress(files.LedgerChanged):  # another launch was first
            files.write(fleet, ledger, edits.start(ledger))
