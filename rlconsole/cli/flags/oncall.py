"""Gates, alerts and reports."""

from typing import Any

from rlconsole.cli.flags import TARGET, command, count, span


def add(commands: Any) -> None:
    parser = command(
        commands, "gate", "commands.oncall.gate.gate", "say whether a launch really started, and if not, why"
    )
    parser.add_argument("target", nargs="+", metavar="TARGET", help=TARGET)
    parser.add_argument("--wait", action="store_true", help="block until it is verified or has failed")
    parser.add_argument("--timeout", type=span, metavar="TIME", help="give up waiting after this, with exit 3")
    parser.add_argument("--contract", metavar="NAME", help="what its log must show: terra, moleworks or your own")
    parser.add_argument("--expect", action="append", default=[], metavar="KEY=VALUE", help="a value for the contract")
    command(commands, "health", "commands.oncall.gate.health", "say whether a run makes progress").add_argument(
        "target", metavar="TARGET"
    )

    parser = command(
        commands, "watch", "commands.oncall.alerts.watch", "send alerts and carry out policies, with no screen"
    )
    parser.add_argument("--once", action="store_true", help="look once, send what is due, and exit; so does --json")
    parser = command(commands, "alerts", "commands.oncall.alerts.alerts", "list, acknowledge or snooze the open alerts")
    for flag in ("--ack", "--snooze"):
        parser.add_argument(flag, nargs="+", type=count, default=[], metavar="ID")
    parser.add_argument(
        "--for", dest="seconds", type=span, default=3600, metavar="TIME", help="of a snooze (default 1h)"
    )
    parser.add_argument("--test", action="store_true", help="send a test through each channel, and say how it went")

    policies = command(
        commands, "policies", "commands.oncall.alerts.policies", "list what policies did, or answer a pause"
    )
    answers = policies.add_mutually_exclusive_group()
    answers.add_argument("--proceed", nargs="*", metavar="ID", help="carry out these paused actions, or all")
    answers.add_argument("--skip", nargs="*", metavar="ID", help="call off these paused actions, or all")
    policies.add_argument("--yes", action="store_true", help="do not ask")
    command(commands, "status", "commands.oncall.status.status", "print one line for a status bar, from the cache")
    command(commands, "capacity", "commands.oncall.alerts.capacity", "list the free GPUs by type and partition")

    report = command(commands, "report", "commands.oncall.alerts.report", "print one report line a run, or a hand-over")
    report.add_argument("target", nargs="*", metavar="TARGET", help="CLUSTER:JOB or a run's name; all by default")
    report.add_argument("--markdown", action="store_true", help="print a hand-over")
    timeline = command(commands, "timeline", "commands.oncall.alerts.timeline", "sum up and list what has happened")
    for parser in (report, timeline, policies):
        parser.add_argument("--since", type=span, default=86400, metavar="TIME", help="how far back (default 24h)")
