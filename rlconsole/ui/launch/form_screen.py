"""The launch wizard's form. The rules are checked as you type."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from textual import events

from rlconsole.config.recipes import Key, Recipe
from rlconsole.errors import UserError
from rlconsole.launch.planning.plan import LaunchPlan, LaunchRequest, findings
from rlconsole.launch.planning.planner import UNDECIDED, LaunchPlanner
from rlconsole.launch.planning.values import axes, pairs
from rlconsole.text import plural, visible
from rlconsole.ui.cleanup.wizard_lines import text_rows
from rlconsole.ui.dialogs.base import Page, PickMany
from rlconsole.ui.launch.progress_screen import LaunchScreen, finding_rows
from rlconsole.ui.widgets.lines import Row, fit

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

EXTRAS = {
    "+env": Key("Variables, as NAME=VALUE with spaces between them."),
    "+sweep": Key("A grid of runs, as KEY=A,B with spaces between the keys."),
    "+match": Key("A run whose config this starts from, as wandb:ENTITY/PROJECT/RUN or a folder. Enter reads it."),
}


def _words(name: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise UserError(name, "a quote in it is never closed", "Close it.") from None


class LaunchForm(Page[None]):
    def __init__(self, console: "MainScreen", request: LaunchRequest) -> None:
        super().__init__(f"Launch {request.recipe}")
        self._main, self._request, self._planner = console, request, LaunchPlanner(console.fleet)
        env = [f"{name[4:]}={text}" for name, text in request.given.items() if name.startswith("env.")]
        self._typed = {name: text for name, text in request.given.items() if not name.startswith("env.")}
        self._typed |= {"+env": shlex.join(env)} if env else {}
        self._fields: dict[str, Key] = {}
        self._plans: list[LaunchPlan] = []
        self._error, self._cursor = "", 0
        self._busy = self._stale = self._going_on = False

    def on_mount(self) -> None:
        self._replan()

    @property
    def _field(self) -> str:
        return list(self._fields)[self._cursor]

    def _replan(self) -> None:
        """One at a time, off the loop. What is typed meanwhile is planned next."""
        self._stale = self._busy
        if self._busy:
            return
        typed, request, planner, self._busy = dict(self._typed), self._request, self._planner, True

        def work() -> tuple[Recipe, list[LaunchPlan], str]:
            recipe = planner.recipe(request.recipe)
            try:
                env = pairs(f"env.{word}" for word in _words("env", typed.get("+env", "")))
                sweep = axes(_words("sweep", typed.get("+sweep", "")))
                given = {name: text for name, text in typed.items() if name not in EXTRAS and name not in sweep}
                return recipe, planner.plans(replace(request, given=given | env, sweep=sweep)), ""
            except UserError as error:
                return recipe, [], str(error)

        self._main.app.background(work, self._planned, self._failed)

    def _failed(self, error: UserError) -> None:
        self._busy, self._error = False, str(error)
        self.update()

    def _planned(self, found: tuple[Recipe, list[LaunchPlan], str]) -> None:
        (recipe, plans, self._error), self._busy = found, False
        self._plans = plans or self._plans
        names = [
            *(name for name in recipe.first_keys if name in recipe.keys),
            *(name for name in recipe.keys if name != "retries"),
        ]
        names.append("retries")
        matches = any(key.matches for key in recipe.keys.values())
        self._fields = {name: recipe.keys[name] for name in names}
        self._fields |= {name: key for name, key in EXTRAS.items() if matches or name != "+match"}
        if self._stale:
            self._replan()
        elif self._going_on:
            self._go_on()
        self.update()

    def _go_on(self) -> None:
        self._going_on = self._busy
        if not (self._busy or self.closing or self._error or any(plan.violations for plan in self._plans)):
            self._main.open(LaunchScreen(self._main, self._plans), self._back)

    def _back(self, launched: bool) -> None:
        if launched:
            self.close()
        else:  # a new id, and the checkouts as they are now
            self._planner = LaunchPlanner(self._main.fleet)
            self._replan()

    def _default(self, name: str) -> str:
        return ",".join(dict.fromkeys(plan.values.get(name, "") for plan in self._plans))

    def _field_row(self, name: str, label_width: int, width: int) -> Row:
        here, typed, room = name == self._field, self._typed.get(name), width - label_width - 4
        text = visible(self._default(name) if typed is None else typed)
        text = fit(text, room, keep_end=True) if len(text) > room else text
        value = [(text, "muted" if typed is None else "bold" if here else ""), ("▏" * here, "accent")]
        return [
            ("›" if here else " ", "accent"),
            (fit(name.lstrip("+"), label_width), "primary" if here else ""),
            *value,
        ]

    def rows(self, width: int, height: int) -> list[Row]:
        if not self._fields:
            return text_rows(self._error or "Reading the recipe…", "error" if self._error else "muted", width)
        key = self._fields[self._field]
        about = key.about + f" One of {', '.join(key.choices)}." * bool(key.choices)
        below = text_rows(self._error, "error", width) or finding_rows(self._plans, width)
        if not (self._error or any(plan.violations for plan in self._plans)):
            runs = f" by {plural(len(self._plans), 'run')}" * (len(self._plans) > 1)
            below = [[(f" ✔ No rule is broken{runs}.", "success")], *below]
        help_rows = [*text_rows(about, "muted", width), [], []][:2]
        below = [[(" " + "─" * (width - 2), "muted")], *help_rows, *below[: max(2, height // 2 - 3)]]
        room, names = max(1, height - len(below)), list(self._fields)
        top = max(0, min(self._cursor - room // 2, len(names) - room))
        shown = [self._field_row(name, max(map(len, names)) + 2, width) for name in names[top : top + room]]
        if (more := len(names) - top - room) > 0 and room > 2:
            shown[-1] = [(f" ↓ {more + 1} more", "muted")]
        return [*shown, *below]

    def keys(self) -> str:
        return "enter go on, ↑↓ field, ←→ choose, ctrl+u clear, ctrl+w waive, escape close"

    def _type(self, text: str | None) -> None:
        """None gives the field back to its default."""
        name = self._field
        self._typed = {one: value for one, value in (self._typed | {name: text}).items() if value is not None}
        self._going_on = False
        if name != "+match":
            self._replan()

    def _waive(self) -> None:
        def chosen(names: list[str]) -> None:
            self._request = replace(self._request, waive=tuple(names))
            self._replan()

        rules = [one.rule for kind, one in findings(self._plans) if kind != "warning"]
        later = [name for plan in self._plans[:1] for name in (*plan.recipe.checks, *plan.recipe.lints, UNDECIDED)]
        choices = {name: name for name in (*rules, *later, *self._request.waive)}
        if choices:
            self._main.open(PickMany("Waive, which is recorded", choices, self._request.waive), chosen)

    def take_key(self, event: events.Key) -> bool:
        if self._fields and event.is_printable and event.character:
            self._type(self._typed.get(self._field, "") + event.character)
            self.update()
            return True
        return self.press(event.key)

    def on_paste(self, event: events.Paste) -> None:
        if self._fields:
            self._type(self._typed.get(self._field, "") + " ".join(event.text.splitlines()).strip())
            self.update()

    def press(self, key: str) -> bool:
        if not self._fields:
            return super().press(key)
        name, field = self._field, self._fields[self._field]
        now = self._typed.get(name, self._default(name))
        choices = field.choices or (("no", "yes") if field.type == "switch" else ())
        choices = tuple(self._main.fleet.watchers) if name == "cluster" else choices
        moves = {"down": 1, "tab": 1, "up": -1, "shift+tab": -1}
        if key in ("enter", *moves) and (match := self._typed.get("+match", "").strip()) != self._request.match:
            self._request = replace(self._request, match=match)
            self._replan()
        elif key == "enter":
            self._go_on()
        if key in moves:
            self._cursor = (self._cursor + moves[key]) % len(self._fields)
        elif key in ("left", "right") and choices:
            step = 1 if key == "right" else -1
            self._type(choices[(choices.index(now) + step) % len(choices) if now in choices else 0])
        elif key == "backspace":
            self._type(now[:-1] if now else None)
        elif key == "ctrl+u":
            self._type(None if name in self._typed else "")
        elif key == "ctrl+w":
            self._waive()
        elif key != "enter":
            return super().press(key)
        self.update()
        return True
