"""The cleanup wizard's first half: the plan, its review, and the confirmation that starts a worker."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from textual.widget import Widget
from textual.worker import Worker

from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.request import CleanupRequest, check_license, check_repo
from rlconsole.cleanup.worker.client import NeedsSetup, WorkerClient
from rlconsole.errors import Refused, UserError
from rlconsole.ui.cleanup import first_time, wizard_lines
from rlconsole.ui.cleanup.plan_chart import PlanChart
from rlconsole.ui.cleanup.wizard_lines import FIELDS
from rlconsole.ui.dialogs.base import Notice, Offers, Page
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.lines import Line, labelled, prose, with_quoted
from rlconsole.ui.widgets.lists import Entries, LineList
from rlconsole.ui.workers import cancel, is_running, worker
from rlconsole.verdicts.learning.ranking import EMA

HINTS = {
    "model_repo": "Where the model goes, as ORG/NAME.",
    "trace_repo": "The dataset that the trials go to, as ORG/NAME.",
    "base_model": "The exact repo that the run trained from, as ORG/NAME.",
    "datasets": "The repos that it trained on, as ORG/NAME, with commas between them.",
    "license": "The card's licence as the Hub names it, such as apache-2.0 or mit. Empty for none.",
}
MORE = {
    "by": "a metric that ranks the checkpoints, instead of the EMA",
    "logs": "a further log, if it is not in the folder",
    "trials": "the trials' folder, if it is elsewhere",
    "launch_config": "the config's file, instead of rebuilding it",
    "skip": "what is lost for good: traces or logs",
    "overrule": "what names a wrong base model: name, notes or launch",
    "keep_file": "a file of harmless values, which are published unredacted",
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parse(field: str, text: str) -> object:
    if field == "datasets":
        return tuple(check_repo(name.strip()) for name in text.split(","))
    return check_license(text.strip()) if field == "license" else check_repo(text.strip())


class PlanScreen(Page[str]):
    """Shows the checklist or the review. It is dismissed with the journal's folder once a worker has it."""

    BINDINGS = bindings("plan")

    def __init__(self, client: WorkerClient, name: str, find: Callable[[], CleanupRequest]) -> None:
        super().__init__(f"Clean up {name} on {client.name}")
        self._client = client
        self._find = find
        self._request: CleanupRequest | None = None
        self._plan: CleanupPlan | None = None
        self._planned_for: CleanupRequest | None = None
        self._journal = ""
        self._error = ""
        self._doing = ""
        self._has_asked = False
        self._checking: Worker[None] | None = None
        self._starting: Worker[None] | None = None
        self._chart = PlanChart()
        self._fields = LineList(self._field_entries)

    def parts(self) -> Iterable[Widget]:
        return [self._chart, self._fields, self.body]

    def on_mount(self) -> None:
        self._replan(None)

    @property
    def _reviewed(self) -> CleanupPlan | None:
        """The plan, while the review is on view."""
        return self._plan if self.has_class("reviewing") else None

    def complain(self, error: UserError) -> None:
        self._error = str(error)

    def _replan(self, request: CleanupRequest | None, *, read_again: bool = False) -> None:
        self._request = request
        self._planned_for = None
        self._error = ""
        cancel(self._checking)
        self._checking = self._check(request, read_again=read_again)
        self.redraw()

    def _change(self, **changes: Any) -> None:
        self._replan(self._request and replace(self._request, **changes))

    def _show_doing(self, doing: str) -> None:
        self._doing = doing
        self.redraw()

    async def _ask_for_plan(self, request: CleanupRequest) -> tuple[CleanupPlan, str]:
        """Offers to set the worker up, if the cluster lacks it."""
        try:
            return await self.app.off_loop(self._client.plan, request)
        except NeedsSetup as lack:
            if self.app.config.read_only:
                raise
            if not await first_time.set_up_worker(self.app, self._client, lack.cause, self._show_doing):
                fix = (
                    f"Press {self.app.keymap.label('plan_check')} to set it up. {lack.fix.replace('Run', 'Or run', 1)}"
                )
                raise NeedsSetup(lack.where, lack.cause, fix) from None
        self._show_doing("Checking")
        return await self.app.off_loop(self._client.plan, request)

    @worker
    async def _check(self, request: CleanupRequest | None, *, read_again: bool) -> None:
        self._show_doing("Checking")
        if read_again:
            await self.app.off_loop(self._client.read_configuration)
        request = request or await self.app.off_loop(self._find)
        if not request.folder:
            self._request = request
            fix = f"Press {self.app.keymap.label('plan_folder')} to name it."
            raise Refused(self._client.name, "the experiment's folder was not found", fix)
        plan, journal = await self._ask_for_plan(request)
        cleanup = await self.app.off_loop(self._client.read, journal)
        self._request = self._planned_for = request
        self._plan = plan
        self._journal = journal
        self._chart.show(plan)
        self.retitle(f"Clean up {plan.job} on {self._client.name}")
        if cleanup and cleanup.has_worker and not self.app.config.read_only:
            self.close(journal)

    def _field_entries(self, width: int) -> Entries:
        return wizard_lines.fields(self._plan, width) if self._plan else {}

    def lines(self, width: int) -> list[Line]:
        error = prose(self._error, width, "error")
        more_key = self.app.keymap.label("plan_more")
        if plan := self._reviewed:
            return [*error, *wizard_lines.remarks(plan, more_key, width)]
        steps = wizard_lines.checklist(wizard_lines.planned_steps(self._plan), width - 1)
        checks = error or wizard_lines.checks(self._plan, more_key, width)
        return [*([(" ", ""), *line] for line in steps.values()), [], *checks]

    def status(self) -> str:
        if is_running(self._starting):
            return "◌ Starting the worker…"
        if is_running(self._checking):
            return f"◌ {self._doing}…"
        return "read-only mode" if self._reviewed and self.app.config.read_only else ""

    def offers(self) -> Offers:
        if is_running(self._starting):
            return super().offers()
        converting = {"plan_convert": "convert"} if self._plan and self._plan.conversion else {}
        if plan := self._reviewed:
            offers = converting or {"plan_publish": "publish"}
            offers |= {"dialog_accept": "change", "dialog_toggle": "", "plan_check": ""}
            offers |= {"plan_card": "card"} if plan.card else {}
            return offers | {"plan_more": "more", "dialog_switch": "checklist", "dialog_close": "close"}
        offers = converting | ({"dialog_accept": "review", "dialog_switch": ""} if self._plan else {})
        offers |= {"plan_check": "check again", "plan_folder": "folder"}
        return offers | {"plan_more": "more", "dialog_close": "close"}

    def on_option_list_option_highlighted(self) -> None:
        self._fields.redraw()

    def on_option_list_option_selected(self) -> None:
        self.action_dialog_toggle()

    def action_dialog_down(self) -> None:
        (self._fields if self._reviewed else self).move(1)

    def action_dialog_up(self) -> None:
        (self._fields if self._reviewed else self).move(-1)

    def action_dialog_switch(self) -> None:
        self.toggle_class("reviewing")
        self.redraw()
        if self._reviewed and not self._has_asked:
            self._has_asked = True
            self._ask_what_is_missing(self._reviewed)

    @worker
    async def _ask_what_is_missing(self, plan: CleanupPlan) -> None:
        """Whatever the user leaves out stays marked in the review."""
        fields = wizard_lines.missing(plan)
        changes: dict[str, object] = {}
        publish = self._client.publish
        try:
            if "model_repo" in fields and not publish.filled().model_repo:
                if not await first_time.ask_where_to_publish(self.app, self._client):
                    return
                fields = [field for field in fields if not field.endswith("_repo")]
            for field in fields:
                text = await self.app.ask(Prompt(FIELDS[field], HINTS[field], check=partial(_parse, field)))
                if text is None:
                    break
                changes[field] = _parse(field, text)
        except UserError as error:  # the answers hold, though they could not be saved
            self.app.notify(str(error), severity="warning", markup=False)
        if changes or self._client.publish != publish:
            self._change(**changes)

    def action_dialog_accept(self) -> None:
        if self._reviewed:
            self.action_dialog_toggle()
        else:
            self.action_dialog_switch()

    @worker
    async def action_dialog_toggle(self) -> None:
        plan = self._reviewed
        field = self._fields.current
        if not (plan and field and self._request):
            return
        if field == "private":
            self._change(private=not self._request.private)
        elif field == "step":
            step = await self.app.ask(Pick("Checkpoint", wizard_lines.candidate_labels(plan), str(plan.step)))
            if step and int(step) != plan.step:
                self._change(step=int(step))
        elif field == "by":
            if by := await self.app.ask(Pick("Rank by", wizard_lines.ranking_labels(plan), plan.by or EMA)):
                self._change(by=by, step=None)
        else:
            old = wizard_lines.field_value(plan, field)
            new = await self.app.ask(Prompt(FIELDS[field], HINTS[field], old, check=partial(_parse, field)))
            if new is not None and new != old:
                self._change(**{field: _parse(field, new)})

    def action_plan_check(self) -> None:
        if not is_running(self._checking):
            self._replan(self._request, read_again=True)

    @worker
    async def action_plan_card(self) -> None:
        if plan := self._reviewed:
            await self.app.ask(Notice("Model card", partial(wizard_lines.card_preview, plan)))

    @worker
    async def action_plan_convert(self) -> None:
        if not (self._plan and (job := self._plan.conversion)):
            return
        title = f"Convert step {self._plan.step}"
        about = "The trainer's own command. Change it if yours is started otherwise."
        if command := await self.app.ask(Prompt(title, about, job.command)):
            job = replace(job, command=command.strip())
            shown = partial(with_quoted, *job.shown(self._client.settings))
            if await self.app.ask(Confirm(f"{title} on {self._client.name}?", shown, "Submit")):
                await self.app.off_loop(self._client.convert, job)
                self._replan(self._request)

    @worker
    async def action_plan_folder(self) -> None:
        old = self._request or CleanupRequest("")
        folder = await self.app.ask(Prompt("Folder", f"The experiment's folder on {self._client.name}.", old.folder))
        if folder is not None:
            self._plan = None
            new = CleanupRequest(folder.strip(), after=old.after)
            is_same_run = PurePosixPath(old.folder or new.folder).is_relative_to(new.folder)
            self._replan(replace(new, logs=old.logs, jobs=old.jobs) if old.jobs and is_same_run else new)

    @worker
    async def action_plan_more(self) -> None:
        labels = {name: f"{_flag(name):<17}{about}" for name, about in MORE.items()}
        if not (self._request and (name := await self.app.ask(Pick("More options", labels)))):
            return
        old = getattr(self._request, name)
        takes_many = isinstance(old, tuple)
        prompt = Prompt(_flag(name), f"{MORE[name].capitalize()}.", " ".join(old) if takes_many else old)
        if (text := await self.app.ask(prompt)) is not None:
            self._change(**{name: tuple(text.replace(",", " ").split()) if takes_many else text.strip()})

    @worker
    async def action_plan_publish(self) -> None:
        plan = self._reviewed
        request = self._planned_for
        if not (plan and request):
            self.action_plan_check()
        elif plan.problems:
            self._error = "Mend what is marked first."
        else:
            summary = partial(labelled, wizard_lines.summary(plan), indent=10)
            if await self.app.ask(Confirm(f"Publish {plan.job}?", summary, "Publish")):
                self._error = ""
                self._starting = self._start(plan, request)

    @worker
    async def _start(self, plan: CleanupPlan, request: CleanupRequest) -> None:
        """Binds to the plan that was shown: a worker that comes to another one asks again."""
        request = replace(request, folder=plan.folder, base_model=plan.base_model, datasets=plan.datasets)
        request = replace(request, approved=plan.digest, approved_retries=plan.retries)
        await self.app.off_loop(self._client.start, self._journal, request, plan)
        self.close(self._journal)
