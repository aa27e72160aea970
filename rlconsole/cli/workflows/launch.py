"""`launch`."""

import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from rlconsole.cli.context import confirmed, open_fleet
from rlconsole.cli.output import print_json, print_labelled, print_table, say, warn
from rlconsole.cluster.slurm import ids
from rlconsole.config.recipes import Key, Recipe, RecipeRule, describe_recipes
from rlconsole.errors import BAD, GOOD, UNDECIDED, Refused, UserError
from rlconsole.fleet import targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs import describe
from rlconsole.launch import again, checks, follow
from rlconsole.launch.follow import LaunchFollower, LaunchOutcome
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning import arrays
from rlconsole.launch.planning.plan import LaunchPlan, LaunchRequest, findings, question
from rlconsole.launch.planning.planner import LaunchPlanner
from rlconsole.launch.planning.values import axes, pairs

UNKNOWN_TRAINER_SECONDS = 30


def _list_recipes(fleet: Fleet, *, as_json: bool) -> int:
    rows = list(describe_recipes(fleet.config.folder).items())
    if as_json:
        print_json(recipes=[{"name": name, "about": about} for name, about in rows])
    else:
        print_table(("RECIPE", "WHAT"), rows)
    return GOOD


def _list_keys(recipe: Recipe, *, as_json: bool) -> int:
    keys = [{"key": name, "default": "; ".join(key.default), "about": key.about} for name, key in recipe.keys.items()]
    rules = [{"rule": name, "kind": "warns" if rule.prefer else "blocks"} for name, rule in recipe.rules.items()]
    rules += [{"rule": name, "kind": "lint"} for name in recipe.lints]
    rules += [{"rule": name, "kind": "runs here"} for name in recipe.checks]
    if as_json:
        print_json(keys=keys, rules=rules)
    else:
        print_labelled((name, _about(key), "") for name, key in recipe.keys.items())
        say("")
        rows = ((rule["rule"], rule["kind"], _demand(recipe.rules.get(rule["rule"]))) for rule in rules)
        print_table(("RULE", "KIND", "REQUIRES"), rows)
    return GOOD


def _request(fleet: Fleet, args: Namespace) -> LaunchRequest:
    if args.start and not args.again:
        raise UserError("--from", "it goes with --again", "Name the run to continue, or pass checkpoint=PATH.")
    words = args.words
    request = None
    if args.again:
        target = targets.only_one(args.again, targets.find_runs(fleet, args.again))
        assert target.run
        if target.error:
            raise target.error
        request = again.request_for(fleet, fleet.views[target.run.cluster], target.run, args.start or "same")
        if task := ids.single_task(args.again.rpartition(":")[2]):  # it may wait in one row with others
            request = replace(request, given=request.given | {arrays.KEY: task})
    else:
        request = LaunchRequest(words[0])
        words = words[1:]
    sweep = axes(args.sweep)
    given = {name: text for name, text in request.given.items() if name not in sweep} | pairs(words)
    waive = tuple(name for word in args.waive for name in word.split(",") if name)
    return replace(request, given=given, sweep=sweep, waive=waive, match=args.match)


def _show(plans: Sequence[LaunchPlan], write: Any, *, in_short: bool = False) -> None:
    for plan in plans:
        lines = plan.to_paste(plans[0] if in_short and plan is not plans[0] else None)
        if plan is not plans[-1]:
            lines.append("")
        for line in lines:
            write(line)
    for kind, finding in findings(plans):
        write(f"# {kind}: {finding.rule}: {finding.message}")


def _of_run(plan: LaunchPlan, outcome: LaunchOutcome | None) -> dict[str, Any]:
    failure, attempt = (outcome.gate.failure, outcome.attempt) if outcome else (None, None)
    effective = outcome.effective if outcome else ()
    return {
        "command": plan.call.text,
        "job": outcome and outcome.job,
        "cluster": plan.cluster or None,
        "script": plan.script or None,
        "values": plan.values,
        "verdict": outcome and outcome.gate.verdict,
        "stage": outcome and outcome.gate.stage,
        "cause": failure and failure.cause,
        "headline": failure and failure.headline,
        "label": outcome and outcome.label,
        "wandb_run": attempt and describe.wandb_run(attempt),
        "report": (outcome and outcome.line) or None,
        "trouble": (outcome and outcome.complaint) or None,
        "array": plan.array or None,
        "compared": [dict(zip(("key", "here", "there", "same"), row, strict=True)) for row in plan.comparison],
        "effective": [dict(zip(("key", "expected", "seen", "same"), row, strict=True)) for row in effective],
    }


def _about(key: Key) -> str:
    choices = f"One of {', '.join(key.choices)}." if key.choices else ""
    default = f"[{'; '.join(key.default)}]" if key.default else ""
    return " ".join(filter(None, [key.about, choices, default]))


def _demand(rule: RecipeRule | None) -> str:
    if rule is None:
        return ""
    return f"{rule.require}, when {rule.when}" if rule.when else rule.require


def _print_json(plans: Sequence[LaunchPlan], outcomes: Sequence[LaunchOutcome], error: UserError | None) -> None:
    runs = [_of_run(plan, outcomes[index] if index < len(outcomes) else None) for index, plan in enumerate(plans)]
    found = findings(plans)
    found += [("violation", finding) for outcome in outcomes for finding in outcome.broken]
    found += [("warning", finding) for outcome in outcomes for finding in outcome.warnings]
    kinds = {"violations": "violation", "waived": "waived", "warnings": "warning"}
    lists = {name: [asdict(finding) for other, finding in found if other == kind] for name, kind in kinds.items()}
    gates = [{"name": gate.name, "command": gate.call.text} for gate in plans[0].gates]
    first = runs[0] | {"command": "\n".join(run["command"] for run in runs)}
    print_json(**first, **lists, gates=gates, runs=runs, **({"error": str(error)} if error else {}))


def _print_report(outcomes: Sequence[LaunchOutcome], planned: int, passed: Sequence[tuple[str, str]]) -> None:
    summary = follow.summary(outcomes, planned)
    print_labelled(summary)
    for label, outcome in follow.worst_first(outcomes):
        if summary:
            say("")
            print_labelled([(label, follow.swept(outcome.plan), "")])
        print_labelled(outcome.report(passed))


def _is_no_trainer(outcome: LaunchOutcome) -> bool:
    """Any script can be launched, and one that trains nothing would be followed to its end.

    A recipe with a command of its own does train, however long its imports take.
    """
    job = outcome.attempt.job if outcome.attempt and not outcome.attempt.facts.trainer else None
    recipe = outcome.plan.recipe
    may_train = recipe.trains and "script" in recipe.keys and not outcome.plan.contract
    return bool(may_train and job and job.started and time.time() - job.started > UNKNOWN_TRAINER_SECONDS)


def _follow(fleet: Fleet, outcomes: list[LaunchOutcome], voice: ProgressCallbacks, timeout: float | None) -> None:
    follower = LaunchFollower(fleet, outcomes, voice)
    deadline = time.monotonic() + (timeout or float("inf"))
    while not fleet.retrying(follower.look) and time.monotonic() < deadline:
        if not timeout and all(outcome.decided or _is_no_trainer(outcome) for outcome in outcomes):
            warn(f"rlconsole: no trainer has shown in the log for {UNKNOWN_TRAINER_SECONDS}s. --timeout waits longer.")
            return
        time.sleep(follow.LOOK_SECONDS)


def _for_real(
    fleet: Fleet, args: Namespace, plans: list[LaunchPlan], outcomes: list[LaunchOutcome]
) -> list[tuple[str, str]]:
    """Fills in `plans` and `outcomes` as it goes. Gives the gates that passed."""
    voice = ProgressCallbacks(
        lambda text: warn(f"rlconsole: {text}"), lambda line: warn(f"  {line}"), terminal=sys.stdin.isatty()
    )
    passed: list[tuple[str, str]] = []
    if not any(plan.violations for plan in plans):
        plans[:] = [checks.prepared(fleet, plan) for plan in plans]
    unasked = Refused("launch", "not confirmed, so nothing was submitted", "Answer y in a terminal, or pass --yes.")
    if not any(plan.violations for plan in plans) and (args.yes or sys.stdin.isatty()):
        plans[:], passed = checks.run_gates(fleet, plans, voice)
    _show(plans, warn, in_short=True)
    if broken := [finding.rule for kind, finding in findings(plans) if kind == "violation"]:
        fix = "Mend it." if broken == [checks.LEDGER_ROW] else "Mend it, or pass --waive RULE, which is recorded."
        raise Refused("launch", f"it breaks {', '.join(dict.fromkeys(broken))}, so nothing was submitted", fix)
    if not (args.yes or confirmed(question(plans))):
        raise unasked
    follow.start(fleet, plans, voice, outcomes)
    if not args.no_wait:
        try:
            _follow(fleet, outcomes, voice, args.timeout)
        except KeyboardInterrupt:
            warn("rlconsole: no longer following. The job goes on.")
    return passed


def launch(args: Namespace) -> int:
    outcomes: list[LaunchOutcome] = []
    passed = []
    error = None
    with open_fleet(args) as fleet:
        if not (args.words or args.again):
            if args.dry_run or args.yes or args.keys:
                raise UserError("launch", "it needs a recipe", "Run 'rlconsole launch' to list them.")
            return _list_recipes(fleet, as_json=args.json)
        planner = LaunchPlanner(fleet)
        request = _request(fleet, args)
        if args.keys:
            return _list_keys(planner.recipe(request.recipe), as_json=args.json)
        plans = planner.plans(request)
        if args.dry_run:
            plans = [checks.without_cluster(fleet, plan) for plan in plans]
            if args.json:
                _print_json(plans, [], None)
            else:
                _show(plans, say)
            return BAD if any(plan.violations for plan in plans) else GOOD
        try:
            passed = _for_real(fleet, args, plans, outcomes)
        except UserError as raised:
            error = raised
            warn(f"rlconsole: {str(error).removeprefix('rlconsole: ')}")
    if not args.json:
        _print_report(outcomes, len(plans), passed)
    for outcome in outcomes:
        if outcome.broken:
            warn(f"rlconsole: {outcome.plan.cluster}:{outcome.job}: {outcome.complaint}")
        if not outcome.decided:
            warn(
                f"rlconsole: not proved yet. Follow it with: rlconsole gate {outcome.plan.cluster}:{outcome.job} --wait"
            )
    if args.json:
        _print_json(plans, outcomes, error)
    codes = {GOOD if args.no_wait and outcome.exit_code == UNDECIDED else outcome.exit_code for outcome in outcomes}
    return error.exit_code if error else BAD if BAD in codes else max(codes)
