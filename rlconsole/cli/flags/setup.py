"""Setting up clusters."""

from typing import Any

from rlconsole.cli.flags import command


def add(commands: Any) -> None:
    parser = command(commands, "doctor", "commands.setup.clusters.doctor", "check each cluster, and name the fixes")
    parser.add_argument("names", nargs="*", metavar="CLUSTER")

    cluster = command(
        commands, "cluster", "commands.setup.clusters.list_clusters", "list or add clusters"
    ).add_subparsers(metavar="ACTION")
    command(cluster, "list", "commands.setup.clusters.list_clusters", "list your clusters and the presets")
    parser = command(
        cluster,
        "setup",
        "commands.setup.install_worker.install_worker",
        "install the cleanup worker in your own space on a cluster",
    )
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser = command(cluster, "add", "commands.setup.clusters.add", "add a cluster, from a preset if NAME is one")
    parser.add_argument("name", metavar="NAME", help="a preset, an ssh alias, or 'local'")
    parser.add_argument("--host", help="what you pass to ssh")
    parser.add_argument("--user", help="your login there")
    parser.add_argument("--transport", choices=("auto", "local", "asyncssh", "openssh"))
    parser.add_argument("--ssh-config", metavar="FILE")
    about = "a plain GPU host, whose runs are your own processes"
    parser.add_argument("--no-slurm", dest="scheduler", action="store_const", const="none", help=about)
