"""`prune`."""

import shlex
import sys
from argparse import Namespace
from typing import Any

from rlconsole.cli.context import open_with_ledger, read_answer
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.control.job_control import check_writable
from rlconsole.disk import plan as plans
from rlconsole.disk import prune as pruning
from rlconsole.disk.plan import BEST, LATEST, PrunePlan, PruneRequest
from rlconsole.errors import GOOD, Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.results.references import RunReference
from rlconsole.text import byte_size, listed


def _request(args: Namespace) -> PruneRequest:
    if args.keep and args.mode == "discard":
        raise UserError("--discard", "it keeps nothing, so it cannot go with --keep", "Give one of them.")
    return PruneRequest(tuple(args.keep or (BEST, LATEST)), args.mode or "checkpoints", args.by)


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _fields(plan: PrunePlan) -> dict[str, Any]:
    held = plan.guarded.held
    return {
        "name": plan.name,
        "cluster": held.reference.cluster or None,
        "folder": held.folder,
        "keep": [{"step": kept.step, "path": kept.path, "why": kept.why, "bytes": kept.bytes} for kept in plan.keep],
        "remove": [{"step": removal.step, "path": removal.path, "bytes": removal.bytes} for removal in plan.remove],
        "bytes": plan.bytes,
        "warnings": plan.warnings,
    }


def _print(plan: PrunePlan) -> None:
    held = plan.guarded.held

    def row(fate: str, step: int | None, size: int, path: str, why: str) -> tuple[object, ...]:
        return fate, step, byte_size(size), path.removeprefix(f"{held.folder}/"), why

    rows = [row("keep", kept.step, kept.bytes, kept.path, kept.why) for kept in plan.keep]
    rows += [row("remove", removal.step, removal.bytes, removal.path, removal.why) for removal in plan.remove]
    say(f"{plan.name}, in {held.where}")
    print_table(("", "STEP", "SIZE", "PATH", "WHY"), rows)
    for warning in plan.warnings:
        say(f"▲ {warning}")


def _typed(args: Namespace, plan: PrunePlan) -> str:
    """Empty if nobody has said anything."""
    if args.delete:
        return plan.name if plan.name in args.delete else ""
    if args.yes or args.json or args.read_only or not sys.stdin.isatty():
        return ""
    return read_answer(f"Remove {plan.what_goes} for good? Type the run's name, {plan.name}:")


def _prune(args: Namespace, fleet: Fleet, reference: RunReference, result: dict[str, Any]) -> None:
    request = _request(args)
    guarded = fleet.retrying(lambda: pruning.look(fleet, reference, request.by))
    plan = pruning.checked(plans.make(guarded, request), _show_progress)
    _show_progress("")
    result |= _fields(plan)
    if not args.json:
        _print(plan)
    tell = warn if args.json else say
    if not plan.remove:
        tell("There is nothing to remove.")
    elif args.dry_run or not (typed := _typed(args, plan)):
        tell(f"Nothing was removed. To remove {plan.what_goes}, pass --delete {shlex.quote(plan.name)}")
    else:
        sys.stdout.flush()
        pruning.carry_out(fleet, plan, typed)
        result["deleted"] = True
        tell(f"Removed {plan.what_goes}.")


def _check_names(names: list[str], runs: list[RunReference]) -> None:
    known = [reference.name for reference in runs]
    for name in names:
        if name not in known:
            cause = f"{name!r} is not the run's name, so nothing was removed"
            raise Refused("--delete", cause, f"Give exactly {listed(known, 5, ' or ')}.")
        if known.count(name) > 1:
            raise Refused("--delete", f"{known.count(name)} of these runs are named {name}", "Prune them one by one.")


def prune(args: Namespace) -> int:
    _request(args)
    results: list[dict[str, Any]] = []
    status = GOOD
    with open_with_ledger(args) as fleet:
        if args.delete and not args.dry_run:
            check_writable(fleet)
        found = fleet.retrying(lambda: [reference for word in args.target for reference in pruning.find(fleet, word)])
        runs = list({reference.where: reference for reference in found}.values())
        _check_names(args.delete, runs)
        for reference in runs:
            results.append({"name": reference.name, "keep": [], "remove": [], "deleted": False})
            try:
                _prune(args, fleet, reference, results[-1])
            except UserError as error:
                warn(f"rlconsole: {error}")
                results[-1]["error"] = str(error)
                status = status or error.exit_code
    if args.json and len(results) == 1:
        print_json(**results[0])
    elif args.json:
        joined = {name: [item for result in results for item in result[name]] for name in ("keep", "remove")}
        print_json(**joined, deleted=any(result["deleted"] for result in results), runs=results)
    return status
