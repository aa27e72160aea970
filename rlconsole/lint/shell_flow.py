"""Follows a script in the order in which it runs, and notes the circumstances of each command."""

import re
from dataclasses import dataclass, field, replace

from rlconsole.lint.shell_tree import Block, Node, Pipeline, parse
from rlconsole.lint.shell_words import Effort, Token, split

ASSIGNMENT = re.compile(r"(\w+)\+?=")
DECLARATIONS = ("local", "export", "declare", "readonly", "typeset")
_PREFIXES = ("!", "command", "exec", "time", "nohup", "env", "eval")
_OPTIONS = {"errexit", "pipefail", "nullglob"}
# Functions that call each other twice would otherwise take exponential time.
_MOST_STEPS = 20_000


@dataclass(frozen=True)
class ShellCondition:
    """Commands that must have succeeded, or failed, for another to run."""

    steps: tuple["ShellStep", ...]
    holds: bool


@dataclass(frozen=True)
class Scope:
    """The circumstances in which a command runs."""

    conditions: tuple[ShellCondition, ...] = ()
    upstream: tuple["ShellStep", ...] = ()
    signals: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    is_tested: bool = False
    is_piped: bool = False

    def given(self, *conditions: ShellCondition) -> "Scope":
        return replace(self, conditions=self.conditions + conditions)


@dataclass(eq=False)
class ShellStep:
    """One command, as it would be run."""

    words: list[Token]
    scope: Scope
    options: frozenset[str]
    inner: list["ShellStep"]
    name: str = ""
    args: list[str] = field(default_factory=list)

    @property
    def line(self) -> int:
        return self.words[0].line

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


def follow(text: str, effort: Effort) -> list[ShellStep]:
    flow = _Flow(effort)
    shebang = text.partition("\n")[0].split() if text.startswith("#!") else []
    flow.set_options(shebang[1:])
    flow.block(parse(split(text, effort)), Scope())
    for action, signals in list(flow.traps):
        flow.exits = []
        flow.returns = []
        flow.block(action, Scope(signals=signals))
    for name in [name for name in flow.functions if name not in flow.called]:
        flow.exits = []
        flow.returns = []
        flow.call(name, Scope())
    return flow.steps


def _command(words: list[Token]) -> tuple[str, list[str]]:
    texts = [word.text for word in words]
    for at, text in enumerate(texts):
        if text not in _PREFIXES and not ASSIGNMENT.match(text):
            return text.rpartition("/")[2], texts[at + 1 :]
    return "", []


class _Flow:
    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.steps: list[ShellStep] = []
        self.options: frozenset[str] = frozenset()
        self.functions: dict[str, Block] = {}
        self.called: set[str] = set()
        self.traps: list[tuple[Block, tuple[str, ...]]] = []
        self.exits: list[ShellCondition] = []
        self.returns: list[ShellCondition] = []

    def block(self, block: Block, scope: Scope) -> list[ShellStep]:
        start = len(self.steps)
        here = scope
        for pipeline in block:
            is_negated = [word.text for word in pipeline.nodes[0].words[:1]] == ["!"]
            is_tested = scope.is_tested or is_negated or bool(pipeline.ending)
            steps = self.pipeline(pipeline, replace(here, is_tested=is_tested))
            is_chained = pipeline.ending in ("&&", "||")
            here = here.given(ShellCondition(steps, pipeline.ending == "&&")) if is_chained else scope
        return self.steps[start:]

    def pipeline(self, pipeline: Pipeline, scope: Scope) -> tuple[ShellStep, ...]:
        start = len(self.steps)
        for node in pipeline.nodes:
            upstream = scope.upstream + tuple(self.steps[start:])
            self.node(
                node, replace(scope, upstream=upstream, is_piped=scope.is_piped or node is not pipeline.nodes[-1])
            )
        return tuple(self.steps[start:])

    def node(self, node: Node, scope: Scope) -> None:
        carried = (scope.conditions, scope.upstream, self.exits, self.returns)
        self.effort.spend(25 + sum(map(len, carried)) // 4 + sum(1 + len(word.text) // 20 for word in node.words))
        if node.kind == "function":
            self.functions.update({name.text: node.branches[0].body for name in node.words})
            return
        if node.words:
            self.command(node.words, scope)
        options = self.options
        for branch in node.branches:
            self.effort.spend(10 + len(scope.conditions) // 4)
            test = tuple(self.block(branch.test, replace(scope, is_tested=True)))
            self.block(branch.body, scope.given(ShellCondition(test, node.kind != "until")) if test else scope)
            scope = scope.given(ShellCondition(test, False))
        if node.kind == "subshell":
            self.options = options

    def command(self, words: list[Token], scope: Scope) -> None:
        name, args = _command(words)
        inner = []
        options = self.options
        for tokens in (tokens for word in words for tokens in word.inner):
            # Only a bare assignment takes on the status of its substitution.
            inner += self.substitution(parse(tokens), replace(scope, is_tested=scope.is_tested or bool(name)))
        self.options = options
        step = ShellStep(words, scope.given(*self.exits, *self.returns), options, inner, name, args)
        self.steps.append(step)
        if name == "set":
            self.set_options(args)
        elif name == "shopt":
            self.set_options(["+o" if "-u" in args else "-o", *args[1:]])
        elif name in ("exit", "return"):
            passed = [ShellCondition(condition.steps, not condition.holds) for condition in scope.conditions[-1:]]
            (self.exits if name == "exit" else self.returns).extend(passed)
        elif name == "trap" and len(args := [arg for arg in args if arg != "--"]) > 1:
            signals = tuple(signal.upper().removeprefix("SIG") for signal in args[1:])
            self.traps.append((parse(split(args[0], self.effort, step.line)), signals))
        elif name in self.functions:
            step.inner += self.call(name, scope)

    def substitution(self, block: Block, scope: Scope) -> list[ShellStep]:
        # Bash turns -e off in there, so only the last list's status gets out.
        last = max((at + 1 for at, pipeline in enumerate(block[:-1]) if pipeline.ending not in ("&&", "||")), default=0)
        return self.block(block[:last], replace(scope, is_tested=True)) + self.block(block[last:], scope)

    def call(self, name: str, scope: Scope) -> list[ShellStep]:
        self.called.add(name)
        if name in scope.calls or len(self.steps) > _MOST_STEPS:
            return []
        returns = list(self.returns)
        steps = self.block(self.functions[name], replace(scope, calls=(*scope.calls, name)))
        self.returns = returns
        return steps

    def set_options(self, args: list[str]) -> None:
        turns_on = True
        for arg in args:
            if arg == "--":
                return
            names = {arg}
            if arg.startswith(("-", "+")):
                turns_on = arg[0] == "-"
                names = {"errexit"} if "e" in arg else set()
            names &= _OPTIONS
            self.options = self.options | names if turns_on else self.options - names
