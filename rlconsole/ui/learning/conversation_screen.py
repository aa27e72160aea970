"""One rollout as a conversation, or the best and the worst answer to its prompt side by side."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from rlconsole.errors import UserError
from rlconsole.results.rollouts import Query, Rollout, RolloutReader
from rlconsole.text import number, plain, visible
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.widgets.canvas import FAR
from rlconsole.ui.widgets.lines import Line, folded, prose, spread
from rlconsole.ui.workers import worker

LABEL_ROLES = {"assistant": "accent", "tool call": "accent", "user": "primary", "problem": "warning"}
QUIET = ("system", "thinking", "details")
SHARED_PROMPT_LINES = 8


def _sections(sections: Iterable[tuple[str, str]], width: int) -> list[Line]:
    lines: list[Line] = []
    for label, text in sections:
        colour = LABEL_ROLES.get(label, "muted")
        lines.append([(f" {visible(label)}", f"{colour} bold")])
        roles = "muted" if label in QUIET else ""
        for paragraph in text.splitlines():
            lines += [[(" │ ", colour), (part, roles)] for part in folded(plain(paragraph), width - 4)]
    return lines


def _heading(title: str, rollout: Rollout, role: str) -> Line:
    return [
        (f" {title} {rollout.number}", f"{role} bold"),
        (f"  reward {number(rollout.reward)}", "bold"),
        (f"  {rollout.length:,} characters", "muted"),
    ]


def _alone(rollout: Rollout, width: int) -> list[Line]:
    return [_heading("Rollout", rollout, "accent"), *_sections(rollout.sections(), width)]


def _side_by_side(best: Rollout, worst: Rollout, width: int) -> list[Line]:
    prompt = _sections([(turn.role, turn.text) for turn in best.asked[-1:]], width)
    if len(prompt) > SHARED_PROMPT_LINES:
        prompt = [*prompt[:2], [(" │ …", "muted")], *prompt[3 - SHARED_PROMPT_LINES :]]
    if best.reward == worst.reward:
        prompt += prose(f"The best and the worst of its {best.answers} answers earned the same.", width, "warning")
    half = width // 2
    left = [_heading("Best:", best, "success"), *_sections(best.sections(with_prompt=False), half)]
    right = [_heading("Worst:", worst, "error"), *_sections(worst.sections(with_prompt=False), half)]
    pairs = zip_longest(left, right, fillvalue=())
    return [*prompt, [("─" * width, "muted")], *([*spread(first, [], half), *second] for first, second in pairs)]


def _lay_out(rollouts: Sequence[Rollout], width: int) -> list[Line]:
    if len(rollouts) == 2:
        return _side_by_side(rollouts[0], rollouts[1], width)
    if rollouts:
        return _alone(rollouts[0], width)
    return prose("This step has fewer than two answers with a reward to this prompt.", width, "muted")


class ConversationScreen(Page[None]):
    """The rollout at one place of a list. The arrows go along that list."""

    def __init__(self, reader: RolloutReader, query: Query, *, as_pair: bool) -> None:
        super().__init__(reader.name if query.step is None else f"Step {query.step} of {reader.name}")
        self.place = query.start
        self._reader = reader
        self._query = replace(query, count=1, detail="conversation")
        self._as_pair = as_pair
        self._count = query.start + 1
        self._shown: tuple[int, bool] | None = None
        self._rollouts: Sequence[Rollout] = ()
        self._lines: list[Line] = []
        self._showing = asyncio.Lock()

    def on_resize(self) -> None:
        self._show()

    def complain(self, error: UserError) -> None:
        self._shown = None
        self._lines = prose(str(error), self.app.size.width - 2, "error")

    def _load(self, place: int, as_pair: bool) -> tuple[int, Sequence[Rollout]]:
        page = self._reader.page(replace(self._query, start=place, detail="preview" if as_pair else "conversation"))
        if not page.rollouts:
            raise UserError(self._reader.name, "that rollout is no longer there", "Read the list again.")
        if as_pair:
            pair = Query(page.step, detail="conversation", number=page.rollouts[0].number, pair=True)
            return page.matching, self._reader.page(pair).rollouts
        return page.matching, page.rollouts

    @worker
    async def _show(self) -> None:
        self.footer.redraw()
        async with self._showing:
            if (wanted := (self.place, self._as_pair)) != self._shown:
                self._count, self._rollouts = await self.app.off_loop(self._load, *wanted)
                self._shown = wanted
                self.body.move(-FAR)
            self._lines = await self.app.off_loop(_lay_out, self._rollouts, self.app.size.width - 2)

    def lines(self, width: int) -> list[Line]:
        return self._lines or prose("Reading…", width, "muted")

    def status(self) -> str:
        if self._shown is None:
            return ""
        return f"{self.place + 1}/{self._count}" if self._shown == (self.place, self._as_pair) else "Reading…"

    def offers(self) -> Offers:
        along = {"dialog_left": "rollout", "dialog_right": "rollout"}
        other_view = "this one alone" if self._as_pair else "best/worst"
        return along | {"dialog_switch": other_view, "dialog_close": "back"}

    def action_dialog_left(self) -> None:
        self.place = max(0, self.place - 1)
        self._show()

    def action_dialog_right(self) -> None:
        self.place = min(self.place + 1, self._count - 1)
        self._show()

    def action_dialog_switch(self) -> None:
        self._as_pair = not self._as_pair
        self._show()
