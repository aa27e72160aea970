"""The launch wizard after its form: the local gates, the review, the submission, the startup gate and the report."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from rlconsole.errors import UserError
from rlconsole.launch import checks, follow
from rlconsole.launch.follow import Follower, LaunchOutcome
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning.plan import LaunchPlan, findings, question
from rlconsole.secrets import mask
from rlconsole.text import visible
from rlconsole.ui.cleanup.wizard_lines import text_rows
from rlconsole.ui.dialogs.base import Confirm, Page
from rlconsole.ui.widgets.lines import Row, fit, folded, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

Phase = Literal["Checks", "Review", "Submit", "Startup", "Report"]
PHASES: tuple[Phase, ...] = ("Checks", "Review", "Submit", "Startup", "Report")
MARKS = {"violation": ("✖", "error"), "waived": ("–", "warning"), "warning": ("▲", "warning")}
OUTPUT_LINES = 200
INDENT = 18


def finding_rows(plans: Sequence[LaunchPlan], width: int) -> list[Row]:
    rows: list[Row] = []
    for kind, one in findings(plans):
        (mark, role), waived = MARKS[kind], ", waived" * (kind == "waived")
        lines = folded(f"{one.rule}{waived}: {one.message}", width - 4)
        rows += [[(f" {' ' if index else mark} {line}", role)] for index, line in enumerate(lines)]
    return rows


class LaunchScreen(Page[bool]):
    """Closes with whether anything was launched."""

    def __init__(self, console: "MainScreen", plans: Sequence[LaunchPlan]) -> None:
        super().__init__(f"Launch {plans[0].recipe.name}")
        self._main, self._fleet, self._plans = console, console.fleet, list(plans)
        self._phase: Phase = "Checks"
        self._output: deque[str] = deque(maxlen=OUTPUT_LINES)
        self._voice = ProgressCallbacks(self._step, self._output.append, watched=True)
        self._doing, self._error, self._copied = "Looking at the cluster and the ledger", "", False
        self._passed: list[tuple[str, str]] = []
        self._outcomes: list[LaunchOutcome] = []

    def _step(self, text: str) -> None:
        self._doing = text

    def on_mount(self) -> None:
        def work() -> tuple[list[LaunchPlan], list[tuple[str, str]]]:
            plans = [checks.prepared(self._fleet, plan) for plan in self._plans]
            return (
                (plans, [])
                if any(one.violations for one in plans)
                else checks.run_gates(self._fleet, plans, self._voice)
            )

        def done(found: tuple[list[LaunchPlan], list[tuple[str, str]]]) -> None:
            (self._plans, self._passed), self._doing = found, ""
            self._phase = "Checks" if any(plan.violations for plan in self._plans) else "Review"
            self.update()

        self.set_interval(0.25, lambda: self.update() if self._doing else None)
        self._main.app.background(work, done, self._failed)

    def on_unmount(self) -> None:
        self._voice.stop.set()

    def _failed(self, error: UserError) -> None:
        self._error, self._doing = str(error), ""
        self._phase = "Report" if self._outcomes else self._phase
        self.update()

    def _follow(self) -> None:
        follower = Follower(self._fleet, self._outcomes, self._voice)
        while not (self._fleet.retrying(follower.look) or self._voice.stop.wait(follow.LOOK_SECONDS)):
            pass

    def _launch(self, yes: bool) -> None:
        def submitted(_: None) -> None:
            self._phase = "Startup"
            self._main.app.background(self._follow, reported, self._failed)

        def reported(_: None) -> None:
            self._phase, self._doing = "Report", ""
            self.update()

        if yes and self._phase == "Review":
            self._phase, self._doing = "Submit", "Submitting"
            self._output.clear()
            self._scroll_to_top()
            self._main.app.background(
                lambda: follow.start(self._fleet, self._plans, self._voice, self._outcomes), submitted, self._failed
            )

    def _scroll_to_top(self) -> None:
        if self.body:
            self.body.scroll_rows(-(10**9))

    def _confirm(self) -> None:
        plans, ledger = self._plans, self._fleet.config.settings.ledger.path
        lines = [("" if index else "Command", plan.call.text, "bold") for index, plan in enumerate(plans)]
        retries = int(plans[0].values["retries"] or 0)
        lines += [
            ("Waived", ", ".join(dict.fromkeys(one.rule for plan in plans for one in plan.waived)), "warning"),
            ("Retries", f"up to {retries}, without asking" * bool(retries), ""),
            ("Ledger", "A row is added, and those of earlier launches that have ended are closed." * bool(ledger), ""),
        ]
        self._main.open(Confirm(question(plans), lambda width: labelled(lines, width, 10), "Launch"), self._launch)

    def _trail(self) -> Row:
        at, spans = PHASES.index(self._phase), [(" ", "")]
        for index, name in enumerate(PHASES):
            role = "primary bold" if index == at else "success" if index < at else "muted"
            spans += [(name, role), (" › " * (name != PHASES[-1]), "muted")]
        return spans

    def _review(self, width: int) -> list[Row]:
        rows: list[Row] = [
            [(" ✔ ", "success"), (visible(f"{name}  "), ""), (visible(proof), "muted")] for name, proof in self._passed
        ]
        rows += finding_rows(self._plans, width)
        for plan in self._plans:
            rows += [
                [],
                *labelled(plan.origins(), width, 12),
                *labelled([("Runs", plan.where, ""), ("Command", plan.call.text, "bold")], width, 12),
            ]
        if script := self._plans[0].script:
            rows += [[], *text_rows(self._plans[0].generated, "primary", width)]
            rows += [row for line in mask(script).splitlines() for row in text_rows(line, "muted", width) or [[]]]
        return rows

    def rows(self, width: int, height: int) -> list[Row]:
        rows: list[Row] = [self._trail(), []]
        rows += [[(" ◌ ", "primary"), (fit(visible(self._doing), width - 4), "")]] * bool(self._doing)
        rows += text_rows(self._error, "error", width)
        if self._phase == "Review":
            return [*rows, *self._review(width)]
        if self._phase in ("Startup", "Report"):
            for outcome in self._outcomes:
                lines = outcome.report(self._passed) if self._phase == "Report" else outcome.lines
                # What must be read comes first, since the rest may not fit.
                lines = sorted(
                    lines,
                    key=lambda line: line[0] not in ("Verdict", "Trouble", "Warning", "Not as expected", "Report"),
                )
                rows += [*labelled(lines, width, INDENT), []]
            return rows
        rows += [] if self._doing else finding_rows(self._plans, width)
        latest = list(self._output)[-max(1, height - len(rows) - 1) :]
        return [*rows, [], *([("   " + fit(visible(line.expandtabs()), width - 4), "muted")] for line in latest)]

    def keys(self) -> str:
        if self._phase == "Review":
            return f"enter launch, c {'copied' if self._copied else 'copy the command'}, ↑↓ scroll, escape back"
        if self._phase in ("Startup", "Report"):
            return "↑↓ scroll, escape close" + " (the job goes on)" * (self._phase == "Startup")
        return "escape stop" if self._doing else "escape back"

    def press(self, key: str) -> bool:
        if key == "enter" and self._phase == "Review":
            self._confirm()
        elif key == "c" and self._phase == "Review":
            self.app.copy_to_clipboard("\n".join(visible(line) for plan in self._plans for line in plan.to_paste()))
            self._copied = True
        elif key in ("escape", "ctrl+c") and self._phase == "Submit" and self._doing:
            self._voice.stop.set()  # a submission under way is seen to its end, so that its row is written
        elif key in ("escape", "ctrl+c") or (key in ("enter", "q") and self._phase == "Report"):
            self._voice.stop.set()
            self.close(bool(self._outcomes))
        else:
            return super().press(key)
        self.update()
        return True
