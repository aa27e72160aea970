"""`nodes`."""

from argparse import Namespace
from dataclasses import asdict

from rlconsole.cli.asking import ask_clusters, clusters_json, exit_code
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, say
from rlconsole.errors import BAD
from rlconsole.oncall.nodes import NONE_FOUND, of_view


def nodes(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        views = ask_clusters(fleet, None)
    found = [faulty for view in views for faulty in of_view(view)]
    if args.json:
        described = [asdict(faulty) | {"message": faulty.message} for faulty in found]
        print_json(clusters=clusters_json(views), nodes=described)
    elif found:
        for line in "\n\n".join(faulty.message for faulty in found).split("\n"):
            say(line)
    elif all(view.ok for view in views):
        say(NONE_FOUND)
    return BAD if found else exit_code(views)
