"""`rollouts`."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json_list, print_table, say, warn
from rlconsole.errors import GOOD, Refused, UserError
from rlconsole.results.rollouts import Query, Rollout, RolloutPage, find
from rlconsole.text import number, plain

PROMPT_WIDTH = 40
RESPONSE_WIDTH = 70


def _query(args: Namespace) -> Query:
    chosen = args.show if args.pair is None else args.pair
    if chosen == 0:
        raise UserError("rollouts", "they are numbered from 1", "Give a number from the list's first column.")
    if chosen:
        return Query(args.step, detail="conversation", number=chosen, pair=args.pair is not None)
    detail: Any = "texts" if args.json else "preview"
    return Query(args.step, args.grep, args.sort or "", args.reverse, count=args.n, detail=detail)


def _check(args: Namespace, query: Query, page: RolloutPage) -> None:
    if page.steps and query.step not in (None, page.step):
        fix = f"The nearest that has is {page.step}, of {len(page.steps)} from {page.steps[0]} to {page.steps[-1]}."
        raise Refused(args.target, f"step {query.step} has no rollouts", fix)
    if query.number > page.total:
        raise UserError(args.target, f"there is no rollout {query.number}", f"That step has {page.total}.")
    if query.pair and not page.rollouts:
        raise Refused(args.target, "that prompt has fewer than two answers with a reward", "Read it with --show.")


def _described(page: RolloutPage, rollout: Rollout) -> dict[str, Any]:
    fields = asdict(rollout)
    fields["problem"] = rollout.problem or None
    fields["clipped"] = fields.pop("is_clipped")
    if turns := [*fields.pop("asked"), *fields.pop("answered")]:
        del fields["prompt"], fields["response"]
        fields["turns"] = turns
    return {"step": page.step, **fields}


def _start(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _print_conversation(rollout: Rollout) -> None:
    say(f"Rollout {rollout.number}, reward {number(rollout.reward)}, {rollout.length:,} characters")
    for label, text in rollout.sections():
        say(f"{label}:")
        for line in text.splitlines():
            print(f"    {plain(line)}")
    print()


def _print_list(page: RolloutPage, shown: list[Rollout]) -> None:
    rows = [
        (
            rollout.number,
            number(rollout.reward),
            rollout.length,
            _start(rollout.prompt, PROMPT_WIDTH),
            _start(f"[{rollout.problem}] {rollout.response}" if rollout.problem else rollout.response, RESPONSE_WIDTH),
        )
        for rollout in shown
    ]
    say(page.summary)
    print_table(("NUMBER", "REWARD", "LENGTH", "PROMPT", "RESPONSE"), rows)
    if len(shown) < page.matching:
        warn(f"{page.matching - len(shown)} more are not shown: raise -n.")


def rollouts(args: Namespace) -> int:
    query = _query(args)
    with open_fleet(args) as fleet:
        reader = fleet.retrying(lambda: find(fleet, args.target))
        page = reader.page(query)
        _check(args, query, page)
        shown = reader.rest_of(page, query)
        if args.json:
            about = {"steps": page.steps, "step": page.step, "total": page.total, "matching": page.matching}
            listed = (_described(page, rollout) for rollout in shown)
            print_json_list("rollouts", listed, **about, mean_reward=page.mean, notes=page.notes)
            return GOOD
        if query.number:
            for rollout in shown:
                _print_conversation(rollout)
        else:
            _print_list(page, list(shown))
    for note in page.notes:
        warn(note)
    return GOOD
