"""The cleanup wizard's first half: the plan, its review, and the confirmation that starts a worker."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.request import CleanupRequest, check_repo
from rlconsole.cleanup.state.status_reader import Cleanup
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.errors import UserError
from rlconsole.ui.cleanup import wizard_lines
from rlconsole.ui.cleanup.wizard_lines import FIELDS, text_rows
from rlconsole.ui.dialogs.base import Confirm, Page, Pick
from rlconsole.ui.widgets.lines import Row, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

Draw = Callable[..., list[Any]]
HINTS = {
    "model_repo": "Where the model goes, as ORG/NAME.",
    "trace_repo": "The dataset that the trials go to, as ORG/NAME.",
    "base_model": "The exact repo that the run trained from, as ORG/NAME.",
    "datasets": "The repos that it trained on, as ORG/NAME, with commas between them.",
}
MORE = {
    "logs": "--logs           a further log, if it is not in the folder",
    "trials": "--trials         the trials' folder, if it is elsewhere",
    "launch_config": "--launch-config  the config's file, instead of rebuilding it",
    "skip": "--skip           what is lost for good: traces or logs",
    "overrule": "--overrule       what names a wrong base model: name, notes or launch",
    "keep_file": "--keep-file      a file of harmless values, which are published unredacted",
}


def _names(text: str) -> tuple[str, ...]:
    return tuple(check_repo(name.strip()) for name in text.split(","))


class Wizard(Page[str]):
    """Closes with the journal's folder once a worker has it."""

    def __init__(
        self, console: "MainScreen", site: WorkerClient, title: str, find: Callable[[], CleanupRequest]
    ) -> None:
        super().__init__(f"Clean up {title}")
        self._main, self._site, self._find = console, site, find
        self._request: CleanupRequest | None = None
        self._plan: CleanupPlan | None = None
        self._draw: Draw | None = None
        self._journal, self._error, self._busy = "", "", ""
        self._current = False
        self._reviewing, self._cursor, self._asked = False, 0, 0
        self._chart: tuple[object, list[Row]] = (None, [])
        self._read_only = console.fleet.config.read_only

    def on_mount(self) -> None:
        self._replan()

    def _replan(self, **changes: Any) -> None:
        request = self._request = self._request and replace(self._request, **changes)
        asked = self._asked = self._asked + 1

        def work() -> tuple[CleanupRequest, CleanupPlan, str, Cleanup | None, Draw]:
            chosen = request or self._find()
            plan, journal = self._site.plan(chosen)
            from rlconsole.charts.plot import draw

            return chosen, plan, journal, self._site.read(journal), draw

        def done(found: tuple[CleanupRequest, CleanupPlan, str, Cleanup | None, Draw]) -> None:
            if asked == self._asked:
                self._request, self._plan, self._journal, cleanup, self._draw = found
                self._busy, self._current = "", True
                self.retitle(f"Clean up {self._plan.job} on {self._site.name}")
                self.close(self._journal) if cleanup and cleanup.has_worker and not self._read_only else self.update()

        self._error, self._busy, self._current = "", "Checking…", False
        self.update()
        self._main.app.background(work, done, lambda error: self._failed(error) if asked == self._asked else None)

    def _failed(self, error: UserError) -> None:
        self._error, self._busy = str(error), ""
        self.update()

    def _chart_rows(self, plan: CleanupPlan, width: int, height: int) -> list[Row]:
        if self._chart[0] != (key := (plan.step, len(plan.rewards), width, height)) and self._draw:
            self._chart = key, self._draw(wizard_lines.figure(plan), width - 1, height)
        legend = [
            (" ━ reward", "muted"),
            ("  ━ EMA", "primary"),
            ("  ▴ candidate", "accent"),
            ("  ★ chosen", "success"),
        ]
        return [legend, *self._chart[1]] if self._chart[1] else []

    def rows(self, width: int, height: int) -> list[Row]:
        plan, error = self._plan, text_rows(self._error, "error", width)
        if self._reviewing and plan:
            form = [*wizard_lines.form(plan, self._cursor, width), *error]
            others = [one for name, one in plan.problems.items() if name not in (*FIELDS, "export")]
            form += [row for one in others for row in text_rows(wizard_lines.explained(one), "error", width)]
            return [*self._chart_rows(plan, width, min(18, height - len(form) - 2)), [], *form]
        steps = wizard_lines.checklist(wizard_lines.planned_steps(plan), None, width)
        return [*steps, [], *(error or wizard_lines.checks(plan, width))]

    def keys(self) -> str:
        busy = f"◌ {self._busy}, " * bool(self._busy)
        if self._reviewing:
            publish = "read-only mode, " if self._read_only else "p publish, "
            return f"{busy}{publish}enter change, m more, tab checklist, escape close"
        return f"{busy}{'enter review, ' * bool(self._plan)}r check again, f folder, m more, escape close"

    def _edit(self, plan: CleanupPlan, name: str) -> None:
        console = self._main
        if name == "private":
            self._replan(private=not (self._request and self._request.private))
        elif name == "step":
            pick = Pick("Checkpoint", wizard_lines.candidate_labels(plan), str(plan.step))
            console.open(pick, lambda step: self._replan(step=int(step)) if int(step) != plan.step else None)
        else:
            old = wizard_lines.field_value(plan, name)
            parse: Callable[[str], object] = _names if name == "datasets" else lambda text: check_repo(text.strip())
            console.ask(
                FIELDS[name],
                HINTS[name],
                old,
                lambda new: None if new == old else self._replan(**{name: parse(new)}),
                parse,
            )

    def _more(self, name: str) -> None:
        old = getattr(self._request, name)
        many = isinstance(old, tuple)

        def change(text: str) -> None:
            self._replan(**{name: tuple(text.replace(",", " ").split()) if many else text.strip()})

        flag, about = MORE[name].split(maxsplit=1)
        self._main.ask(flag, f"{about.capitalize()}.", " ".join(old) if many else old, change)

    def _confirm(self, plan: CleanupPlan, request: CleanupRequest) -> None:
        """Binds to the plan on the screen: a worker that comes to another one asks again."""
        chosen = {name: getattr(plan, name) for name in ("folder", "base_model", "datasets")}
        request = replace(request, **chosen, approved=plan.digest, approved_retries=plan.retries)
        intentions = plan.intentions()
        lines = [
            ("Model", f"step {plan.step} {intentions['upload']}", "bold"),
            ("Traces", intentions["traces"], "bold"),
            ("Hub", plan.checks["hub"], ""),
            ("Registry", intentions["register"], ""),
            ("Retries", intentions["retries"], ""),
            *wizard_lines.cautions(plan),
            ("", "The folder stays until you type the job's name, which is asked for last.", "muted"),
        ]

        def start(yes: bool) -> None:
            if yes:
                self._error, self._busy = "", "Starting the worker…"
                self.update()
                work = partial(self._site.start, self._journal, request, plan)
                self._main.app.background(work, lambda _: self.close(self._journal), self._failed)

        self._main.open(Confirm(f"Publish {plan.job}?", lambda width: labelled(lines, width, 10), "Publish"), start)

    def _other_folder(self, folder: str) -> None:
        self._request, self._plan = (
            CleanupRequest(folder.strip(), after=self._request.after if self._request else ""),
            None,
        )
        self._replan()

    def press(self, key: str) -> bool:
        plan, request = self._plan, self._request
        if key == "tab" or (key == "enter" and not self._reviewing):
            self._reviewing = bool(plan) and not self._reviewing
        elif key == "r" and not self._busy:
            self._replan()
        elif key == "f" and not self._reviewing:
            about = f"The experiment's folder on {self._site.name}."
            self._main.ask("Folder", about, request.folder if request else "", self._other_folder)
        elif key == "m" and request:
            self._main.open(Pick("More options", MORE), self._more)
        elif self._reviewing and key in ("down", "j", "up", "k"):
            self._cursor = (self._cursor + (1 if key in ("down", "j") else -1)) % len(FIELDS)
        elif self._reviewing and key in ("enter", "space") and plan:
            self._edit(plan, list(FIELDS)[self._cursor])
        elif self._reviewing and key == "p" and plan and request and not (self._read_only or self._busy):
            if not self._current:
                self._replan()
            elif plan.problems:
                self._error = "Mend what is marked first."
            else:
                self._confirm(plan, request)
        else:
            return super().press(key)
        self.update()
        return True
