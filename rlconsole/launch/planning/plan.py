"""Exactly what a launch would do. It is shown, confirmed, and then carried out as it is."""

import difflib
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from rlconsole.config.contracts import Contract
from rlconsole.config.formats.phrases import quoted
from rlconsole.config.recipes import Recipe
from rlconsole.launch.planning import arrays
from rlconsole.launch.planning.trees import Tree
from rlconsole.text import plural

END = "END_OF_SCRIPT"
WANDB_RULE = "real-run-wandb"


@dataclass(frozen=True)
class LaunchRequest:
    """What the user asked for: a recipe, and values for its keys."""

    recipe: str
    given: dict[str, str] = field(default_factory=dict)
    sweep: dict[str, tuple[str, ...]] = field(default_factory=dict)
    waive: tuple[str, ...] = ()
    match: str = ""
    follows: str = ""
    """The key of the run that this one resubmits or continues."""
    policy: str = ""
    """The one that asks for it, if no person does."""


@dataclass(frozen=True)
class Violation:
    """A rule that a launch breaks, or a warning about it."""

    rule: str
    message: str


@dataclass(frozen=True)
class Call:
    """A command, with its folder and the variables that are set for it."""

    folder: str
    env: dict[str, str]
    argv: tuple[str, ...]

    @property
    def text(self) -> str:
        words = [*(f"{name}={quoted(value)}" for name, value in self.env.items()), *map(quoted, self.argv)]
        command = " ".join(words)
        return command if self.folder in ("", ".") else f"cd {quoted(self.folder)} && {command}"


@dataclass(frozen=True)
class LocalGate:
    """A check that runs here before anything is sent."""

    name: str
    call: Call
    prints: str
    trains: bool


@dataclass(frozen=True)
class PlannedLint:
    """One of a recipe's lints, with the launch's values filled in."""

    name: str
    kind: str
    path: str
    words: tuple[str, ...]
    ranks: int
    min_size: int
    pattern: str
    message: str


@dataclass(frozen=True)
class CodeUpload:
    """The checkouts that a launch depends on, and what of them is sent to the cluster."""

    trees: dict[str, tuple[Tree, list[str]]]
    """By their folder there, each with the uncommitted files that go along."""
    hashes: dict[str, str]
    sync_to: str
    shared: bool


@dataclass(frozen=True)
class LaunchPlan:
    """One submission, with everything worked out that can be before it is confirmed."""

    id: str
    recipe: Recipe
    request: LaunchRequest
    given: dict[str, str]
    """With its own values of a sweep, a matched run's, and local paths made absolute."""
    values: dict[str, str]
    cluster: str
    plain: bool
    call: Call
    files: dict[str, str]
    """What is written on the cluster, by path."""
    generated: str
    """The path of the one of them that the recipe made."""
    gates: tuple[LocalGate, ...]
    lints: tuple[PlannedLint, ...]
    code: CodeUpload
    contract: Contract | None
    name: str
    needs_ledger: bool
    artifacts: str
    checkpoints: str
    scalars: tuple[str, ...]
    long_wait: str
    basis: str
    effective: dict[str, str]
    comparison: tuple[tuple[str, str, str, bool | None], ...]
    """With a matched run: the key, this launch's value, the run's, and whether they agree."""
    broken: tuple[Violation, ...]
    warnings: tuple[Violation, ...]
    array: str
    """The tasks, if it submits an array."""
    folders: tuple[str, ...]
    """What is made on the cluster first."""
    results: tuple[PlannedLint, ...]
    """Of what the job leaves behind."""
    wandb: Literal["needed", "preferred", ""]
    ledger: str = ""
    """Where its row will go, once it has been checked."""

    @property
    def runs(self) -> int:
        return arrays.count(self.array)

    @property
    def violations(self) -> list[Violation]:
        return [violation for violation in self.broken if violation.rule not in self.request.waive]

    @property
    def waived(self) -> list[Violation]:
        gates = [Violation(gate.name, "It is not run.") for gate in self.gates]
        return [violation for violation in (*self.broken, *gates) if violation.rule in self.request.waive]

    @property
    def where(self) -> str:
        if self.recipe.runs_on == "cluster":
            return f"on {self.cluster or 'the cluster'}"
        return "here" if self.recipe.runs_on == "here" else f"here, for {self.cluster or 'the cluster'}"

    @property
    def script(self) -> str:
        return self.files.get(self.generated, "")

    def origins(self) -> list[tuple[str, str, str]]:
        """Where its code comes from and goes to, as labelled lines."""
        code = self.code
        lines = [("Code", f"{tree.path}: {tree.state}", "") for tree, _ in code.trees.values()]
        if code.sync_to:
            sent = [f"{name}/{path}" for name, (_, intended) in code.trees.items() for path in intended]
            if not code.shared:
                sent.insert(0, "what is committed")
            what = ", ".join(sent) or "nothing"
            lines.append(("Sent", f"{what}, to {code.sync_to}", ""))
        return lines + [("Sent", f"the script, to {path}", "") for path in self.files if path != self.generated]

    def to_paste(self, like: "LaunchPlan | None" = None) -> list[str]:
        """Shell lines, with what is not to be run as comments. `like` has shown its script, so that is not repeated."""
        lines = [f"# {label}: {text}" for label, text, _ in self.origins()]
        if gates := [gate for gate in self.gates if gate.name not in self.request.waive]:
            lines += ["# First, here:", *(f"({gate.call.text})" for gate in gates)]
        lines.append(f"# {self.where[0].upper()}{self.where[1:]}:")
        lines += [f"mkdir -p {quoted(folder)}" for folder in self.folders]
        if self.script and like and like.script:
            lines += [f"# {line}" for line in script_changes(self.generated, like.script, self.script)]
        elif self.script:
            lines.append(f"mkdir -p {quoted(posixpath.dirname(self.generated))}")
            lines += [f"cat > {quoted(self.generated)} <<'{END}'", *self.script.splitlines(), END]
        return [*lines, self.call.text]


def script_changes(path: str, first: str, script: str) -> list[str]:
    """How the script of a later run of a sweep differs from that of the first."""
    hunks = list(difflib.unified_diff(first.splitlines(), script.splitlines(), n=0))[2:]  # past the files' names
    changes = [f"  {line[0]} {line[1:]}" for line in hunks if not line.startswith("@@")]
    return [f"{path} is the first run's script{', except:' if changes else '.'}", *changes]


def question(plans: Sequence[LaunchPlan]) -> str:
    return f"Launch {plural(sum(plan.runs for plan in plans), 'run')} {plans[0].where}?"


def findings(plans: Sequence[LaunchPlan]) -> list[tuple[str, Violation]]:
    """Each `violation`, `waived` and `warning` once, however many runs of a sweep have it."""
    found = [("violation", violation) for plan in plans for violation in plan.violations]
    found += [("waived", violation) for plan in plans for violation in plan.waived]
    for plan in (plan for plan in plans if plan.runs > 1):
        said = f"It is an array of {plan.runs} runs, tasks {plan.array}. Only the start of one is followed."
        found.append(("warning", Violation(arrays.KEY, said)))
    return list(dict.fromkeys([*found, *(("warning", violation) for plan in plans for violation in plan.warnings)]))
