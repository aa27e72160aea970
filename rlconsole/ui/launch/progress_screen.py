"""The launch wizard after its form: the local gates, the review, the submission, the startup gate and the report."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Literal

from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch import checks, follow
from rlconsole.launch.follow import LaunchFollower, LaunchOutcome
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning.plan import LaunchPlan, findings, question, script_changes
from rlconsole.secrets import mask
from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.canvas import FAR
from rlconsole.ui.widgets.lines import Line, fit, folded, labelled, prose
from rlconsole.ui.workers import worker

Phase = Literal["Checks", "Review", "Submit", "Startup", "Report"]
PHASES: tuple[Phase, ...] = ("Checks", "Review", "Submit", "Startup", "Report")
MARKS = {"violation": ("✖", "error"), "waived": ("–", "warning"), "warning": ("▲", "warning")}
READ_FIRST = ("Verdict", "Cause", "Headline", "Fix", "Trouble", "Warning", "Not as expected", "Report")
OUTPUT_LINES = 200
INDENT = 18


def finding_lines(plans: Sequence[LaunchPlan], width: int) -> list[Line]:
    lines: list[Line] = []
    for kind, finding in findings(plans):
        mark, role = MARKS[kind]
        rule = f"{finding.rule}, waived" if kind == "waived" else finding.rule
        first, *rest = folded(f"{rule}: {finding.message}", width - 4)
        lines += [[(f" {mark} {first}", role)], *([(f"   {part}", role)] for part in rest)]
    return lines


class LaunchScreen(Page[bool]):
    """Is dismissed with whether anything was launched."""

    BINDINGS = bindings("launching")

    def __init__(self, fleet: Fleet, plans: Sequence[LaunchPlan]) -> None:
        super().__init__(f"Launch {plans[0].recipe.name}")
        self._fleet = fleet
        self._plans = list(plans)
        self._phase: Phase = "Checks"
        self._output: deque[str] = deque(maxlen=OUTPUT_LINES)
        self._reporting = ProgressCallbacks(self._set_doing, self._output.append, watched=True)
        self._doing = "Looking at the cluster and the ledger"
        self._error = ""
        self._copied = False
        self._passed: list[tuple[str, str]] = []
        self._outcomes: list[LaunchOutcome] = []

    def _set_doing(self, text: str) -> None:
        self._doing = text

    def on_mount(self) -> None:
        self.set_interval(0.25, self._show_progress)
        self._check()

    def on_unmount(self) -> None:
        self._reporting.stop.set()

    def _show_progress(self) -> None:
        if self._doing:
            self.redraw()

    def complain(self, error: UserError) -> None:
        self._error = str(error)
        self._doing = ""
        if self._outcomes:
            self._phase = "Report"

    @property
    def _breaks_a_rule(self) -> bool:
        return any(plan.violations for plan in self._plans)

    @worker
    async def _check(self) -> None:
        self._plans = [await self.app.off_loop(checks.prepared, self._fleet, plan) for plan in self._plans]
        if not self._breaks_a_rule:
            self._plans, self._passed = await self.app.off_loop(
                checks.run_gates, self._fleet, self._plans, self._reporting
            )
        self._doing = ""
        if not self._breaks_a_rule:
            self._phase = "Review"

    def _follow(self) -> None:
        follower = LaunchFollower(self._fleet, self._outcomes, self._reporting)
        while not (self._fleet.retrying(follower.look) or self._reporting.stop.wait(follow.LOOK_SECONDS)):
            pass

    def _summary(self) -> list[tuple[str, str, str]]:
        plans = self._plans
        items = [("" if index else "Command", plan.call.text, "bold") for index, plan in enumerate(plans)]
        waived = dict.fromkeys(finding.rule for plan in plans for finding in plan.waived)
        items.append(("Waived", ", ".join(waived), "warning"))
        if retries := int(plans[0].values["retries"] or 0):
            items.append(("Retries", f"up to {retries}, without asking", ""))
        if plans[0].ledger:
            added = "A row is added" if len(plans) == 1 else "Each run gets a row"
            items.append(("Ledger", f"{added}, and those of earlier launches that have ended are closed.", ""))
            items.append(("", plans[0].ledger, "muted"))
        return items

    @worker
    async def _launch(self) -> None:
        confirm = Confirm(question(self._plans), partial(labelled, self._summary(), indent=10), "Launch")
        if not await self.app.ask(confirm) or self._phase != "Review":
            return
        self._phase = "Submit"
        self._doing = "Submitting"
        self._output.clear()
        self.body.move(-FAR)
        self.redraw()
        await self.app.off_loop(follow.start, self._fleet, self._plans, self._reporting, self._outcomes)
        self._phase = "Startup"
        await self.app.off_loop(self._follow)
        self._phase = "Report"
        self._doing = ""

    def _trail(self) -> Line:
        reached = PHASES.index(self._phase)
        spans = []
        for index, name in enumerate(PHASES):
            role = "primary bold" if index == reached else "success" if index < reached else "muted"
            spans += [(" › " if index else " ", "muted"), (name, role)]
        return spans

    def _review(self, width: int) -> list[Line]:
        lines: list[Line] = [
            [(" ✔ ", "success"), (visible(f"{name}  "), ""), (visible(proof), "muted")] for name, proof in self._passed
        ]
        lines += finding_lines(self._plans, width)
        is_sweep = len(self._plans) > 1
        runs = [(f"Run {number}", follow.swept(plan), "") for number, plan in enumerate(self._plans, 1)]
        if is_sweep:
            if lines:
                lines.append([])
            lines += labelled([("Sweep", f"{len(runs)} runs", "primary bold"), *runs], width, 12)
        for run, plan in zip(runs, self._plans, strict=True):
            items = [*plan.origins(), ("Runs", plan.where, ""), ("Command", plan.call.text, "bold")]
            if lines and lines[-1]:
                lines.append([])
            lines += labelled([run, *items] if is_sweep else items, width, 12)
        if script := self._plans[0].script:
            lines += [[], *prose(self._plans[0].generated, width, "primary")]
            lines += prose("\n".join(mask(script).splitlines()), width, "muted")
            for plan in self._plans[1:]:
                heading, *changes = script_changes(plan.generated, mask(script), mask(plan.script))
                lines += [[], *prose(heading, width, "primary"), *prose("\n".join(changes), width, "muted")]
        return lines

    def _report(self, width: int) -> list[Line]:
        planned = len(self._plans)
        summary = labelled(follow.summary(self._outcomes, planned), width, INDENT)
        lines: list[Line] = [*summary, []] if summary else []
        for label, outcome in follow.worst_first(self._outcomes):
            if summary:
                lines += labelled([(label, follow.swept(outcome.plan), "bold")], width, INDENT)
            items = outcome.report(self._passed) if self._phase == "Report" else outcome.lines
            items = sorted(items, key=lambda item: item[0] not in READ_FIRST)  # the rest may not fit
            lines += [*labelled(items, width, INDENT), []]
        return lines

    def lines(self, width: int) -> list[Line]:
        lines: list[Line] = [self._trail(), []]
        if self._doing:
            lines.append([(" ◌ ", "primary"), (fit(visible(self._doing), width - 4), "")])
        lines += prose(self._error, width, "error")
        if self._phase == "Review":
            return lines + self._review(width)
        if self._phase in ("Startup", "Report"):
            return lines + self._report(width)
        if not self._doing:
            lines += finding_lines(self._plans, width)
        latest = list(self._output)[-max(1, self.body.size.height - len(lines) - 1) :]
        return [*lines, [], *([("   " + fit(visible(text.expandtabs()), width - 4), "muted")] for text in latest)]

    def offers(self) -> Offers:
        if self._phase == "Review":
            copy = "copied" if self._copied else "copy the command"
            return {"dialog_accept": "launch", "launch_copy": copy, "dialog_close": "back"}
        if self._phase == "Startup":
            return {"dialog_close": "close (the job goes on)"}
        if self._phase == "Report":
            return {"dialog_accept": "", "dialog_close": "close"}
        return {"dialog_close": "stop" if self._doing else "back"}

    def action_dialog_accept(self) -> None:
        if self._phase == "Review":
            self._launch()
        else:
            self.action_dialog_close()

    def action_launch_copy(self) -> None:
        self.app.copy_to_clipboard("\n".join(visible(text) for plan in self._plans for text in plan.to_paste()))
        self._copied = True
        self.footer.redraw()

    def action_dialog_close(self) -> None:
        self._reporting.stop.set()
        # A submission under way is seen to its end, so that its row is written.
        if not (self._phase == "Submit" and self._doing):
            self.close(bool(self._outcomes))
