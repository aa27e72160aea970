"""`watch`, `alerts`, `timeline`, `report` and `capacity`."""

import signal
import sys
import time
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict
from typing import Any

from rlconsole.cli.commands.listing import ask_clusters, clusters_json, exit_code, need_clusters
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.errors import BAD, GOOD, UNDECIDED, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import find_runs
from rlconsole.launch.retry import Retries
from rlconsole.oncall import report as reports
from rlconsole.oncall.channels import headline
from rlconsole.oncall.incidents import Incident
from rlconsole.oncall.service import OnCall
from rlconsole.oncall.timeline import events
from rlconsole.text import duration

_FIELDS = ("id", "rule", "cluster", "name", "job", "message", "fix", "opened", "acknowledged", "snoozed_until")


def _clock(at: float) -> str:
    return time.strftime("%a %d %b %H:%M:%S", time.localtime(at))


def _look_once(fleet: Fleet) -> OnCall:
    ask_clusters(fleet, None)
    oncall = OnCall(fleet, deliver=False)
    oncall.step()
    return oncall


def _show_open(fleet: Fleet, oncall: OnCall, *, as_json: bool) -> int:
    views = list(fleet.views.values())
    if oncall.trouble:
        warn(f"rlconsole: {oncall.trouble}")
    if as_json:
        print_json(
            clusters=clusters_json(views),
            alerts=[{name: getattr(incident, name) for name in _FIELDS} for incident in oncall.open],
        )
    else:
        rows = (
            (incident.id, duration(time.time() - incident.opened), _state(incident), headline(incident, "fired"))
            for incident in oncall.open
        )
        print_table(("ID", "AGE", "STATE", "ALERT"), rows)
    return BAD if any(not incident.is_hushed for incident in oncall.open) else exit_code(views)


def _state(incident: Incident) -> str:
    return "acknowledged" if incident.acknowledged else "snoozed" if incident.snoozed_until else "open"


def watch(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        if args.once or args.json:
            oncall = _look_once(fleet)
            fleet.retrying(Retries(fleet))
            oncall.send_due()
            oncall.step()
            return _show_open(fleet, oncall, as_json=args.json)
        ask_clusters(fleet, None)
        with closing(OnCall(fleet)) as oncall:
            said = [""]

            def tell(news: list[tuple[str, Incident]]) -> None:
                for event, incident in news:
                    say(f"{_clock(time.time())}  #{incident.id} {headline(incident, event)}")
                    print(
                        end="\a"
                        if event != "cleared" and fleet.config.settings.alerts.bell and sys.stdout.isatty()
                        else "",
                        flush=True,
                    )
                if oncall.trouble not in ("", said[0]):
                    warn(f"rlconsole: {oncall.trouble}")
                said[0] = oncall.trouble

            signals: list[int] = []
            signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
            oncall.on_change = tell
            oncall.duty = Retries(fleet)
            warn(f"rlconsole: watching {', '.join(fleet.watchers)}. Ctrl-C stops.")
            oncall.start()
            fleet.start()
            while not signals:  # a wait with no end would miss a signal that came just before it
                time.sleep(0.5)
    return GOOD


def alerts(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        oncall = _look_once(fleet)
        ids = [*args.ack, *args.snooze]
        if unknown := set(ids) - {incident.id for incident in oncall.open}:
            raise UserError(f"alert {min(unknown)}", "no such alert is open", "Run 'rlconsole alerts' to list them.")
        oncall.hush(args.ack)
        oncall.hush(args.snooze, args.seconds)
        oncall.step()
        status = _show_open(fleet, oncall, as_json=args.json)
    return GOOD if ids else status


def timeline(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        found = events(fleet, _look_once(fleet).incidents, time.time() - args.since)
    views = list(fleet.views.values())
    if args.json:
        print_json(clusters=clusters_json(views), events=[asdict(event) for event in found])
    else:
        print_table(
            ("TIME", "CLUSTER", "RUN", "WHAT"),
            ((_clock(event.at), event.cluster, event.name or None, event.text) for event in found),
        )
    return exit_code(views)


def report(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        oncall = _look_once(fleet)
        views = [oncall.shown(view) for view in fleet.views.values()]
        named = {target.run.key for word in args.target for target in find_runs(fleet, word) if target.run}
        runs = sorted(
            (run for view in views for run in view.runs if not named or run.key in named),
            key=lambda run: run.worst_first,
        )
        found = [reports.of_run(run, fleet.watchers[run.cluster].store, fleet.config) for run in runs]
        markdown = (
            reports.hand_over(views, runs, events(fleet, oncall.incidents, time.time() - args.since))
            if args.markdown
            else None
        )
    if args.json:
        print_json(
            clusters=clusters_json(views),
            runs=[report.as_json() for report in found],
            markdown=markdown,
        )
    else:
        lines = markdown.splitlines() if markdown else [report.line for report in found]
        for line in lines:
            say(line)
    return exit_code(views)


def capacity(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        need_clusters(fleet)
        found = fleet.capacity()
    rows: list[dict[str, Any]] = [
        {"cluster": name, **asdict(capacity)}
        for name, answer in found.items()
        if isinstance(answer, list)
        for capacity in answer
    ]
    errors = {name: str(answer) for name, answer in found.items() if not isinstance(answer, list)}
    for name, error in errors.items():
        warn(f"rlconsole: {name} is unreachable: {error}")
    if args.json:
        print_json(
            clusters=[{"name": name, "ok": name not in errors, "error": errors.get(name)} for name in found], gpus=rows
        )
    else:
        print_table(("CLUSTER", "PARTITION", "GPU", "FREE", "TOTAL"), (list(row.values()) for row in rows))
    return UNDECIDED if errors else GOOD
