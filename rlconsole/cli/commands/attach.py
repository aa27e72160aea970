"""`attach`."""

import os
from argparse import Namespace

from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, say
from rlconsole.errors import GOOD, UserError
from rlconsole.fleet import attaching
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.targets import resolve


def _run(fleet: Fleet, word: str) -> Run:
    target = resolve(fleet, [word], in_depth=True)
    if target.error:
        raise target.error
    if target.run is None:
        raise UserError(word, "is not a job", "Give CLUSTER:JOB or a run's name, and then the folder.")
    return target.run


def _change(fleet: Fleet, args: Namespace) -> Run:
    run = _run(fleet, args.target)
    word = f"{run.cluster}:{run.lead.id}"
    if args.forget:
        attaching.forget(fleet, run)
        run = _run(fleet, word)
    if args.folder is not None:
        is_here = fleet.config.cluster(run.cluster).is_local and os.path.exists(args.folder)
        attaching.attach_folder(fleet, run, os.path.abspath(args.folder) if is_here else args.folder)
        run = _run(fleet, word)
    if args.reward is not None:
        attaching.choose_reward(fleet, run, args.reward)
        run = _run(fleet, word)
    return run


def attach(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        run = fleet.retrying(lambda: _change(fleet, args))
        offer = attaching.offer(fleet, run)
    files = [source.path for source in run.sources if source.keys]
    if args.json:
        print_json(
            script=offer.script,
            folder=offer.folder or None,
            inherited=offer.is_inherited,
            reward_key=offer.reward or None,
            files=files,
            candidates=offer.candidates,
        )
        return GOOD
    for path in files:
        say(f"Metrics come from {path}")
    if not files:
        say("No metrics have been found.")
    for path in offer.candidates:
        say(f"May be its own: {path}")
    if offer.folder:
        say(f"Attached{' to an earlier job' if offer.is_inherited else ''}: {offer.folder}")
    if offer.reward:
        say(f"Its reward is {offer.reward}")
    if offer.folder or offer.reward:
        say(f"Later jobs of {offer.script} inherit this. --forget undoes it.")
    return GOOD
