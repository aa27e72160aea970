"""`cluster setup`."""

import shlex
from argparse import Namespace

from rlconsole.cleanup.build import build_id
from rlconsole.cleanup.worker import install
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.cli.context import confirmed, open_fleet
from rlconsole.cli.output import print_json, say, warn
from rlconsole.control.job_control import check_writable
from rlconsole.errors import GOOD, Refused


def install_worker(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        worker = WorkerClient(fleet, fleet.config.cluster(args.name).name)
        commands = []
        if not worker.connection.config.is_local:
            check_writable(fleet)
            planned = install.prepare(worker)
            commands = list(map(shlex.join, planned.commands))
            host = worker.connection.place("host")
            warn(f"On {host}, this writes rlconsole {build_id()} to {planned.wheel}, and runs:")
            for line in commands:
                warn(f"    {line}")
            warn(install.DOWNLOADS)
            if not (args.yes or confirmed("Go ahead?")):
                raise Refused(worker.name, "not confirmed, so nothing was installed", "Answer y, or pass --yes.")
            install.send_wheel(worker, planned)
            for number, command in enumerate(planned.commands, 1):
                warn(f"Running {number} of {len(commands)}…")
                install.run(worker, command)
            worker.check_build()
        if args.json:
            print_json(name=worker.name, version=build_id(), python=worker.python, commands=commands)
        else:
            say(f"The worker on {worker.name} is rlconsole {build_id()}, run by {worker.python}.")
    return GOOD
