"""Installs this build on a cluster, in the user's own space."""

import posixpath
from dataclasses import dataclass

from rlconsole.cleanup.build import WHEEL, wheel
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.cluster.writes import write_new
from rlconsole.errors import Refused
from rlconsole.probe.wire import to_text

PYTHONS = ("python3", "python3.13", "python3.12", "python3.11")
STEP_SECONDS = 1800
DOWNLOADS = "That downloads its dependencies, about 600 MB in all."


@dataclass(frozen=True)
class Installation:
    """The wheel to send to a cluster, and the commands that install it there."""

    wheel: str
    commands: list[list[str]]


def _suits(client: WorkerClient, python: str) -> bool:
    return not client.run([python, "-c", "import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 11))"]).status


def prepare(client: WorkerClient) -> Installation:
    """Changes nothing."""
    path = posixpath.join(posixpath.dirname(client.venv), WHEEL)
    pip = [client.python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    # pip takes a wheel of the installed version for installed, whatever it holds.
    commands = [[*pip, "--force-reinstall", "--no-deps", path], [*pip, path]]
    if client.run([client.python, "-m", "pip", "--version"]).status:
        choices = [client.connection.expand(client.settings.python)] if client.settings.python else PYTHONS
        if python := next((choice for choice in choices if _suits(client, choice)), None):
            commands.insert(0, [python, "-m", "venv", client.venv])
        elif not client.run(["uv", "--version"]).status:
            commands.insert(0, ["uv", "venv", "--seed", "--allow-existing", "--python", "3.12", client.venv])
        else:
            fix = (
                "Set 'worker.python', or load one in 'worker.setup', such as 'module load python/3.11', or install uv."
            )
            raise Refused(client.name, "it has no Python 3.11 or later with venv", fix)
    return Installation(path, commands)


def send_wheel(client: WorkerClient, installation: Installation) -> None:
    client.run(["rm", "-f", "--", installation.wheel])
    write_new(
        client.connection, installation.wheel, to_text(wheel()), fix="Make room there, or change 'worker.folder'."
    )


def run(client: WorkerClient, command: list[str]) -> None:
    with client.recorded("", "setup", *command):
        if (output := client.run(command, STEP_SECONDS)).status:
            fix = "Mend that, and run the setup again. The login node must reach a package index."
            raise Refused(client.name, output.complaint, fix)
