"""Gives the app one key at a time, so that keys typed ahead of a dialog reach that dialog.

Textual queues a key for the focused widget at once, and looks its binding up only when it has bubbled back. A quick
user's next keys would by then be with the wrong widget.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from textual.app import App
from textual.command import CommandPalette
from textual.dom import DOMNode
from textual.events import Event

PATIENCE_SECONDS = 10


async def _caught_up(node: DOMNode) -> None:
    """Until the node has handled the messages that it has now."""
    reached = asyncio.Event()
    if node.call_later(reached.set):
        await reached.wait()


class TypeAhead:
    """The keys and pastes that wait for their turn."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._settled_on: object = None
        self.waiting: asyncio.Queue[Event] = asyncio.Queue()

    async def in_turn(self) -> AsyncIterator[Event]:
        while True:
            event = await self.waiting.get()
            await self._settle()  # a dialog may have opened by itself
            yield event
            self._settled_on = None
            await self._settle()
            self.waiting.task_done()

    async def _settle(self) -> None:
        """Until the last key has done its work, and any dialog that it opened has the focus."""
        app = self._app
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while self._settled_on != (app.screen, app.focused):
                    self._settled_on = (app.screen, app.focused)
                    await self._bubble()  # the key itself
                    await self._bubble()  # what its action posted, such as a button's Pressed
        except TimeoutError:
            self._settled_on = None  # a key out of turn is better than a dead keyboard

    async def _bubble(self) -> None:
        screen = self._app.screen
        for node in (screen.focused or screen).ancestors_with_self:
            await _caught_up(node)
        if isinstance(screen, CommandPalette):  # it searches in a worker, and Enter must not overtake that
            searches = [worker.wait() for worker in screen.workers if worker.node is screen]
            await asyncio.gather(*searches, return_exceptions=True)
