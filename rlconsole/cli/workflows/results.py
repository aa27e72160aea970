"""`compare` and `sweep`, and how a table of results is printed."""

import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from rlconsole.cli.asking import need_clusters
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.errors import GOOD, UNDECIDED
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import compare as comparing
from rlconsole.results import groups, references, sources
from rlconsole.results.sweep import Sweep, tabulate
from rlconsole.results.tables import ResultsTable

WIDEST = 60


def in_order(table: ResultsTable, args: Namespace) -> ResultsTable:
    if args.sort:
        return table.sorted(args.sort, reverse=args.reverse)
    return ResultsTable(table.columns, table.rows[::-1]) if args.reverse else table


def print_results(table: ResultsTable, args: Namespace) -> None:
    if args.csv or args.markdown:
        sys.stdout.write(table.csv() if args.csv else table.markdown())
    else:
        print_table([name if "/" in name else name.upper() for name in table.compact().columns], table.compact().texts)


def _run_fields(info: sources.RunInfo) -> dict[str, Any]:
    return {name: getattr(info, name) for name in ("name", "where", "labels", "origins", "gaps", "stale")}


def _print_sections(found: comparing.Comparison, *, everything: bool) -> None:
    for section in comparing.SECTIONS:
        lines = [line for line in found.lines if line.section == section]
        if lines or section != "code":
            say("")
            say(f"{section.capitalize()}: {found.tally(section)}")
        rows = [
            [
                f"  {line.label}",
                *(text if everything or len(text) <= WIDEST else f"{text[:WIDEST]}…" for text in line.texts),
            ]
            for line in lines
            if everything or line.status not in ("same", "unknown")
        ]
        if rows:
            print_table(("", "A", "B"), rows)


def compare(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        a, b = fleet.retrying(lambda: [sources.load(fleet, word) for word in (args.a, args.b)])
        found = comparing.compare(a, b, fleet.config.settings.results.claims)
    remarks = [*map(str, found.disagreements), *found.notes]
    if args.json:
        disagreements = [asdict(disagreement) | {"message": str(disagreement)} for disagreement in found.disagreements]
        lines = [asdict(line) for line in found.lines]
        print_json(a=_run_fields(a), b=_run_fields(b), values=lines, disagreements=disagreements, notes=found.notes)
    elif args.csv or args.markdown:
        print_results(found.table(everything=args.all), args)
        for remark in remarks:
            warn(remark)
    else:
        for side, info in (("A", a), ("B", b)):
            say(f"{side}  {info.name}  ({info.where})")
            say(f"   {comparing.provenance(info)}")
        for remark in remarks:
            say(f"!  {remark}")
        _print_sections(found, everything=args.all)
    return UNDECIDED if a.stale or b.stale else GOOD


def _sweep(fleet: Fleet, args: Namespace) -> tuple[Sweep, groups.Grouped | None]:
    if args.target:
        found = references.find_all(fleet, args.target, namesakes=True)
    else:
        need_clusters(fleet)
        found = references.every_run(fleet, fleet.watchers)
    table = tabulate(fleet, found, args.metric)
    return table, groups.grouped(table.members) if args.group else None


def _group_fields(group: groups.Group, every_group: list[groups.Group]) -> dict[str, Any]:
    return {
        "name": group.label,
        "params": group.params,
        "runs": [member.name for member in group.members],
        "jobs": [member.where for member in group.members],
        "mean": group.mean,
        "low": group.low,
        "high": group.high,
        "steps": group.steps,
        "overlaps": [other.label for other in every_group if other is not group and group.overlaps(other)],
        "failed": [member.where for member in group.failed],
        "unended": [member.where for member in group.unended],
    }


def _print_groups(found: Sweep, grouped: groups.Grouped, troubles: list[str], args: Namespace) -> None:
    table = in_order(grouped.table, args)
    if args.json:
        by_row = {id(row): group for row, group in zip(grouped.table.rows, grouped.groups, strict=True)}
        fields = [_group_fields(by_row[id(row)], grouped.groups) for row in table.rows]
        print_json(runs=found.table.rows, keys=found.keys, errors=troubles, groups=fields, notes=grouped.notes)
        return
    print_results(table, args)
    for note in grouped.notes:
        write = warn if args.csv or args.markdown else say
        write(note)


def _print_runs(found: Sweep, troubles: list[str], args: Namespace) -> None:
    table = in_order(found.table, args)
    if args.json:
        print_json(runs=table.rows, keys=found.keys, errors=troubles)
        return
    print_results(table if args.csv else found.for_reading(table), args)
    if found.remark:
        warn(found.remark)


def sweep(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        found, grouped = fleet.retrying(lambda: _sweep(fleet, args))
        silent = [f"{view.name}: {view.error.cause}" for view in fleet.views.values() if view.error]
    troubles = list(dict.fromkeys(silent + found.troubles))
    for trouble in troubles:
        warn(f"rlconsole: {trouble}. The table may be behind, or lack runs.")
    if grouped:
        _print_groups(found, grouped, troubles, args)
    else:
        _print_runs(found, troubles, args)
    return UNDECIDED if troubles else GOOD
