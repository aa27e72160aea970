"""`watch`, `alerts`, `policies`, `timeline`, `report` and `capacity`."""

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from typing import Any

from rlconsole.cli.asking import ask_clusters, clusters_json, exit_code, need_clusters
from rlconsole.cli.configured import configuration
from rlconsole.cli.context import confirmed, open_fleet
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.control import job_control
from rlconsole.errors import BAD, GOOD, UNDECIDED, Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import find_runs
from rlconsole.launch import retry
from rlconsole.oncall import report as reports
from rlconsole.oncall.channels import headline, try_each
from rlconsole.oncall.digest import digest_of
from rlconsole.oncall.incidents import Incident
from rlconsole.oncall.policies.records import PolicyAction
from rlconsole.oncall.service import OnCall
from rlconsole.oncall.timeline import events
from rlconsole.probe.heap import keep_heap_small
from rlconsole.text import duration, plural

_FIELDS = ("id", "rule", "cluster", "name", "job", "message", "fix", "opened", "acknowledged", "snoozed_until")
_ACTION_FIELDS = ("id", "at", "state", "policy", "verb", "cluster", "name", "job", "new_job", "node", "reason", "text")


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
    elif not oncall.open:
        say("No alert is open.")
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
    keep_heap_small()
    with open_fleet(args) as fleet:
        if args.once or args.json:
            oncall = _look_once(fleet)
            oncall.duty = retry.policies(fleet)
            oncall.do_duty()
            oncall.step()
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
            oncall.duty = retry.policies(fleet)
            warn(f"rlconsole: watching {', '.join(fleet.watchers)}. Ctrl-C stops.")
            oncall.start()
            fleet.start()
            while not signals:  # a wait with no end would miss a signal that came just before it
                time.sleep(0.5)
    return GOOD


def _test_channels(args: Namespace) -> int:
    config = configuration(args)
    if args.ack or args.snooze:
        raise UserError("--test", "it does not go with --ack or --snooze", "Make it two commands.")
    tried = try_each(config.settings.alerts)
    if not tried:
        fix = "Add 'services', 'webhooks' or 'commands' under 'alerts'."
        raise UserError(str(config.folder / "config.yaml"), "it names nowhere to send an alert", fix)
    if args.json:
        print_json(
            channels=[
                {"name": channel.name, "kind": channel.kind, "ok": error is None, "error": error}
                for channel, error in tried
            ]
        )
    else:
        rows = ((channel.name, channel.kind, f"failed: {error}" if error else "sent") for channel, error in tried)
        print_table(("CHANNEL", "VIA", "RESULT"), rows)
    return BAD if any(error for _, error in tried) else GOOD


def alerts(args: Namespace) -> int:
    if args.test:
        return _test_channels(args)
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


def _show_policies(fleet: Fleet, actions: Sequence[PolicyAction], *, as_json: bool) -> None:
    configured = fleet.config.settings.policies
    if as_json:
        print_json(
            clusters=clusters_json(list(fleet.views.values())),
            policies=[asdict(policy) | {"name": policy.title} for policy in configured],
            actions=[{name: getattr(action, name) for name in _ACTION_FIELDS} for action in actions],
        )
        return
    if configured:
        rows = (
            (policy.title, " ".join(policy.runs or ()), policy.at_most, "dry run" if policy.dry_run else "acts")
            for policy in configured
        )
        print_table(("POLICY", "RUNS", "AT MOST", "MODE"), rows)
    else:
        say("config.yaml has no policies.")
    if actions:
        say("")
        done = ((action.id, _clock(action.at), action.name, action.state, action.text) for action in actions)
        print_table(("ID", "TIME", "RUN", "STATE", "WHAT"), done)
    if any(action.state == "paused" for action in actions):
        say("")
        say("Answer with --proceed or --skip, for all that is paused or for the ids that follow.")


def _answer(fleet: Fleet, oncall: OnCall, args: Namespace) -> None:
    """What is paused is shown and confirmed, unless it is named by id."""
    job_control.check_writable(fleet)
    proceed = args.proceed is not None
    ids = args.proceed if proceed else args.skip
    if not ids:
        asking = oncall.paused
        if not asking:
            raise Refused("policies", "nothing is paused")
        for action in asking:
            warn(f"{action.cluster}: {action.deed} ({action.name}): {action.reason}")
        if proceed and not (args.yes or confirmed(f"Carry out {plural(len(asking), 'action')}?")):
            raise Refused("policies", "not confirmed, so they stay paused", "Answer y, or pass --yes.")
        ids = [action.id for action in asking]
    oncall.answer(ids, proceed=proceed)
    if proceed:
        oncall.duty = retry.policies(fleet)
        oncall.do_duty()
    oncall.step()


def policies(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        oncall = _look_once(fleet)
        if args.proceed is not None or args.skip is not None:
            _answer(fleet, oncall, args)
        since = time.time() - args.since
        recent = [action for action in oncall.actions if action.at >= since or action in oncall.paused]
        _show_policies(fleet, recent, as_json=args.json)
    return BAD if oncall.paused else exit_code(list(fleet.views.values()))


def timeline(args: Namespace) -> int:
    since = time.time() - args.since
    with open_fleet(args) as fleet:
        oncall = _look_once(fleet)
        digest = digest_of(fleet, oncall, since)
        found = events(fleet, oncall.incidents, since)
    views = list(fleet.views.values())
    if args.json:
        print_json(clusters=clusters_json(views), digest=digest.as_json(), events=[event.as_json() for event in found])
    else:
        for title, items in digest.sections():
            say(title)
            for line in [line for item in items for line in item.lines] or ["Nothing."]:
                say(f"  {line}")
            say("")
        print_table(
            ("TIME", "CLUSTER", "RUN", "WHAT"),
            ((_clock(event.at), event.cluster, event.long_name or None, event.shown) for event in found),
        )
    return exit_code(views)


def report(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        oncall = _look_once(fleet)
        views = [oncall.shown(view) for view in fleet.views.values()]
        named = {target.run.key for word in args.target for target in find_runs(fleet, word) if target.run}
        runs = sorted(
            (run for view in views for run in view.listed if not named or run.key in named),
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
