"""The prune wizard: one run's checkpoints, what stays and why, and the removal."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from textual.widget import Widget

from rlconsole.disk import plan as plans
from rlconsole.disk import prune
from rlconsole.disk.guards import Guarded
from rlconsole.disk.plan import BEST, LATEST, Mode, PrunePlan, PruneRequest
from rlconsole.errors import Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.results.references import RunReference
from rlconsole.text import byte_size, number, plural, visible
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.canvas import TextView
from rlconsole.ui.widgets.lines import Line, fit, prose
from rlconsole.ui.widgets.lists import Entries, LineList
from rlconsole.ui.workers import worker
from rlconsole.verdicts.learning import ranking
from rlconsole.verdicts.learning.best import Candidate

POLL_SECONDS = 0.25
MODES: dict[Mode, str] = {
    "checkpoints": "Remove the other checkpoints",
    "optimizer": "Take only the optimizer's state from them",
    "discard": "Discard a failed run: remove every checkpoint",
}
FATES = {"keep": "success", "remove": "error", "trim": "warning", "": "muted"}


class PruneScreen(Page[int]):
    """Is dismissed with the bytes that it freed, which are 0 for a run that was passed over."""

    BINDINGS = bindings("pruning")

    def __init__(self, fleet: Fleet, title: str, find: Callable[[], RunReference], *, has_next: bool = False) -> None:
        super().__init__(title)
        self._fleet = fleet
        self._find = find
        self._has_next = has_next
        self._request = PruneRequest()
        self._guarded: Guarded | None = None
        self._plan: PrunePlan | None = None
        self._doing = ""
        self._trouble = ""
        self._list = LineList(self._entries)
        self._detail = TextView(self._detail_lines)
        self._detail.add_class("detail")

    def parts(self) -> Iterable[Widget]:
        return [self.body, self._list, self._detail]

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self.footer.redraw)
        self.action_prune_look()

    def complain(self, error: UserError) -> None:
        self._doing = ""
        self._trouble = str(error)

    def _replan(self, request: PruneRequest) -> None:
        """A request that cannot be met still stands, so that the user can go on from it."""
        assert self._guarded
        readings = self._plan.readings if self._plan and self._plan.guarded is self._guarded else {}
        self._request = request
        self._plan = None
        self._trouble = ""
        try:
            self._plan = plans.make(self._guarded, request, readings)
        except UserError as error:
            self._trouble = f"{error.cause[:1].upper()}{error.cause[1:]}. Tick what to keep, or choose what goes."
        self.redraw()

    async def _look(self, by: str) -> None:
        self._doing = "Looking at its checkpoints, the queue and the ledger…"
        self._trouble = ""
        self._guarded = await self.app.off_loop(lambda: prune.look(self._fleet, self._find(), by))
        self._doing = ""
        self._replan(replace(self._request, by=by))

    @worker
    async def action_prune_look(self) -> None:
        await self._look(self._request.by)

    @worker
    async def action_prune_rank(self) -> None:
        if self._guarded:
            choice = self._guarded.choice
            if by := await self.app.ask(Pick("Rank by", ranking.labels(choice.eval_keys, ""), choice.by)):
                await self._look(by)

    def lines(self, width: int) -> list[Line]:
        lines = prose(self._trouble, width, "warning")
        if self._guarded is None:
            return lines
        if (plan := self._plan) and plan.remove:
            stays = f"{plural(len(plan.keep), 'checkpoint')}, {byte_size(sum(kept.bytes for kept in plan.keep))}"
            lines += prose(f"Remove {plan.what_goes}. Keep {stays}.", width, "bold")
        elif plan:
            lines += prose("There is nothing to remove.", width, "bold")
        lines.append([(" " + fit(visible(self._guarded.held.where), width - 2, keep_end=True), "muted")])
        lines += [line for text in (plan.warnings if plan else ()) for line in prose(f"▲ {text}", width, "warning")]
        return [*lines, [], [(f" {'':<7} {'STEP':>9} {'SIZE':>8} {'EMA':>8} {'EVAL':>8}  WHY", "muted")]]

    def _fates(self) -> dict[str, tuple[str, int, str]]:
        """By path: what becomes of it, the bytes that this is about, and why."""
        if not (plan := self._plan):
            return {}
        fates = {kept.path: ("keep", kept.bytes, kept.why) for kept in plan.keep}
        for removal in plan.remove:
            if removal.checkpoint and plan.request.mode == "optimizer":
                _, earlier, _ = fates.get(removal.checkpoint.path, ("", 0, ""))
                fates[removal.checkpoint.path] = ("trim", earlier + removal.bytes, "only its optimizer's state goes")
            else:
                fates[removal.path] = ("remove", removal.bytes, removal.why)
        return fates

    def _entries(self, width: int) -> Entries:
        if self._guarded is None:
            return {}
        held = self._guarded.held
        fates = self._fates()
        scores = {candidate.step: candidate for candidate in self._guarded.choice.candidates}
        rows: list[tuple[str, str, int, Candidate | None]] = [
            (path, "-", size, None) for path, size in held.leftovers.items()
        ]
        rows += [
            (saved.path, str(saved.step), saved.contents.bytes, scores.get(saved.step)) for saved in held.checkpoints
        ]
        entries: dict[str, list[Line]] = {}
        for path, step, whole, score in rows:
            fate, size, why = fates.get(path, ("", whole, ""))
            figures = f" {step:>9} {byte_size(size):>8} {number(score.ema if score else None):>8}"
            figures += f" {number(score.eval if score else None):>8}  "
            rest = visible(why or path.removeprefix(f"{held.folder}/"))
            said = fit(rest, width - len(figures) - 7, keep_end=not why)
            entries[path] = [[(f"{fate:<7}", FATES[fate]), (figures, ""), (said, "" if why else "muted")]]
        return entries

    def _detail_lines(self, width: int) -> list[Line]:
        if not (path := self._list.current):
            return []
        why = self._fates().get(path, ("", 0, ""))[2]
        return [[(" " + fit(visible(path), width - 2, keep_end=True), "muted")], *prose(why, width)]

    def status(self) -> str:
        return self._doing

    def offers(self) -> Offers:
        close = {"dialog_close": "close"}
        if self._doing:
            return close
        offers = {}
        if self._plan and self._plan.remove and not (self._fleet.config.read_only or self._plan.guarded.obstacle):
            offers["dialog_accept"] = f"remove {byte_size(self._plan.bytes)}"
        if self._has_next:
            offers["prune_skip"] = "next run"
        if self._guarded:
            offers |= {"dialog_toggle": "keep or not", "prune_mode": "what goes"}
            if self._guarded.choice.eval_keys:
                offers["prune_rank"] = "rank by"
        return offers | {"prune_look": "look again"} | close

    def move(self, rows: int) -> None:
        self._list.move(rows)

    def on_option_list_option_highlighted(self) -> None:
        self._list.redraw()
        self._detail.redraw()

    def action_prune_skip(self) -> None:
        self.close(0)

    def action_dialog_toggle(self) -> None:
        checkpoints = self._guarded.held.checkpoints if self._guarded else ()
        if not (saved := next((saved for saved in checkpoints if saved.path == self._list.current), None)):
            return
        keep = self._request.keep
        fate, _, why = self._fates().get(saved.path, ("", 0, ""))
        reasons = {word for word in keep if word == str(saved.step) or f"; {word}" in f"; {why}"}
        if reasons or fate == "keep":
            keep = tuple(word for word in keep if word not in reasons)
        else:  # with no plan, best and latest cannot be had
            keep = (*(word for word in keep if self._plan or word not in (BEST, LATEST)), str(saved.step))
        mode: Mode = "optimizer" if self._request.mode == "optimizer" else "checkpoints"
        self._replan(replace(self._request, keep=keep, mode=mode))

    @worker
    async def action_prune_mode(self) -> None:
        picked = await self.app.ask(Pick("What goes", {str(mode): text for mode, text in MODES.items()}))
        if mode := next((mode for mode in MODES if mode == picked), None):
            self._replan(replace(self._request, mode=mode))

    async def _typed_name(self, plan: PrunePlan) -> str | None:
        def check(text: str) -> None:
            if text.strip() != plan.name:
                raise Refused(plan.name, "that is not the run's name", "Type it exactly.")

        question = [f"This removes {plan.what_goes}, for good.", *plan.warnings, f"Type the run's name: {plan.name}"]
        prompt = Prompt("Remove for good?", "\n".join(question), check=check, verb="remove")
        prompt.add_class("danger")
        return await self.app.ask(prompt)

    @worker
    async def action_dialog_accept(self) -> None:
        shown = self._plan
        if shown is None or self._doing:
            return
        self._doing = "Checking what stays…"
        plan = self._plan = await self.app.off_loop(prune.checked, shown, lambda text: setattr(self, "_doing", text))
        self._doing = ""
        if plan.remove != shown.remove:
            self._trouble = "A checkpoint that was to stay is not sound, so another stays too. Read the list again."
            return
        self.redraw()
        if typed := await self._typed_name(plan):
            self._doing = "Removing. It goes on if you leave…"
            try:
                await self.app.off_loop(prune.carry_out, self._fleet, plan, typed.strip())
            except UserError:
                self._plan = None  # it is out of date, and the user must look again
                self._guarded = None
                raise
            self.close(plan.bytes)
