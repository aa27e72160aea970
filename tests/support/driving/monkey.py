"""A user who presses, clicks, pastes and resizes at random, and who never says yes."""

import collections
import string

from textual import events
from textual.widgets import Input

from rlconsole.ui.dialogs.confirm import Confirm

SIZES = [(20, 5), (20, 60), (200, 5), (33, 9), (60, 16), (80, 24), (80, 24), (120, 36), (200, 60)]
MOVES = ["up", "down", "down", "left", "right", "enter", "enter", "tab", "space"]
RARE = "escape home end pageup pagedown shift+tab backspace delete f1 ctrl+a ctrl+c ctrl+d ctrl+p ctrl+u ctrl+w".split()
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "é名"
WORDS = ["", " ", "0", "-1", "1e999", "nan", "9" * 30, "5-9", "2h", "USR1", "rl", "a,b", "seed=1,2", "A=b", "birch:1"]
WORDS += ["(", "'", "[bold]", "{x}", "{{x}}", "%s", "\\", "\0", "\x1b[31m", "one\ntwo", "名前 e\u0301", "w" * 400]

# "Keep the folder" is an answer too, and is logged.
SAYING_YES = {"confirm_yes", "diff_write", "task_start", "cleanup_keep"}


class Monkey:
    def __init__(self, screen, random):
        self.screen, self.app, self.random = screen, screen.app, random
        self.visited, self.trail = set(), collections.deque(maxlen=80)
        self.wary = True
        deliver = self.app.deliver

        # Judged on arrival, since a dialog may open between the sending of a key and then.
        async def guarded(event):
            if isinstance(event, events.InputEvent) and not event.is_forwarded and self.app.screen_stack:
                if self.wary and self._holds_back(event, self.app.screen):
                    return
                self.visited.add(type(self.app.screen))
            await deliver(event)

        self.app.deliver = guarded

    def _holds_back(self, event, top):
        if isinstance(event, events.MouseEvent):
            return isinstance(top, Confirm) and any(yes.region.contains(event.x, event.y) for yes in top.query("#yes"))
        if isinstance(top.focused, Input):
            return event.character in ("/", "~")  # no typed path leads out of the test's folder
        if event.key == "enter" and top.focused and top.focused.id == "yes":
            return True
        return event.key in top.active_bindings and top.active_bindings[event.key].binding.id in SAYING_YES

    def _mouse(self, *kinds):
        x, y = (self.random.randrange(extent) for extent in self.app.size)
        for kind in kinds:
            self.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, x, y))
        return kinds[0].__name__, x, y

    def _key(self):
        top, pick = self.app.screen, self.random.choice
        offered = [key for name in getattr(top, "offers", dict)() if len(key := self.app.keymap.label(name)) == 1]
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
        if dice < 0.36 and isinstance(self.app.focused, Input):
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
