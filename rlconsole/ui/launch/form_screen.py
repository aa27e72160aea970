"""The launch wizard's form. The rules are checked as you type."""

import asyncio
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Label

from rlconsole.config.recipes import Key, Recipe
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch.planning.plan import LaunchPlan, LaunchRequest, findings
from rlconsole.launch.planning.planner import UNDECIDED, LaunchPlanner
from rlconsole.launch.planning.values import axes, pairs
from rlconsole.text import plural, visible
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.dialogs.pick import PickMany
from rlconsole.ui.keymap import bindings
from rlconsole.ui.launch.form_field import FormField
from rlconsole.ui.launch.progress_screen import LaunchScreen, finding_lines
from rlconsole.ui.widgets.lines import Line, prose
from rlconsole.ui.workers import worker

EXTRAS = {
    "+env": Key("Variables, as NAME=VALUE with spaces between them."),
    "+sweep": Key("A grid of runs, as KEY=A,B with spaces between the keys."),
    "+match": Key("A run whose config this starts from, as wandb:ENTITY/PROJECT/RUN or a folder. Enter reads it."),
}
HELP_LINES = 2


def _words(name: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise UserError(name, "a quote in it is never closed", "Close it.") from None


def _as_fields(given: Mapping[str, str]) -> dict[str, str]:
    """The variables share one field."""
    typed = {name: text for name, text in given.items() if not name.startswith("env.")}
    if variables := [f"{name.removeprefix('env.')}={text}" for name, text in given.items() if name not in typed]:
        typed["+env"] = shlex.join(variables)
    return typed


def _plans(planner: LaunchPlanner, request: LaunchRequest, typed: Mapping[str, str]) -> list[LaunchPlan]:
    variables = pairs(f"env.{word}" for word in _words("env", typed.get("+env", "")))
    sweep = axes(_words("sweep", typed.get("+sweep", "")))
    given = {name: text for name, text in typed.items() if name not in EXTRAS and name not in sweep}
    return planner.plans(replace(request, given=given | variables, sweep=sweep))


def _keys_in_order(recipe: Recipe) -> dict[str, Key]:
    first = [name for name in recipe.first_keys if name in recipe.keys]
    names = [*first, *(name for name in recipe.keys if name != "retries"), "retries"]
    can_match = any(key.matches for key in recipe.keys.values())
    extras = {name: key for name, key in EXTRAS.items() if can_match or name != "+match"}
    return {name: recipe.keys[name] for name in names} | extras


class FormScreen(Page[None]):
    """A field for each of a recipe's keys, and below them the rules that their values break."""

    BINDINGS = bindings("form", priority=True)  # ahead of the field's own

    def __init__(self, fleet: Fleet, request: LaunchRequest) -> None:
        super().__init__(f"Launch {request.recipe}")
        self._fleet = fleet
        self._request = request
        self._planner = LaunchPlanner(fleet)
        self._typed = _as_fields(request.given)
        self._keys: dict[str, Key] = {}
        self._fields: dict[FormField, Label] = {}
        self._form = VerticalScroll(can_focus=False)
        self._plans: list[LaunchPlan] = []
        self._planning = asyncio.Lock()
        self._planned: object = None
        self._error = ""

    def parts(self) -> Iterable[Widget]:
        return [self._form, self.body]

    def on_mount(self) -> None:
        self._replan()

    def complain(self, error: UserError) -> None:
        self._error = str(error)

    @property
    def _field(self) -> FormField | None:
        return self.focused if isinstance(self.focused, FormField) else None

    def _choices(self, name: str, key: Key) -> tuple[str, ...]:
        if name == "cluster":
            return tuple(self._fleet.watchers)
        return key.choices or (("no", "yes") if key.type == "switch" else ())

    async def _lay_out(self, keys: dict[str, Key]) -> None:
        await self._form.remove_children()
        fields = [FormField(name, self._typed.get(name), self._choices(name, key)) for name, key in keys.items()]
        labels = {field: Label() for field in fields}
        await self._form.mount_all(widget for field in fields for widget in (labels[field], field))
        self._form.styles.max_height = len(fields) + 1  # a field's help stays near it
        self._keys = keys
        self._fields = labels
        self.set_focus(fields[0])
        self._show_labels()

    def _show_labels(self) -> None:
        for field, label in self._fields.items():
            text = Content(("›" if field is self.focused else " ") + visible(field.key.lstrip("+")))
            if text != label.content:
                label.update(text)
                label.set_class(field is self.focused, "current")

    def _inputs(self) -> tuple[LaunchPlanner, LaunchRequest, dict[str, str]]:
        """A run to match is read only once its field is left, and is then in the request."""
        return self._planner, self._request, {name: text for name, text in self._typed.items() if name != "+match"}

    async def _plan(self) -> None:
        """One at a time. What is typed meanwhile is planned next."""
        async with self._planning:
            inputs = self._inputs()
            if inputs == self._planned:
                return
            self._planned = inputs
            keys = _keys_in_order(await self.app.off_loop(self._planner.recipe, self._request.recipe))
            if keys != self._keys:
                await self._lay_out(keys)
            self._plans = await self.app.off_loop(_plans, *inputs)
            self._error = ""
            for field in self._fields:
                field.show_default(",".join(dict.fromkeys(plan.values.get(field.key, "") for plan in self._plans)))

    @worker
    async def _replan(self) -> None:
        await self._plan()

    @property
    def _is_sound(self) -> bool:
        return bool(self._plans) and not self._error and not any(plan.violations for plan in self._plans)

    def lines(self, width: int) -> list[Line]:
        if (field := self._field) is None:
            return prose(self._error, width, "error") or prose("Reading the recipe…", width, "muted")
        key = self._keys.get(field.key, Key(""))
        about = f"{key.about} One of {', '.join(key.choices)}." if key.choices else key.about
        help_lines = [*prose(about, width, "muted"), [], []][:HELP_LINES]
        verdict = prose(self._error, width, "error") or finding_lines(self._plans, width)
        if self._is_sound:
            runs = f" by {plural(len(self._plans), 'run')}" if len(self._plans) > 1 else ""
            verdict.insert(0, [(f" ✔ No rule is broken{runs}.", "success")])
        return [[(" " + "─" * (width - 2), "muted")], *help_lines, *verdict]

    def offers(self) -> Offers:
        if (field := self._field) is None or field not in self._fields:
            return super().offers()
        offers = {"dialog_accept": "go on", "form_previous": "field", "form_next": "field"}
        if field.choices:
            offers |= {"form_previous_choice": "choose", "form_next_choice": "choose"}
        return offers | {"form_clear": "clear", "form_waive": "waive", "dialog_close": "close"}

    def on_descendant_focus(self) -> None:
        self._show_labels()
        self.redraw()

    def on_input_changed(self, event: FormField.Changed) -> None:
        field = event.input
        assert isinstance(field, FormField)
        if field.given == self._typed.get(field.key):
            return
        if field.given is None:
            del self._typed[field.key]
        else:
            self._typed[field.key] = field.given
        self._replan()

    def _read_match(self) -> bool:
        """Whether there is a new run to match, which is then read."""
        match = self._typed.get("+match", "").strip()
        if match == self._request.match:
            return False
        self._request = replace(self._request, match=match)
        self._replan()
        return True

    def action_form_next(self) -> None:
        self._read_match()
        self.focus_next()

    def action_form_previous(self) -> None:
        self._read_match()
        self.focus_previous()

    def action_form_next_choice(self) -> None:
        if self._field:
            self._field.choose(1)

    def action_form_previous_choice(self) -> None:
        if self._field:
            self._field.choose(-1)

    def action_form_clear(self) -> None:
        if self._field:
            self._field.give("" if self._field.given is None else None)

    @worker
    async def action_form_waive(self) -> None:
        names = [finding.rule for kind, finding in findings(self._plans) if kind != "warning"]
        if self._plans:
            names += [*self._plans[0].recipe.checks, *self._plans[0].recipe.lints, UNDECIDED]
        labels = {name: name for name in (*names, *self._request.waive)}
        if not labels:
            return
        waived = await self.app.ask(PickMany("Waive, which is recorded", labels, self._request.waive))
        if waived is not None:
            self._request = replace(self._request, waive=tuple(waived))
            await self._plan()

    @worker
    async def action_dialog_accept(self) -> None:
        if self._read_match():
            return
        inputs = self._inputs()
        await self._plan()
        if inputs != self._inputs() or not (self._is_sound and self.is_active):
            return
        if await self.app.ask(LaunchScreen(self._fleet, self._plans)):
            self.close()
        else:  # a new id, and the checkouts as they are now
            self._planner = LaunchPlanner(self._fleet)
            await self._plan()
