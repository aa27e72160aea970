"""The console under Textual's pilot, read back as text."""

import asyncio
import contextlib

from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key, key_to_character

from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.login_prompts import Questions
from rlconsole.oncall.service import OnCall
from rlconsole.ui.app import ConsoleApp
from rlconsole.ui.cleanup.actions import CleanupActions
from tests.support import eventually


class Screen:
    def __init__(self, pilot, fleet):
        self.pilot = pilot
        self.app = pilot.app
        self.fleet = fleet
        self.rows = fleet and self.app.watched.rows
        self._working = 0
        off_loop = self.app.off_loop

        async def counted(*args, **kwargs):
            self._working += 1
            try:
                return await off_loop(*args, **kwargs)
            finally:
                self._working -= 1

        self.app.off_loop = counted

    async def handled(self):
        """Until the app has dealt with all that was posted to it. Much quicker than the pilot's wait for idleness."""
        reached = asyncio.Event()
        self.app.call_later(reached.set)
        for stage in (reached.wait, self.app.type_ahead.waiting.join):
            waiting = asyncio.create_task(stage())
            while not waiting.done():
                assert self.app.is_running and not self.app._exception, "the app has ended"
                await asyncio.wait([waiting], timeout=0.1)

    async def settle(self):
        """Until what the keys have started off the loop has come back, and what that has started."""
        while True:
            await self.handled()
            await self.pilot._wait_for_screen()
            if not self._working:
                return
            await self.wait(lambda: not self._working or self.app._exception)

    def resize(self, width, height):
        size = self.app._driver._size = Size(width, height)
        self.app.post_message(events.Resize(size, size))

    def send(self, *keys):
        """Types ahead, as a quick user does."""
        for key in keys:
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(events.Key(name, key if len(key) == 1 else key_to_character(name)))

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def see(self, *texts):
        await self.wait(lambda: all(text in self.text() for text in texts))

    async def lose(self, text):
        await self.wait(lambda: text not in self.text())

    async def wait(self, condition):
        return await eventually(condition, seconds=60, describe=self.text)

    async def press(self, *keys):
        self.send(*keys)
        await self.handled()
        await self.pilot.pause()

    async def answer(self, key, text):
        await self.press(key, "ctrl+u", *text, "enter")

    async def select(self, name):
        await self.wait(lambda: any(row.run.name == name for row in self.rows.shown))
        await self.press("home")
        while self.rows.selected.run.name != name:
            self.send("down" if self.rows.cursor < len(self.rows.shown) - 1 else "home")
            await self.handled()
        await self.pilot.pause()

    @property
    def cleanups(self):
        return self.app.main.query_one(CleanupActions).cleanups


@contextlib.asynccontextmanager
async def console(config, size=(140, 36), *, loaded=False, typed=""):
    """With `loaded`, every log is read before the first frame, so the screen has no history that timing could alter."""
    questions = Questions()
    with Fleet(config, questions.ask) as fleet, contextlib.closing(OnCall(fleet)) as oncall:
        fleet.start()
        await eventually(lambda: not loaded or all(view.complete for view in fleet.views.values()), seconds=120)
        app = ConsoleApp(fleet, questions, oncall)
        for key in typed:
            app.type_ahead.waiting.put_nowait(events.Key(key, key))
        async with app.run_test(size=size) as pilot:
            screen = Screen(pilot, fleet)
            await screen.wait(lambda: pilot.app.main.features)
            if loaded:
                await screen.settle()
            yield screen
