"""`status`. A status bar runs it every few seconds, so it imports next to nothing."""

from argparse import Namespace

from rlconsole.cli.output import print_json, say
from rlconsole.config.paths import config_folder, state_folder
from rlconsole.errors import BAD, GOOD, UNDECIDED
from rlconsole.oncall.status import COUNTS, read
from rlconsole.text import duration


def status(args: Namespace) -> int:
    clusters = read(state_folder(), config_folder(args.config))
    known = [cluster for cluster in clusters if cluster["age_seconds"] is not None]
    totals = {key: sum(cluster[key] for cluster in known) if known else None for key in COUNTS}
    age = max((cluster["age_seconds"] for cluster in known), default=None)
    stale = [cluster["name"] for cluster in clusters if not cluster["ok"]]
    need = totals["need_you"]
    parts = [f"{totals['running']} running", f"{totals['queued']} queued"]
    if need:
        parts.insert(0, "1 needs you" if need == 1 else f"{need} need you")
    if stale:
        parts.append(f"{', '.join(stale)} stale")
    if known:
        text = f"{' · '.join(parts)} ({duration(age)} ago)"
    else:
        text = "no data: open rlconsole, or run 'rlconsole watch'"
    if args.json:
        print_json(text=text, age_seconds=age, clusters=clusters, **totals)
    else:
        say(text.replace("#", "##"))  # tmux would read #[ and #( in it
    if need:
        return BAD
    return UNDECIDED if stale else GOOD
