"""What every screenful shares: themes, work that is done off the loop, and a crash that shows no secret."""

import contextlib
import os
import signal
import subprocess
import termios
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from textual import events
from textual._styles_cache import StylesCache
from textual.app import App, SuspendNotSupported
from textual.await_complete import AwaitComplete
from textual.message import Message

from rlconsole.config.files import explain
from rlconsole.config.schema import Invalid, check_choice
from rlconsole.config.settings import Config
from rlconsole.config.themes import load_themes
from rlconsole.errors import UserError
from rlconsole.fleet.threads import in_thread
from rlconsole.storage.database import holding_off_transactions, refusing_if_replaced
from rlconsole.ui.widgets.lines import Canvas, Palette

T = TypeVar("T")
Result = TypeVar("Result")
SUSPEND = "ctrl+z"


def _copy_through_tmux(text: str) -> None:
    """By default tmux ignores a program's OSC 52. With -w, from 3.2 on, it sends one of its own to the terminal."""
    for flags in (["-w"], []):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            argv, data = ["tmux", "load-buffer", *flags, "-"], text.encode(errors="replace")
            if subprocess.run(argv, input=data, capture_output=True, timeout=10).returncode == 0:
                return


def _stop_as_job() -> None:
    """What the terminal does on Ctrl-Z. Textual's way would not stop a `make` above us, and hangs with no shell."""
    ours = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGTSTP, signal.SIGCONT)}
    try:
        os.killpg(0, signal.SIGTSTP)
        with contextlib.suppress(termios.error):
            termios.tcdrain(0)  # after `bg`, this stops us again until `fg`
    finally:
        for number, handler in ours.items():
            signal.signal(number, handler)


class Finished(Message):
    def __init__(self, deliver: Callable[[], object]) -> None:
        super().__init__()
        self.deliver = deliver


class ThemedApp(App[Result]):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, config: Config, theme: str = "") -> None:
        self.colourless = bool(os.environ.get("NO_COLOR"))
        if not self.colourless:
            os.environ.pop("NO_COLOR", None)  # Textual would honour even an empty one
        super().__init__(ansi_color=True if self.colourless else None)
        self.config, self.themes = config, load_themes(config.folder)
        try:
            check_choice("theme", config.settings.theme or "dark", self.themes)
        except Invalid as error:
            raise explain(config.folder / "config.yaml", error) from None
        self.use_theme(theme if theme in self.themes else config.settings.theme or "dark")

    def use_theme(self, name: str) -> None:
        self.palette = Palette(self.themes["terminal" if self.colourless else name])
        theme = self.palette.for_textual()
        self.register_theme(theme)
        self.theme = theme.name
        for screen in self.screen_stack:
            for canvas in screen.query(Canvas):
                canvas.redraw()

    def pop_screen(self) -> AwaitComplete:
        # Textual memoises this method, and so keeps the drawn lines of a thousand widgets that are gone.
        getattr(StylesCache.get_inner_outer, "cache_clear", bool)()
        return super().pop_screen()

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        if os.environ.get("TMUX") and not self.is_headless:
            in_thread(lambda: _copy_through_tmux(text))

    def take_key(self, event: events.Key) -> bool:
        take = getattr(self.screen, "take_key", None)
        return bool(take and take(event))

    def _is_the_users(self, key: str) -> bool:
        settings = self.config.settings
        return any(key in keys for keys in (*settings.keys.values(), [one.key for one in settings.commands.values()]))

    async def on_event(self, event: events.Event) -> None:
        # Textual queues keys for each widget, so those typed ahead of a dialog would reach the screen
        # below it. Here each key is finished with, and any dialog that it opens is up, before the next.
        if isinstance(event, events.Key) and not event.is_forwarded and self.screen_stack:
            await self.screen._mounted_event.wait()
            if event.key == SUSPEND and not self._is_the_users(SUSPEND):
                with contextlib.suppress(SuspendNotSupported), self.suspend(), holding_off_transactions():
                    _stop_as_job()
                return
            if self.take_key(event):
                return
        await super().on_event(event)

    def soon(self, work: Callable[[], object]) -> None:
        """Runs `work` on the loop. Safe from any thread."""
        self.post_message(Finished(work))

    def background(
        self, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[UserError], object]
    ) -> None:
        def deliver(future: Future[T]) -> None:
            error = future.exception()
            failed(error) if isinstance(error, UserError) else done(future.result())

        in_thread(lambda: refusing_if_replaced(work)).add_done_callback(
            lambda future: self.soon(lambda: deliver(future))
        )

    def on_finished(self, message: Finished) -> None:
        if self.is_running and self.screen_stack and not self._exit:
            message.deliver()

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, and one of them may hold a passphrase.
        from rich.text import Text

        from rlconsole import faults

        self._exit_renderables.append(
            Text(faults.report(self._exception or RuntimeError()), no_wrap=True, overflow="ignore")
        )
        self._return_code = faults.EXIT_CODE
        self._close_messages_no_wait()
