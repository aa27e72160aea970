"""What a prune keeps and what it removes, as a pure function of a run's guarded checkpoints."""

import math
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rlconsole.disk import soundness
from rlconsole.disk.guards import Guarded
from rlconsole.disk.holdings import HeldCheckpoint
from rlconsole.errors import Refused, UserError
from rlconsole.text import byte_size, listed, number, plural
from rlconsole.verdicts.gate import deciding_attempt, judge
from rlconsole.verdicts.learning.best import FIRST_SAVE, Candidate, winner
from rlconsole.verdicts.learning.ranking import Measure, top_scorer

Mode = Literal["checkpoints", "optimizer", "discard"]
BEST = "best"
LATEST = "latest"
BREAKDOWNS = ("not_finite", "collapse", "entropy_collapse", "kl_blowup", "no_signal")
"""The health rules by which a run has failed although it ran to its end."""


@dataclass(frozen=True)
class PruneRequest:
    """What the user asked to keep, and how much of the rest goes."""

    keep: tuple[str, ...] = (BEST, LATEST)
    """`best`, `latest` and steps."""
    mode: Mode = "checkpoints"
    """`optimizer` takes only the optimizer's state from the rest, and `discard` keeps nothing by choice."""
    by: str = ""
    """The metric that says which is best, if the EMA rule does not."""


@dataclass(frozen=True)
class Kept:
    """A checkpoint that stays."""

    checkpoint: HeldCheckpoint
    why: str
    is_relied_on: bool
    """It is what the run comes down to, so it is read before anything goes."""

    @property
    def step(self) -> int:
        return self.checkpoint.step

    @property
    def path(self) -> str:
        return self.checkpoint.path

    @property
    def bytes(self) -> int:
        return self.checkpoint.contents.bytes


@dataclass(frozen=True)
class Removal:
    """A checkpoint that goes, or a part of one, or what an earlier prune left."""

    path: str
    bytes: int
    checkpoint: HeldCheckpoint | None = None

    @property
    def step(self) -> int | None:
        return self.checkpoint.step if self.checkpoint else None

    @property
    def why(self) -> str:
        return "" if self.checkpoint else "left by a prune that was broken off"


@dataclass(frozen=True)
class PrunePlan:
    """All that one prune would do. It is shown and confirmed, and then carried out as it is."""

    guarded: Guarded
    request: PruneRequest
    keep: Sequence[Kept]
    remove: Sequence[Removal]
    readings: Mapping[str, soundness.Reading] = field(default_factory=dict)
    """Of the checkpoints that have been read, by path."""

    @property
    def name(self) -> str:
        """What must be typed."""
        return self.guarded.held.reference.name

    @property
    def bytes(self) -> int:
        return sum(removal.bytes for removal in self.remove)

    @property
    def unread(self) -> list[HeldCheckpoint]:
        relied_on = (kept.checkpoint for kept in self.keep if kept.is_relied_on)
        return [checkpoint for checkpoint in relied_on if self.remove and checkpoint.path not in self.readings]

    @property
    def what_goes(self) -> str:
        count = plural(len({removal.checkpoint.path for removal in self.remove if removal.checkpoint}), "checkpoint")
        what = f"the optimizer's state of {count}" if self.request.mode == "optimizer" else count
        left = " and what an earlier prune left" if self.guarded.held.leftovers else ""
        return f"{what}{left}, {byte_size(self.bytes)}"

    @property
    def warnings(self) -> list[str]:
        lines = list(self.guarded.warnings)
        if obstacle := self.guarded.obstacle:
            lines.append(f"Nothing can be removed until this is mended. {obstacle}")
        going = set() if self.request.mode == "discard" else {removal.step for removal in self.remove}
        choice = self.guarded.choice
        rival = choice.best_evaluated
        if rival and choice.disagreement and rival.step in going:
            lines.append(f"{choice.disagreement} Step {rival.step} is not kept unless you choose it.")
        for step in sorted(step for step in self.guarded.held.resume_steps if step in going):
            lines.append(
                f"The trainer would resume from step {step}, and cannot afterwards unless you keep the latest."
            )
        unchecked = [name for reading in self.readings.values() for name in reading.unchecked]
        if unchecked:
            files = f"{plural(len(unchecked), 'kept file')}, such as {posixpath.basename(min(unchecked))},"
            lines.append(f"The numbers in {files} could not be checked: only those of safetensors files can.")
        return lines


class _Choosing:
    """Collects the reasons to keep each checkpoint."""

    def __init__(self, guarded: Guarded, readings: Mapping[str, soundness.Reading]) -> None:
        self._guarded = guarded
        self._held = guarded.held
        self.flaws = {path: reading.flaw for path, reading in readings.items() if reading.flaw} | dict(guarded.flaws)
        self.reasons: dict[str, list[str]] = {}
        self.relied_on: set[str] = set()
        self._doubts = {found.step: found.warning for found in guarded.choice.candidates if found.warning}

    def keep(self, checkpoint: HeldCheckpoint, why: str, *, rely: bool = True) -> None:
        flaw = self.flaws.get(checkpoint.path)
        self.reasons.setdefault(checkpoint.path, []).append(f"{why}, but {flaw}" if flaw and rely else why)
        if rely and not flaw:
            self.relied_on.add(checkpoint.path)

    def keep_step(self, step: int, why: str) -> None:
        for checkpoint in self._held.checkpoints:
            if checkpoint.step == step:
                self.keep(checkpoint, why)

    def chosen(self, step: int) -> None:
        at_step = [checkpoint for checkpoint in self._held.checkpoints if checkpoint.step == step]
        if not at_step:
            steps = [checkpoint.step for checkpoint in self._held.checkpoints]
            fix = f"The nearest is {min(steps, key=lambda saved: abs(saved - step))}." if steps else ""
            raise UserError(self._held.reference.name, f"it has no checkpoint at step {step}", fix)
        if all(checkpoint.path in self.flaws for checkpoint in at_step):
            cause = f"step {step} is not fit to keep: {self.flaws[at_step[0].path]}"
            raise Refused(at_step[0].path, cause, "Keep another step.")
        self.keep_step(step, "chosen")

    def latest(self, why: str) -> None:
        """The newest of each series whatever its state, and the newest that nothing speaks against."""
        for series in filter(None, self._held.by_series):
            self.keep(series[-1], why)
            whole = [checkpoint for checkpoint in series if checkpoint.path not in self.flaws]
            if whole and whole[-1] is not series[-1]:
                self.keep(whole[-1], f"{why} that is sound" if why == LATEST else why)
            trusted = [checkpoint for checkpoint in whole if checkpoint.step not in self._doubts]
            if trusted and trusted[-1] is not whole[-1]:
                self.keep(trusted[-1], f"the last before {self._doubts[whole[-1].step]}")
        for checkpoint in self._held.checkpoints:
            if checkpoint.step in self._guarded.held.resume_steps and checkpoint.path not in self.reasons:
                self.keep(checkpoint, "the trainer would resume from it")

    def _best_by(self, measure: Measure, present: Sequence[Candidate], sound: Sequence[Candidate]) -> None:
        if (best := top_scorer(sound, measure)) is None:
            cause = f"no checkpoint is best, since none that is sound has {measure.key} at its step"
            raise Refused(self._held.reference.name, cause, "Name another metric, or the steps to keep.")
        for found in {found.step: found for found in (top_scorer(present, measure), best) if found}.values():
            self.keep_step(found.step, f"best, with {measure.key} at {number(found.score)}")

    def best(self) -> None:
        choice = self._guarded.choice
        ranked = {checkpoint.step: checkpoint for checkpoint in self._held.checkpoints if not checkpoint.series}
        present = [found for found in choice.candidates if found.step in ranked]
        sound = [found for found in present if ranked[found.step].path not in self.flaws]
        if choice.measure:
            self._best_by(choice.measure, present, sound)
            return
        best = winner(sound) or _highest(sound)
        if not ranked:
            return
        if best is None:
            cause = "no reward is known" if not choice.has_rewards else "none that is sound has a reward at its step"
            fix = "Say which to keep, as in '--keep latest,STEP'."
            raise Refused(self._held.reference.name, f"no checkpoint is best, since {cause}", fix)
        first = winner(present)
        for found in {found.step: found for found in (first, best) if found}.values():
            self.keep_step(found.step, f"best, with an EMA of {number(found.ema)}")
        oldest = sound[0]  # a prune from another machine may have removed the true first save
        may_be_later = oldest.passed_over == FIRST_SAVE and not choice.saves.interval
        if may_be_later and _highest([best, oldest]) is not best:
            self.keep_step(oldest.step, f"the first save, whose EMA of {number(oldest.ema)} is higher still")
        if choice.other and first and choice.other.step != first.step:
            self.keep_step(choice.other.step, "best by the later of the jobs that did its step")


def _highest(found: Sequence[Candidate]) -> Candidate | None:
    """For a run whose every save the EMA rule passes over, as it does a first one."""
    scored = [candidate for candidate in found if candidate.ema is not None and math.isfinite(candidate.ema)]
    return max(scored, key=lambda candidate: candidate.ema or 0, default=None)


def _check_discardable(guarded: Guarded) -> None:
    reference = guarded.held.reference
    run = reference.target.run
    if guarded.user:
        raise Refused(reference.name, f"it is in use by {guarded.user}", "Wait for that, or cancel it.")
    attempts = reference.target.attempts
    last = deciding_attempt(attempts)
    gate = run.gate if run else judge(attempts, reference.target.catalog, reference.target.now)
    has_broken_down = run and any(concern.rule in BREAKDOWNS for concern in run.health.concerns)
    if not (gate.failure or last.is_short or has_broken_down):
        cause = "it did not fail" if last.finished else "nothing shows that it failed"
        fix = "Prune it to one checkpoint with '--keep latest', or publish it with a cleanup."
        raise Refused(reference.name, f"{cause}, so it is not discarded", fix)


def _optimizer_parts(guarded: Guarded, checkpoint: HeldCheckpoint) -> Iterator[Removal]:
    """Nothing unless the model's own weights stay behind. A folder of the optimizer's goes as one."""
    held = guarded.held
    state = soundness.optimizer_of(held, checkpoint.contents.sizes)
    rest = (name for name in soundness.weights_of(held, checkpoint) if name not in state)
    if not any(re.search(held.layout.model_files, name) for name in rest):
        return
    parts: dict[str, int] = {}
    for name in sorted(state):
        found = re.search(held.layout.optimizer_files, name)
        part = name[: found.end()].rstrip("/") if found else name
        parts[part] = parts.get(part, 0) + checkpoint.contents.sizes[name]
    yield from (Removal(f"{checkpoint.path}/{part}", size, checkpoint) for part, size in parts.items())


def _choose(guarded: Guarded, request: PruneRequest, readings: Mapping[str, soundness.Reading]) -> _Choosing:
    choosing = _Choosing(guarded, readings)
    if request.mode == "discard":
        _check_discardable(guarded)
        return choosing
    if BEST in request.keep:
        choosing.best()
    if LATEST in request.keep:
        choosing.latest(LATEST)
    elif guarded.user:
        choosing.latest(f"{guarded.user} may resume from it")
    for word in dict.fromkeys(request.keep):
        if word.isdecimal():
            choosing.chosen(int(word))
    if guarded.held.checkpoints and not choosing.relied_on:
        flaws = [f"{posixpath.basename(path)}: {flaw}" for path, flaw in choosing.flaws.items()]
        cause = f"none of what would be kept is sound ({listed(flaws, 2, '; ')})" if flaws else "nothing would be kept"
        raise Refused(guarded.held.reference.name, cause, "Keep another step, or discard the run.")
    return choosing


def make(guarded: Guarded, request: PruneRequest, readings: Mapping[str, soundness.Reading] | None = None) -> PrunePlan:
    held = guarded.held
    held.check_known()
    choosing = _choose(guarded, request, readings or {})
    keep = []
    remove = [Removal(path, size) for path, size in held.leftovers.items()]
    for checkpoint in held.checkpoints:
        reasons = [*choosing.reasons.get(checkpoint.path, ()), *filter(None, [guarded.needed.get(checkpoint.path)])]
        if reasons:
            keep.append(Kept(checkpoint, "; ".join(reasons), checkpoint.path in choosing.relied_on))
        elif request.mode != "optimizer":
            remove.append(Removal(checkpoint.path, checkpoint.contents.bytes, checkpoint))
        elif parts := list(_optimizer_parts(guarded, checkpoint)):
            remove += parts
        else:
            keep.append(Kept(checkpoint, "it has no optimizer's state apart from its weights", False))
    return PrunePlan(guarded, request, keep, remove, readings or {})
