"""The list of one step's rollouts. Only the rows on screen are fetched."""

import asyncio
from dataclasses import replace

from textual import events

from rlconsole.errors import UserError
from rlconsole.results.rollouts import NoRollouts, Query, Rollout, RolloutPage, RolloutReader
from rlconsole.text import number, plain, visible
from rlconsole.ui.dialogs.base import Offers, Page, moving
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.keymap import bindings
from rlconsole.ui.learning.conversation_screen import ConversationScreen
from rlconsole.ui.widgets.lines import Line, Span, fit, labelled, prose, spread
from rlconsole.ui.workers import worker

ORDERS = {"reward": "reward", "length": "length of the response", "written": "the order in which they were written"}
AROUND_THE_ROWS = 5
"""The box, the footer, the heading and the columns' titles."""
FIGURES_WIDTH = 25
PREVIEW_LINES = 9
TALL = 32


def _one_line(text: str) -> str:
    return plain(" ".join(text.split()))


class RolloutsScreen(Page[None]):
    """A run's rollouts, a step at a time."""

    BINDINGS = bindings("rollouts")

    def __init__(self, reader: RolloutReader, step: int | None = None) -> None:
        super().__init__(f"Rollouts of {reader.name}")
        self._reader = reader
        self._query = Query(step)
        self._cursor = 0
        self._page: RolloutPage | None = None
        self._shown: Query | None = None
        """What `_page` answers."""
        self._error: UserError | None = None
        self._remark = ""
        self._fetching = asyncio.Lock()

    def on_resize(self) -> None:
        self._fetch()

    def complain(self, error: UserError) -> None:
        self._error = error

    @property
    def _preview_lines(self) -> int:
        return PREVIEW_LINES if self.app.size.height >= TALL else 0

    def _notes(self, width: int) -> list[Line]:
        notes = [self._remark, *(self._page.notes if self._page else ())]
        lines = prose(str(self._error), width, "error") if self._error else []
        return lines + [line for note in notes for line in prose(note, width, "muted")][:3]

    def _wanted(self) -> Query:
        taken = AROUND_THE_ROWS + self._preview_lines + len(self._notes(self.app.size.width - 2))
        rows = max(1, self.app.size.height - taken)
        return replace(self._query, start=self._cursor - self._cursor % rows, count=rows)

    def _is_in_hand(self) -> bool:
        """A page that a note has since made shorter need not be fetched again."""
        wanted = self._wanted()
        shown = self._shown
        if shown is None or replace(shown, start=wanted.start, count=wanted.count) != wanted:
            return False
        return shown.start <= wanted.start and wanted.start + wanted.count <= shown.start + shown.count

    @worker
    async def _fetch(self, *, is_fresh: bool = False) -> None:
        """Keys that were pressed while a page was on its way lead to one more request, not to one each."""
        self.redraw()
        async with self._fetching:
            while is_fresh or not self._is_in_hand():
                self._error = None
                asked = self._query
                wanted = self._wanted()
                page = await self.app.off_loop(self._reader.page, wanted, is_fresh=is_fresh)
                is_fresh = False
                self._page = page
                self._shown = replace(wanted, step=page.step)
                if self._query == asked:
                    if page.step is not None and asked.step not in (None, page.step):
                        self._remark = f"Step {asked.step} has none, and this is the nearest that has."
                    self._query = replace(asked, step=page.step)
                    self._cursor = max(0, min(self._cursor, page.matching - 1))

    def _rows(self) -> dict[int, Rollout]:
        """By their places in the list."""
        if self._page is None or self._shown is None:
            return {}
        wanted = self._wanted()
        first = wanted.start if self._is_in_hand() else self._shown.start
        rows = enumerate(self._page.rollouts, self._shown.start)
        return {place: rollout for place, rollout in rows if first <= place < first + wanted.count}

    def _heading(self, page: RolloutPage, width: int) -> Line:
        step, _, counts = page.summary.partition(":")
        left = [(f" {step}", "accent bold"), (f" {visible(counts)}", "")]
        if self._query.search:
            left.append((f"  /{visible(self._query.search)}", "primary"))
        right = [(f" steps {page.steps[0]} to {page.steps[-1]} ", "muted")] if len(page.steps) > 1 else []
        return spread(left, right, width)

    def _titles(self, prompt_width: int) -> Line:
        arrow = "↑" if self._query.reverse else "↓"
        reward, length = (name + (arrow if name == self._query.sort else "") for name in ("reward", "length"))
        return [(f" {'#':>5} {reward:>8} {length:>7}  {fit('prompt', prompt_width)}  response", "muted bold")]

    def _row(self, rollout: Rollout, is_chosen: bool, prompt_width: int, width: int) -> Line:
        mean = self._page.mean if self._page else None
        is_above = rollout.reward is not None and mean is not None and rollout.reward > mean
        problem: list[Span] = [(f"▲ {_one_line(rollout.problem)} ", "warning")] if rollout.problem else []
        spans = [
            ("›" if is_chosen else " ", "accent"),
            (f"{rollout.number:>5} ", "muted"),
            (f"{number(rollout.reward):>8} ", "success" if is_above else ""),
            (f"{rollout.length:>7}  ", "muted"),
            (fit(_one_line(rollout.prompt), prompt_width) + "  ", "muted"),
            *problem,
            (_one_line(rollout.response), ""),
        ]
        if is_chosen:
            spans = [(text, f"{roles.replace('muted', '')} bold") for text, roles in spans]
        return spread(spans, [(" ", "")], width)

    def _preview(self, rollout: Rollout, width: int) -> list[Line]:
        half = (PREVIEW_LINES - 1) // 2
        prompt = labelled([("prompt", _one_line(rollout.prompt), "muted")], width, indent=10)[:half]
        response = labelled([("response", _one_line(rollout.response), "")], width, indent=10)
        return [[("─" * width, "muted")], *prompt, *response][:PREVIEW_LINES]

    def lines(self, width: int) -> list[Line]:
        if (page := self._page) is None:
            if self._error:
                return prose(str(self._error), width, "muted" if isinstance(self._error, NoRollouts) else "error")
            return prose("Looking for its rollouts…", width, "muted")
        lines = [self._heading(page, width), *self._notes(width)]
        if not (rows := self._rows()):
            return lines + prose("None holds that text." if page.total else "This step has none yet.", width, "muted")
        prompt_width = max(6, (width - FIGURES_WIDTH) * 2 // 5)
        lines.append(self._titles(prompt_width))
        lines += [self._row(rollout, place == self._cursor, prompt_width, width) for place, rollout in rows.items()]
        if self._preview_lines and self._cursor in rows:
            lines += [[]] * (self._wanted().count - len(rows)) + self._preview(rows[self._cursor], width)
        return lines

    def status(self) -> str:
        if self._page is None or self._error:
            return ""
        if not self._is_in_hand():
            return "Reading…"
        return f"{self._cursor + 1}/{self._page.matching}" if self._page.matching else ""

    def offers(self) -> Offers:
        offers: Offers = {}
        if page := self._page:
            if page.matching:
                offers |= {**moving(""), "dialog_accept": "read", "dialog_switch": "best/worst"}
            if len(page.steps) > 1:
                offers |= {"dialog_left": "step", "dialog_right": "step"}
            offers |= {"rollouts_search": "search", "rollouts_sort": "sort", "rollouts_reverse": "reverse"}
        return offers | {"rollouts_again": "read again", "dialog_close": "close"}

    def _change(self, query: Query) -> None:
        self._query = query
        self._cursor = 0
        self._remark = ""
        self._fetch()

    def move(self, rows: int) -> None:
        if self._page:
            self._cursor = max(0, min(self._cursor + rows, self._page.matching - 1))
            self._fetch()

    def on_click(self, event: events.Click) -> None:
        if place := event.get_content_offset(self.body):
            row = place.y - 2 - len(self._notes(self.body.size.width))
            if 0 <= row < len(places := list(self._rows())):
                self.move(places[row] - self._cursor)

    def on_mouse_scroll_down(self) -> None:
        self.move(1)

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)

    def action_dialog_left(self) -> None:
        steps = self._page.steps if self._page else ()
        if earlier := [step for step in steps if step < (self._query.step or 0)]:
            self._change(replace(self._query, step=earlier[-1]))

    def action_dialog_right(self) -> None:
        steps = self._page.steps if self._page else ()
        if later := [step for step in steps if step > (self._query.step or 0)]:
            self._change(replace(self._query, step=later[0]))

    @worker
    async def _read(self, *, as_pair: bool) -> None:
        screen = ConversationScreen(self._reader, replace(self._query, start=self._cursor), as_pair=as_pair)
        await self.app.ask(screen)
        self.move(screen.place - self._cursor)

    def action_dialog_accept(self) -> None:
        self._read(as_pair=False)

    def action_dialog_switch(self) -> None:
        self._read(as_pair=True)

    def action_rollouts_again(self) -> None:
        self._fetch(is_fresh=True)

    def action_rollouts_reverse(self) -> None:
        self._change(replace(self._query, reverse=not self._query.reverse))

    @worker
    async def action_rollouts_sort(self) -> None:
        if order := await self.app.ask(Pick("Sort by", ORDERS, self._query.sort or "reward")):
            self._change(replace(self._query, sort="" if order == "written" else order, reverse=False))

    @worker
    async def action_rollouts_search(self) -> None:
        about = "Text in the conversation or the verifier's output, in any case. Empty shows all."
        if (text := await self.app.ask(Prompt("Search this step", about, self._query.search))) is not None:
            self._change(replace(self._query, search=text))
