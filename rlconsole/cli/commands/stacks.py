"""`stacks`."""

from argparse import Namespace
from dataclasses import asdict

from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_labelled
from rlconsole.control.stacks import stack_lines, take_stacks
from rlconsole.errors import GOOD, UNDECIDED, UserError
from rlconsole.fleet import targets


def stacks(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        target = fleet.retrying(lambda: targets.resolve(fleet, [args.target]))
        if target.run is None:
            raise UserError(args.target, "a file has no processes, only a job has", "Name the run, or CLUSTER:JOB.")
        if target.error:
            raise target.error
        found = take_stacks(fleet.watchers[target.run.cluster].scheduler, target.run)
    if args.json:
        listed = [
            {
                "count": len(stack.processes),
                "processes": [asdict(process) for process in stack.processes],
                "frames": stack.frames,
                "python": stack.is_python,
                "odd": stack.is_odd,
            }
            for stack in found.stacks
        ]
        print_json(stacks=listed, notes=found.notes)
    else:
        print_labelled(stack_lines(found))
    return GOOD if found.stacks else UNDECIDED
