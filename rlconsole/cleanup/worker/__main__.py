"""The cleanup as a console runs it on a cluster: `plan STATE REQUEST`, `work JOURNAL` and `task ORDER N`.

Both ends are the same build, so this is no public interface.
"""

import contextlib
import json
import os
import signal
import sys
import time
import traceback
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from rlconsole.cleanup import engine
from rlconsole.cleanup.plan import PlanProblem
from rlconsole.cleanup.planner import CleanupPlanner
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state import status_reader
from rlconsole.cleanup.state.journal import REQUEST, CleanupQuestion, Journal, answer_name, parse_request
from rlconsole.cleanup.state.lease import Busy, Lease
from rlconsole.cleanup.steps.context import StepContext, Unanswered
from rlconsole.cleanup.traces import job_array
from rlconsole.cleanup.worker import socks_tunnel
from rlconsole.config.clusters import LOCAL
from rlconsole.config.paths import config_folder
from rlconsole.config.settings import Config, Settings
from rlconsole.errors import Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.secrets import mask
from rlconsole.text import visible

ANSWER_SECONDS = 86400


def _fleet(state: Path, request: CleanupRequest) -> Fleet:
    """The probe's environment is inherited, so Slurm is found just as the console finds it."""
    return Fleet(Config(config_folder(), state, Settings(), (replace(LOCAL, name=request.cluster),)))


def plan(state: str, text: str) -> None:
    try:
        request = parse_request(text, "the request")
        with _fleet(Path(state), request) as fleet:
            made = fleet.retrying(lambda: CleanupPlanner(fleet, request, suggest=True)).plan
        reply = {"plan": asdict(made), "journal": str(engine.journal_folder(Path(state), made.folder))}
    except UserError as error:
        reply = {"problem": asdict(PlanProblem.of(error))}
    print(f"\n{json.dumps(reply)}")


def _await_answer(journal: Journal, seconds: float, question: CleanupQuestion) -> str:
    """It leaves if nobody answers, rather than hold a node. The answer then starts another worker."""
    deadline = time.monotonic() + seconds
    name = answer_name(question)
    while not (found := journal.load(name)):
        if time.monotonic() > deadline or not journal.folder.is_dir():
            raise Unanswered
        time.sleep(0.2)
    is_fresh = time.time() - found.get("at", 0) < ANSWER_SECONDS
    return str(found.get("answer")) if is_fresh else ""


def _await_predecessor(context: StepContext) -> None:
    path = str(context.journal.folder.with_name(context.request.after or "none"))
    while found := status_reader.read(context.fleet.here, [path], time.time()):
        if found[0].state not in ("queued", "publishing", "deleting"):
            return
        context.lease.begin(f"{status_reader.BEHIND} {found[0].status.job}")
        time.sleep(1)


def _attempt(context: StepContext) -> None:
    request = context.request
    fleet = context.fleet
    _await_predecessor(context)
    context.lease.begin("checking")
    with contextlib.ExitStack() as stack:
        step = "upload"
        try:
            if request.worker.mode == "tunnel":
                stack.enter_context(socks_tunnel.through(request.worker.tunnel))
            step = "checkpoint"
            engine.carry_out(context, engine.planner_for(fleet, request, context.journal))
        except (Busy, Unanswered):
            return
        except Exception as raised:
            fault = Refused("rlconsole", f"a fault of its own ({raised!r})", "Please report it.")
            steps = context.journal.status.steps
            step = next((name for name, step in steps.items() if step.status in ("running", "failed")), step)
            if context.journal.folder.is_dir():
                context.fail(step, raised if isinstance(raised, UserError) else fault)


def work(folder: str) -> None:
    path = Path(folder, REQUEST)
    request = parse_request(path.read_text("utf-8"), path)
    with Lease(path.parent) as lease, _fleet(path.parents[2], request) as fleet:

        def leave(*_: object) -> None:
            """At once, and not when the uploads have unwound: another node would wait a minute to see it gone."""
            lease.leave()
            os._exit(128 + signal.SIGTERM)

        signal.signal(signal.SIGTERM, leave)
        journal = Journal(path.parent)
        journal.add("turn", folder_exists=os.path.lexists(request.folder))
        ask = partial(_await_answer, journal, request.worker.wait_seconds)

        def on_step(name: str) -> None:
            print(visible(f"{name}: {journal.status.steps[name].status}"), flush=True)

        _attempt(StepContext(fleet, request, journal, lease, ask, on_step))


def main(command: str, *words: str) -> None:
    if command == "task":
        job_array.run_task(words[0], int(words[1]), int(os.environ["SLURM_ARRAY_TASK_ID"]))
    elif command == "plan":
        plan(*words)
    else:
        work(*words)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as raised:  # its last line is what the console shows
        sys.exit(mask(str(raised) if isinstance(raised, UserError) else traceback.format_exc().strip()))
