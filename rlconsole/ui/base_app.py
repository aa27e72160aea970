"""What the console and the first run share: keys, themes, dialogs, I/O off the loop, and a crash with no secret."""

import asyncio
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

from rich.text import Text
from textual import events
from textual.app import App
from textual.message import Message
from textual.screen import Screen

from rlconsole import faults
from rlconsole.config.formats.files import explain
from rlconsole.config.formats.schema import Invalid, check_choice
from rlconsole.config.settings import Config
from rlconsole.config.themes import load_themes
from rlconsole.errors import UserError
from rlconsole.fleet.threads import in_thread
from rlconsole.storage.database import refusing_if_replaced
from rlconsole.ui import terminal
from rlconsole.ui.keymap import Keymap, bindings
from rlconsole.ui.type_ahead import TypeAhead
from rlconsole.ui.widgets.colours import Colours

P = ParamSpec("P")
T = TypeVar("T")
Result = TypeVar("Result")
_UI = Path(__file__).parent


@dataclass
class Flash(Message):
    """A few words for the main screen's footer. No text takes the last ones away."""

    text: str
    roles: str
    is_news: bool = False
    """It answers no key, and so waits for an answer that is still on view."""


class ThemedApp(App[Result], inherit_bindings=False):
    """The app as screens and widgets know it."""

    CSS_PATH = [_UI / "widgets/widgets.tcss", _UI / "dialogs/dialogs.tcss", *sorted(_UI.glob("*/screens.tcss"))]
    BINDINGS = bindings("app", priority=True)
    ENABLE_COMMAND_PALETTE = False  # the main screen opens it, by an action of the table

    def __init__(self, config: Config, theme: str = "") -> None:
        self.colourless = bool(os.environ.get("NO_COLOR"))
        if not self.colourless:
            os.environ.pop("NO_COLOR", None)  # Textual would honour even an empty one
        super().__init__(ansi_color=True if self.colourless else None)
        self.animation_level = "none"
        self.config = config
        self.themes = load_themes(config.folder)
        self.type_ahead = TypeAhead(self)
        configured_theme = config.settings.theme or "dark"
        try:
            check_choice("theme", configured_theme, self.themes)
            self.keymap = Keymap(config.settings, read_only=config.read_only)
        except Invalid as error:
            raise explain(config.folder / "config.yaml", error) from None
        self.use_theme(theme if theme in self.themes else configured_theme)

    def on_mount(self) -> None:
        self.set_keymap(self.keymap.for_textual())
        self.run_worker(self._feed_keys())

    def use_theme(self, name: str) -> None:
        self.colours = Colours(self.themes["terminal" if self.colourless else name])
        theme = self.colours.for_textual()
        self.register_theme(theme)
        self.theme = theme.name
        for screen in self.screen_stack:
            screen.query("*").refresh()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.type_ahead.waiting.put_nowait(event)
        else:
            await self.deliver(event)

    async def get_ready_for_keys(self) -> None:
        """What is typed meanwhile waits."""

    async def _feed_keys(self) -> None:
        await self.get_ready_for_keys()
        async for event in self.type_ahead.in_turn():
            await self.deliver(event)

    async def deliver(self, event: events.Event) -> None:
        await super().on_event(event)

    def on_app_blur(self, event: events.AppBlur) -> None:
        # A login prompt that opens while the user is in another window must still get the focus.
        event.prevent_default()

    def action_suspend(self) -> None:
        terminal.suspend(self)

    async def ask(self, dialog: Screen[T | None]) -> T | None:
        """Shows the dialog, and gives what it is dismissed with. Only a worker can wait for that."""
        # push_screen_wait would first wait for other things, and a key typed ahead could overtake it.
        return await asyncio.shield(self.push_screen(dialog, wait_for_dismiss=True))

    async def off_loop(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Does I/O in a thread. One of Textual's own threads would keep the console from quitting while it hangs."""
        return await asyncio.wrap_future(in_thread(lambda: refusing_if_replaced(lambda: work(*args, **kwargs))))

    def flash(self, text: str, roles: str = "", *, is_news: bool = False) -> None:
        self.post_message(Flash(text, roles, is_news))

    def complain(self, error: UserError) -> None:
        text = str(error)
        is_plain_word = error.where.islower() and not error.fix
        self.flash(text[:1].upper() + text[1:] if is_plain_word else text, "warning")

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        if os.environ.get("TMUX") and not self.is_headless:
            in_thread(lambda: terminal.copy_through_tmux(text))

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, and one of them may hold a passphrase. It has no public hook.
        report = faults.report(sys.exception() or RuntimeError())
        self.exit(return_code=faults.EXIT_CODE)
        self.panic(Text(report, no_wrap=True, overflow="ignore"))
