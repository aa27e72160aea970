"""`metrics` and `best`."""

import csv
import heapq
import math
import os
import shutil
import sys
from argparse import Namespace
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from rlconsole.charts import figure
from rlconsole.charts.figure import Span
from rlconsole.checkpoints import best_checkpoint
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_json_numbers, print_table, say, warn
from rlconsole.errors import BAD, GOOD, UNDECIDED, UserError, suggest
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import Target, resolve
from rlconsole.storage import curves
from rlconsole.storage.curves import AGE, REWARD, Columns
from rlconsole.storage.point_codec import MAX_KEYS
from rlconsole.text import number, plural, spreadsheet_text, visible
from rlconsole.verdicts.learning.age import age_settings
from rlconsole.verdicts.learning.best import Candidate
from rlconsole.verdicts.learning.ema import ema

_BATCH = 5000
_COLOURS = {"muted": 2, "bold": 1, "error": 31, "success": 32, "warning": 33, "primary": 34, "accent": 35}


@dataclass(frozen=True)
class _Points:
    """The rows that `--json` and `--csv` print. They are made a batch at a time, since there may be millions."""

    steps: Sequence[int]
    columns: dict[str, Columns]

    def batches(self) -> Iterator[Iterable[tuple[float | None, ...]]]:
        for start in range(0, len(self.steps), _BATCH):
            steps = self.steps[start : start + _BATCH]
            yield zip(steps, *(_finite(column.at(steps)) for column in self.columns.values()), strict=True)


def _finite(values: Sequence[float | None]) -> Sequence[float | None]:
    if math.isfinite(sum(filter(None, values))):
        return values
    return [value if math.isfinite(value or 0) else None for value in values]


def _points(fleet: Fleet, target: Target, args: Namespace) -> _Points:
    rewards = curves.columns(target.store, target.sources)
    average_age, max_age = figure.ages(target, fleet.catalog)
    averages = Columns(rewards.steps, array("d", ema(rewards.values)))
    columns = {"reward": rewards, "ema": averages, "avg_age": average_age, "max_age": max_age}
    steps = rewards.steps
    if args.key == AGE:
        steps = array("q", (step for step, _ in groupby(heapq.merge(steps, average_age.steps))))
    elif args.key != REWARD:
        if curves.is_apart(target.sources, args.key):  # the same number is not the same step
            columns = dict.fromkeys(columns, Columns())
        columns = {"value": curves.columns(target.store, target.sources, args.key), **columns}
        steps = columns["value"].steps
    last = math.inf if args.until is None else args.until
    return _Points(steps[bisect_left(steps, args.since or 0) : bisect_right(steps, last)], columns)


def _print_csv(points: _Points, key: str) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(spreadsheet_text(key) if name == "value" else name for name in ("step", *points.columns))
    for batch in points.batches():
        writer.writerows(batch)


def _print_spans(spans: Iterable[Span], gap: str = "") -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(
        gap.join(
            f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if colour and role in _COLOURS else text for text, role in spans
        )
    )


def _how_to_attach(target: Target) -> str:
    run = target.run
    return (
        f"'rlconsole attach {run.cluster}:{run.lead.id} FOLDER' attaches one." if run and run.attempt.candidates else ""
    )


def _print_chart(fleet: Fleet, target: Target, args: Namespace) -> None:
    from rlconsole.charts.plot import draw  # noqa: PLC0415 (plotext takes 0.4 s of CPU, and only a chart needs it)

    choice = None
    with suppress(UserError):  # the curve is worth drawing without its checkpoints
        choice = best_checkpoint.of_target(fleet, target)
    chart = figure.compose([target], args.key, fleet.catalog, by_time=args.time, choice=choice)
    step = "no step yet" if target.last_step is None else f"step {target.last_step}"
    _print_spans([(visible(f"{target.name} · {target.framework or 'unknown trainer'} · {step}"), "bold")])
    if chart.extent:
        _print_spans(chart.legend, "  ")
        left, right = chart.extent
        span = (left if args.since is None else args.since, right if args.until is None else args.until)
        width, height = shutil.get_terminal_size((100, 24))
        for row in draw(chart, width, max(8, min(height - 6, 24)), span=span, log=args.log):
            _print_spans(row)
    for text, role in chart.remarks:
        _print_spans([(visible(text), role)])
    if not chart.extent and (hint := _how_to_attach(target)):
        _print_spans([(visible(hint), "muted")])


def _show(fleet: Fleet, args: Namespace) -> int:
    target = resolve(fleet, args.target, in_depth=True)
    keys = curves.keys(target.sources)
    skipped = sum(source.facts.skipped for source in target.sources)
    if args.key not in (*keys, AGE):
        raise UserError(args.key, "this run has no such metric", f"{suggest(args.key, keys)} --keys lists them.")
    if target.error:
        warn(f"rlconsole: {target.error} This is what the cache remembers.")
    if any(len(source.keys) >= MAX_KEYS for source in target.sources):
        warn(f"rlconsole: {target.name}: only the first {MAX_KEYS:,} metrics of a file are kept.")
    if args.keys and not args.json:
        for key in keys:
            say(key)
    elif args.json or args.csv:
        points = _points(fleet, target, args)
        note = None if points.steps else figure.why_empty(target, args.key, fleet.catalog)
        note = note and f"{note} {_how_to_attach(target)}".rstrip()
        for remark in filter(None, (note, skipped and f"{plural(skipped, 'damaged record')} skipped.")):
            warn(f"rlconsole: {target.name}: {remark}")
        settings = age_settings(fleet.catalog.get(target.framework or ""), target.notes)
        about: dict[str, Any] = {
            "key": args.key,
            "keys": keys,
            "reward_key": target.reward_key,
            "source": curves.origin(target.sources, args.key) or None,
        }
        about |= {"skipped": skipped, "note": note, "sampler": settings.sampler, "age_limit": settings.limit}
        about["candidates"] = target.run.attempt.candidates if target.run else ()
        if args.json:
            about = {"framework": target.framework, "last_step": target.last_step, **about}
            print_json_numbers("points", ("step", *points.columns), points.batches(), **about)
        else:
            _print_csv(points, args.key)
    else:
        _print_chart(fleet, target, args)
    return UNDECIDED if target.error else GOOD


def metrics(args: Namespace) -> int:
    if None not in (args.since, args.until) and args.since > args.until:
        raise UserError("--from", "is after --to", "Swap them.")
    if args.time and (args.since, args.until) != (None, None):
        raise UserError("--time", "--from and --to count steps", "Leave out one or the other.")
    with open_fleet(args) as fleet:
        return fleet.retrying(lambda: _show(fleet, args))


def _choose(fleet: Fleet, args: Namespace) -> best_checkpoint.Choice:
    if os.path.lexists(os.path.expanduser(args.folder)):
        return best_checkpoint.in_folder(fleet, args.folder, args.overlap, args.logs, args.by)
    target = resolve(fleet, [args.folder], in_depth=True)
    if target.error:
        raise target.error
    return best_checkpoint.of_target(fleet, target, args.overlap, search=True, by=args.by)


def _remarks(candidate: Candidate, picked: Candidate | None) -> str:
    standing = "★ best" if candidate is picked else candidate.passed_over
    return "  ".join(filter(None, (standing, candidate.warning and f"▲ {candidate.warning}")))


def _print_candidates(choice: best_checkpoint.Choice) -> None:
    heads = ["STEP", "REWARD", "EMA"]
    rows = [[str(found.step), number(found.reward), number(found.ema)] for found in choice.candidates]
    if choice.eval_keys:
        heads.append(choice.eval_keys[0])
        rows = [[*row, found.evaluation] for row, found in zip(rows, choice.candidates, strict=True)]
    if choice.measure and choice.by not in heads:
        heads.append(choice.by)
        rows = [[*row, number(found.score)] for row, found in zip(rows, choice.candidates, strict=True)]
    rows = [[*row, _remarks(found, choice.best)] for row, found in zip(rows, choice.candidates, strict=True)]
    print_table([*map(visible, heads), ""], rows)
    rule = f" by the {choice.measure.extreme} {choice.by}" if choice.measure else ""
    say(f"Best{rule}: step {choice.best.step}, {choice.best.path}" if choice.best else "")


def best(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        choice = fleet.retrying(lambda: _choose(fleet, args))
    picked = choice.best
    other = choice.other
    differs = picked and other and other.step != picked.step
    if args.json:
        fields = {name: getattr(picked, name, None) for name in ("step", "ema", "reward", "path", "warning")}
        fields |= {name: getattr(picked, name, None) for name in ("eval", "score")}
        extra = {
            "by": choice.by,
            "eval_keys": choice.eval_keys,
            "disagreement": choice.disagreement,
            "overlap": args.overlap,
            "other_step": other and other.step,
            "error": None if picked else choice.why_none,
        }
        print_json(**fields, **extra, candidates=[asdict(candidate) for candidate in choice.candidates])
    elif choice.candidates:
        _print_candidates(choice)
    if choice.disagreement:
        (warn if args.json else say)(f"{choice.disagreement} '--by eval' ranks by evaluation.")
    if picked and picked.warning:
        warn(f"rlconsole: warning: at step {picked.step}, {picked.warning}. Its weights may be unusable.")
    if differs and picked and other:
        rule = "last" if args.overlap == "first" else "first"
        text = f"Jobs overlap: {args.overlap} seen picks step {picked.step}, and --overlap {rule} picks {other.step}."
        (warn if args.json else say)(f"{text} The weights on disk are the last job's.")
    if picked is None:
        warn(f"rlconsole: {args.folder}: no eligible checkpoint: {choice.why_none}.")
    return GOOD if picked else BAD
