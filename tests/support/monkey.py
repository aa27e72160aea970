"""A user who presses, clicks, pastes and resizes at random, and who never says yes."""

import collections
import re
import string
import weakref

from textual import events

from rlconsole.ui.cleanup.progress_screen import CleanupScreen
from rlconsole.ui.dialogs.base import Confirm, Page, Typing
from rlconsole.ui.launch.form_screen import LaunchForm

SIZES = [(20, 5), (20, 60), (200, 5), (33, 9), (60, 16), (80, 24), (80, 24), (120, 36), (200, 60)]
MOVES = ["up", "down", "down", "left", "right", "enter", "enter", "tab", "space"]
RARE = "escape home end pageup pagedown shift+tab backspace delete f1 ctrl+a ctrl+c ctrl+d ctrl+p ctrl+u ctrl+w".split()
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "é名"
WORDS = ["", " ", "0", "-1", "1e999", "nan", "9" * 30, "5-9", "2h", "USR1", "rl", "a,b", "seed=1,2", "A=b", "birch:1"]
WORDS += ["(", "'", "[bold]", "{x}", "{{x}}", "%s", "\\", "\0", "\x1b[31m", "one\ntwo", "名前 e\u0301", "w" * 400]


class Monkey:
    def __init__(self, screen, random):
        self.screen, self.app, self.random = screen, screen.app, random
        self.visited, self.trail = set(), collections.deque(maxlen=80)
        self._on_yes = weakref.WeakSet()
        deliver = self.app.on_event

        # Judged on arrival, since a dialog may open between the sending of a key and then.
        async def guarded(event):
            if isinstance(event, events.InputEvent) and not event.is_forwarded and self.app.screen_stack:
                if self.wary and self._holds_back(event, self.app.screen):
                    return
                self.visited.add(type(self.app.screen))
            await deliver(event)

        self.app.on_event, self.wary = guarded, True

    def _holds_back(self, event, top):
        if isinstance(event, events.MouseEvent):
            return isinstance(top, Confirm) and top.footer.region.y == event.y and event.x > top.footer.region.x + 9
        if isinstance(top, Typing | LaunchForm):
            return event.character in ("/", "~")  # no typed path leads out of the test's folder
        if isinstance(top, Confirm):
            if event.key in ("left", "right", "tab", "shift+tab"):
                self._on_yes ^= {top}
            return event.key in ("y", "Y") or (event.key == "enter" and top in self._on_yes)
        if isinstance(top, CleanupScreen) and event.key == "n":  # "keep the folder" is an answer, and is logged
            return True
        return isinstance(top, Page) and event.key == "y" and bool(re.search(r"\by (write|start)", top.keys()))

    def _mouse(self, *kinds):
        x, y = (self.random.randrange(extent) for extent in self.app.size)
        for kind in kinds:
            self.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, x, y))
        return kinds[0].__name__, x, y

    def _key(self):
        top, pick = self.app.screen, self.random.choice
        offered = [word for pair in getattr(top, "keys", str)().split(", ") if len(word := pair.split(" ")[0]) == 1]
        return pick(pick([MOVES, MOVES, RARE, CHARACTERS, offered or CHARACTERS]))

    def _act(self):
        dice = self.random.random()
        if dice < 0.06:
            self.screen.resize(*(size := self.random.choice(SIZES)))
            return size
        if dice < 0.14:
            return self._mouse(events.MouseDown, events.MouseUp)
        if dice < 0.18:
            return self._mouse(self.random.choice([events.MouseScrollDown, events.MouseScrollUp]))
        if dice < 0.36 and isinstance(self.app.screen, Typing | LaunchForm):
            self.app.post_message(events.Paste(word := self.random.choice(WORDS)))
            return "paste", word[:20]
        self.screen.send(key := self._key())
        return key

    async def play(self, count):
        for _ in range(count):
            self.trail.append((type(self.app.screen).__name__, self._act()))
            if self.random.random() < 0.7:  # else the next is typed ahead
                await self.screen.handled()
            if self.random.random() < 0.25:
                self.screen.text()  # draws it all, without waiting for a frame
        await self.screen.handled()
        self.screen.text()
