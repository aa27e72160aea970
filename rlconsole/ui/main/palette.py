"""Textual's command palette, on the table of actions."""

from functools import partial
from typing import Any, cast

from textual.command import CommandPalette, Hit, Hits, Provider
from textual.content import Content
from textual.widgets import Input

from rlconsole.text import visible
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.dialogs.pick import fuzzy
from rlconsole.ui.keymap import bindings, is_in_dialog


class ActionProvider(Provider):
    """The main screen's actions, each with its key."""

    async def search(self, query: str) -> Hits:
        keymap = cast("ThemedApp[Any]", self.app).keymap
        labels = {
            name: visible(f"{keymap.label(name):<8}{action.about}")
            for name, action in keymap.actions.items()
            if not is_in_dialog(action) and action.scope != "move" and name != "palette"
        }
        for rank, name in enumerate(fuzzy(query, labels)):
            perform = partial(self.app.run_action, f"perform({name!r})", self.screen)
            yield Hit(1 / (1 + rank), Content(labels[name]), perform, labels[name])

    async def discover(self) -> Hits:
        async for hit in self.search(""):
            yield hit


class Palette(CommandPalette):
    """Finds a command by name."""

    BINDINGS = [binding for binding in bindings("dialog") if getattr(binding, "id", "") == "dialog_close"]

    def __init__(self) -> None:
        super().__init__([ActionProvider], placeholder="type to narrow")

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False

    async def action_dialog_close(self) -> None:
        await self.run_action("escape")
