"""What benchmarks have measured, what may be claimed from it, and who clearly wins."""

import json
import math
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rlconsole.config.formats import patterns
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.parts.results import BenchmarkSettings
from rlconsole.config.paths import append_private
from rlconsole.errors import Refused, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger.files import Ledger
from rlconsole.ledger.markdown import bare
from rlconsole.ledger.rows import rows, sheets
from rlconsole.results.tables import Cell, ResultsTable
from rlconsole.text import duration, inert, number

VERSION = 1
MAIN_TERMINATIONS = 3


@dataclass(frozen=True)
class Score:
    """What one benchmark of one checkpoint gave."""

    run: str
    step: int
    source: str
    """The checkpoint where the run is."""
    checkpoint: str
    """Its copy here."""
    command: tuple[str, ...]
    """As configured. Only scores of one command and task are compared."""
    task: str = ""
    sha256: str = ""
    output: str = ""
    at: float = 0
    trained_seconds: float | None = None
    numbers: dict[str, float] = field(default_factory=dict)
    error: str = ""
    version: int = VERSION


def _path(fleet: Fleet) -> Path:
    return fleet.config.state / "benchmarks.jsonl"


def keep(fleet: Fleet, score: Score) -> None:
    try:
        append_private(_path(fleet), f"\n{json.dumps(asdict(score))}\n")  # a torn line must not take this one with it
    except OSError as error:
        raise from_os(error, _path(fleet)) from None


def kept(fleet: Fleet) -> list[Score]:
    """The last good score of each checkpoint under each command, oldest first."""
    found: dict[object, Score] = {}
    try:
        with _path(fleet).open("rb") as file:
            for line in file:
                try:
                    score = build(Score, json.loads(line))
                except (ValueError, Invalid):
                    continue
                if score.version == VERSION and not score.error:
                    found[score.source, score.sha256, score.command, score.task] = score
    except FileNotFoundError:
        pass
    except OSError as error:
        raise from_os(error, _path(fleet)) from None
    return sorted(found.values(), key=lambda score: score.at)


def key_for(pattern: str, keys: Collection[str]) -> str | None:
    """The least nested key that matches, and a rate before a count. None where that leaves a choice."""
    ranked = sorted(((key.count("/"), "rate" not in key.lower()), key) for key in keys if patterns.search(pattern, key))
    return ranked[0][1] if ranked and (len(ranked) == 1 or ranked[0][0] < ranked[1][0]) else None


def figures(numbers: dict[str, float], settings: BenchmarkSettings) -> dict[str, float | None]:
    keys = {name: key_for(pattern, numbers) for name, pattern in settings.all_figures.items()}
    return {name: numbers[key] if key else None for name, key in keys.items()}


def _terminations(numbers: dict[str, float], settings: BenchmarkSettings) -> str:
    named = settings.all_figures.values()
    others = {
        key: value
        for key, value in numbers.items()
        if value > 0 and patterns.search(settings.terminations, key)
        if not any(patterns.search(score, key) for score in named)
    }
    main = sorted(others, key=lambda key: -others[key])[:MAIN_TERMINATIONS]
    return ", ".join(f"{key.rpartition('/')[2]} {others[key]:.3g}" for key in main)


def too_short(fleet: Fleet, seconds: float | None) -> str:
    if seconds is None:
        return "length unknown"
    is_short = seconds <= fleet.config.settings.results.long_run_hours * 3600
    return f"short ({duration(seconds)})" if is_short else ""


def table(fleet: Fleet, scores: Sequence[Score]) -> ResultsTable:
    settings = fleet.config.settings.results.benchmark

    def row(score: Score) -> dict[str, Cell]:
        short = too_short(fleet, score.trained_seconds)
        return {
            **figures(score.numbers, settings),
            "run": score.run,
            "step": score.step,
            "terminations": _terminations(score.numbers, settings),
            "evidence": f"failed: {score.error}"
            if score.error
            else f"preliminary: {short}"
            if short
            else "benchmarked",
        }

    columns = dict.fromkeys(["run", "step", *settings.all_figures, "terminations", "evidence"])
    return ResultsTable(list(columns), [row(score) for score in scores]).sorted(
        settings.rank_by, reverse=settings.lower_wins
    )


@dataclass(frozen=True)
class Winner:
    """The score that leads, and why."""

    score: Score
    why: str

    def values(self, root: Path) -> dict[str, str]:
        """Its cells in latest.md."""

        def short(path: str) -> str:
            return path.removeprefix(f"{root}/")

        score = self.score
        return {
            "checkpoint": short(score.checkpoint),
            "name": score.run,
            "benchmark": f"{self.why}, {short(score.output)}",
        }

    def command(self, root: Path, condition: str) -> str:
        cells = self.values(root)
        options = [f"--benchmark={cells['benchmark']}", f"--run={cells['name']}"]
        return shlex.join(["rlconsole", "ledger", "promote", *options, "--", condition, cells["checkpoint"]])


def holder(fleet: Fleet, ledger: Ledger, condition: str, like: Score) -> Score | None:
    """The score of the checkpoint that latest.md has for the condition, which a newcomer must beat."""
    found = sheets(ledger.latest, ledger.place.settings.columns, "condition")
    wanted = bare(inert(condition)).lower()
    row = next((row for row in rows(ledger.latest, found) if row.says("condition").lower() == wanted), None)
    if row is None or not (held := row.says("checkpoint")):
        return None
    words = re.split(r"[\s/`()]+", f"{held} {row.says('name')}")
    for score in reversed(kept(fleet)):
        alike = (score.command, score.task) == (like.command, like.task)
        if alike and score.run in words and Path(score.checkpoint.removesuffix("/policy")).name in words:
            return score
    raise Refused(condition, f"{held} holds it, and has no score from this command", "Benchmark that one too.")


def winner(fleet: Fleet, scores: Sequence[Score], held: Score | None = None) -> Winner:
    """Raises, with the reason, unless one checkpoint of a long run is clearly ahead."""
    settings = fleet.config.settings.results.benchmark
    name = settings.rank_by
    sign = -1 if settings.lower_wins else 1

    def refuse(cause: str) -> Refused:
        return Refused("no clear winner", cause)

    rivals = [*scores, *([held] if held and all(held.sha256 != score.sha256 for score in scores) else [])]
    ranked = []
    for score in rivals:
        value = figures(score.numbers, settings)[name]
        if score.error or value is None or not math.isfinite(value):
            raise refuse(f"{score.run} at step {score.step} has no {name}")
        ranked.append((value, score))
    if len(ranked) < 2:
        raise refuse("one checkpoint has nothing to beat")
    if len({score.task for score in rivals}) > 1:
        raise refuse("they were measured on different tasks")
    (best, first), (next_best, _) = sorted(ranked, key=lambda pair: -sign * pair[0])[:2]
    if round(sign * (best - next_best), 12) < settings.margin:
        raise refuse(f"the best two are within {settings.margin:g} in {name}")
    if short := too_short(fleet, first.trained_seconds):
        raise refuse(f"the best is preliminary: {short}")
    if held and held.sha256 == first.sha256:
        raise Refused("latest.md", "it has the best checkpoint already")
    return Winner(first, f"{name} {number(best)} against {number(next_best)}")
