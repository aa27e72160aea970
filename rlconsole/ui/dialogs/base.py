"""Modal questions. Escape always leaves, and a confirmation starts on no."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Input, OptionList

from rlconsole.errors import UserError
from rlconsole.text import visible
from rlconsole.ui.main.bars import Footer
from rlconsole.ui.panes.base import Scroller
from rlconsole.ui.widgets.lines import Row, folded, width_of

T = TypeVar("T")
Text = Callable[[int], list[Row]]
_SCROLL = {
    "down": 1,
    "j": 1,
    "up": -1,
    "k": -1,
    "pagedown": 10,
    "space": 10,
    "ctrl+d": 10,
    "pageup": -10,
    "ctrl+u": -10,
    "end": 10**9,
    "G": 10**9,
    "home": -(10**9),
    "g": -(10**9),
}


def paragraphs(text: str, roles: str = "") -> Text:
    return lambda width: [[(f" {line}", roles)] for part in text.split("\n") for line in folded(part, width - 2)]


class Body(Scroller):
    def __init__(self, text: Text) -> None:
        super().__init__()
        self._text = text

    def rows(self, width: int) -> list[Row]:
        return self._text(width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return min(len(self._text(width)), max(1, viewport.height - 8))


class Dialog(ModalScreen[None], Generic[T]):
    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog > Vertical {
        width: 90; max-width: 100%; height: auto; max-height: 100%;
        border: round $primary; border-title-style: bold; background: $background;
    }
    Dialog.danger > Vertical { border: round $error; }
    Dialog Body { height: auto; margin-bottom: 1; }
    Dialog Input { margin: 0 1 1 1; background: $surface; }
    Dialog Input:ansi > .input--cursor { background: ansi_default !important; color: ansi_default !important; }
    Dialog OptionList {
        margin: 0 1 1 1; background: $background; scrollbar-size-vertical: 1;
        scrollbar-background: $surface; scrollbar-color: $primary;
    }
    """
    KEYS: ClassVar[str] = "escape close"

    def __init__(self, title: str, text: Text | None = None) -> None:
        super().__init__()
        self._title = title
        self.body = Body(text) if text else None
        self.footer = Footer(self.footer_row)
        self.closing = False
        self.then: Callable[[T | None], object] = lambda result: None

    def compose(self) -> ComposeResult:
        box = Vertical(*([self.body] if self.body else []), *self.parts(), self.footer)
        box.border_title = Content(visible(self._title))
        yield box

    def parts(self) -> list[Widget]:
        return []

    def on_resize(self) -> None:
        for options in self.query(OptionList):
            options.styles.max_height = max(1, self.size.height - (10 if self.body else 8))

    def keys(self) -> str:
        return self.KEYS

    def footer_row(self, width: int) -> Row:
        pairs = [pair.split(" ", 1) for pair in self.keys().split(", ")]
        row = [span for key, word in pairs for span in ((f" {key}", "primary bold"), (f" {word} ", "muted"))]
        while len(row) > 2 and width_of(row) > width + 1:  # the way out comes last, and stays
            del row[-4:-2]
        return row

    def close(self, result: T | None = None) -> None:
        """Safe to call twice, and while another dialog is on top."""
        already, self.closing = self.closing, True
        if not already:
            self.on_screen_resume()
            self.then(result)

    def on_screen_resume(self) -> None:
        if self.closing and self.app.screen is self:
            self.app.pop_screen()

    def take_key(self, event: events.Key) -> bool:
        return self.press("escape" if event.key == "q" else event.key)

    def press(self, key: str) -> bool:
        if key in ("escape", "ctrl+c"):
            self.close()
        elif self.body and key in _SCROLL and not isinstance(self, Typing):
            self.body.scroll_rows(_SCROLL[key])
            self.body.redraw()
        else:
            return False
        return True


class Page(Dialog[T]):
    """Fills the screen, and is drawn afresh from its state."""

    DEFAULT_CSS = """
    Page > Vertical { width: 100%; max-width: 100%; height: 100%; }
    Page > Vertical > Body { height: 1fr; margin-bottom: 0; }
    """

    def __init__(self, title: str) -> None:
        super().__init__(title, lambda width: self.rows(width, self.app.size.height - 3))

    def rows(self, width: int, height: int) -> list[Row]:
        raise NotImplementedError

    def retitle(self, title: str) -> None:
        if title != self._title and self.is_attached:
            self._title = title
            self.query_one(Vertical).border_title = Content(visible(title))

    def update(self) -> None:
        if self.body and self.is_attached:
            self.body.redraw()
            self.footer.redraw()


class Notice(Dialog[None]):
    def press(self, key: str) -> bool:
        return super().press("escape" if key in ("enter", "question_mark") else key)


class Confirm(Dialog[bool]):
    def __init__(self, title: str, text: Text, verb: str) -> None:
        super().__init__(title, text)
        self._verb, self._yes = verb, False
        self.add_class("danger")

    def footer_row(self, width: int) -> Row:
        no, yes = ("muted", "error bold reverse") if self._yes else ("bold reverse", "muted")
        return [(" ", ""), (" n  No ", no), ("  ", ""), (f" y  {self._verb} ", yes)]

    def press(self, key: str) -> bool:
        if key in ("y", "Y", "n", "N", "enter"):
            self.close(self._yes if key == "enter" else key in ("y", "Y"))
        elif key in ("left", "right", "tab", "shift+tab"):
            self._yes = not self._yes
            self.footer.redraw()
        else:
            return super().press(key)
        return True

    def on_click(self, event: events.Click) -> None:
        if event.widget is self.footer and (x := event.screen_x - self.footer.region.x) < 15 + len(self._verb):
            self.close(x > 9)


class Typing(Dialog[str]):
    """Edits its field at once, so that Enter always sees every key that was typed before it."""

    field: Input

    def take_key(self, event: events.Key) -> bool:
        field = self.field
        if event.is_printable and event.character:
            field.replace(event.character, *field.selection)
        elif event.key == "backspace":
            field.action_delete_left()
        elif event.key == "ctrl+u":
            field.clear()
        else:
            return self.press(event.key)
        return True


def _field(value: str = "", **options: Any) -> Input:
    field = Input(value, compact=True, select_on_focus=False, **options)
    field.cursor_blink = False
    return field


class Prompt(Typing):
    KEYS = "enter accept, escape close"

    def __init__(
        self,
        title: str,
        text: str,
        value: str = "",
        *,
        secret: bool = False,
        check: Callable[[str], object] | None = None,
    ) -> None:
        super().__init__(title, paragraphs(text))
        self.field = _field(value, password=secret)
        self._check, self._complaint = check, ""

    def parts(self) -> list[Widget]:
        return [self.field]

    def footer_row(self, width: int) -> Row:
        return [(f" {self._complaint}", "error")] if self._complaint else super().footer_row(width)

    def accept(self) -> None:
        try:
            if self._check:
                self._check(self.field.value)
        except UserError as error:
            self._complaint = visible(f"{error.cause[:1].upper()}{error.cause[1:]}. {error.fix}")
            self.footer.redraw()
        else:
            self.close(self.field.value)

    def press(self, key: str) -> bool:
        if key == "enter":
            self.accept()
            return True
        return super().press(key)


class Options(OptionList, can_focus=False):
    def step(self, key: str) -> None:
        """A single step goes round the ends."""
        if count := self.option_count:
            index = (self.highlighted or 0) + _SCROLL[key]
            self.highlighted = index % count if abs(_SCROLL[key]) == 1 else max(0, min(index, count - 1))

    def get_visual_style(self, *component_classes: str, partial: bool = False) -> Style:
        """A stylesheet's `reverse` is lost here, and a theme without shades has no other way to show the choice."""
        style = super().get_visual_style(*component_classes, partial=partial)
        chosen = "option-list--option-highlighted" in component_classes
        return style + Style(reverse=True) if chosen and self.app.current_theme.ansi else style

    def on_click(self, event: events.Click) -> None:
        if event.style.meta.get("option", 0) >= self.option_count:  # the list was narrowed since it was drawn
            event.prevent_default()


class Pick(Typing):
    """One of many, narrowed by typing."""

    KEYS = "enter choose, escape close"

    def __init__(self, title: str, choices: dict[str, str], current: str = "", about: str = "") -> None:
        super().__init__(title, paragraphs(about) if about else None)
        self._choices = {key: visible(label) for key, label in choices.items()}
        self._shown, self._query, self._entered = list(choices), "", False
        self.field = _field(placeholder="type to narrow")
        self._list = Options(*map(Content, self._choices.values()), compact=True)
        self._list.highlighted = self._shown.index(current) if current in choices else 0 if choices else None

    def parts(self) -> list[Widget]:
        return [self.field, self._list]

    def _narrow(self) -> None:
        self._query = self.field.value
        self._shown = fuzzy(self._query, self._choices)
        self._list.set_options([Content(self._choices[key]) for key in self._shown])
        self._list.highlighted = 0 if self._shown else None

    def on_input_changed(self) -> None:
        if self.field.value != self._query:
            self._narrow()

    def offer(self, choices: dict[str, str]) -> None:
        """For choices that had to be read first. What was typed meanwhile counts, Enter too."""
        if not self.closing:
            self._choices = {key: visible(label) for key, label in choices.items()}
            self._narrow()
            if self._entered:
                self.press("enter")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option in self._list.options:
            self.close(self._shown[event.option_index])

    def press(self, key: str) -> bool:
        self.on_input_changed()
        self._entered = key == "enter"
        if key == "enter" and self._list.highlighted is not None:
            self.close(self._shown[self._list.highlighted])
        elif key in ("up", "down", "pageup", "pagedown"):
            self._list.step(key)
        elif key != "enter":
            return super().press(key)
        return True


def fuzzy(query: str, choices: dict[str, str]) -> list[str]:
    """Those that hold the query's letters in order: whole words first, then the closest together."""
    letters, ranked = query.lower().replace(" ", ""), []
    for key, label in choices.items():
        text, places = label.lower(), [-1]
        for letter in letters:
            places.append(text.find(letter, places[-1] + 1))
        whole, span = text.find(query.lower()), places[-1] - places[min(1, len(letters))]
        if whole >= 0 or (-1 not in places[1:] and span <= 4 * len(letters)):
            ranked.append(((0, whole) if whole >= 0 else (1, span), key))
    return [key for _, key in sorted(ranked, key=lambda pair: pair[0])]


class PickMany(Dialog[list[str]]):
    KEYS = "space toggle, enter accept, escape close"

    def __init__(self, title: str, choices: dict[str, str], chosen: Sequence[str]) -> None:
        super().__init__(title)
        self._choices, self._chosen = choices, set(chosen)
        self._list = Options(*map(self._label, choices), compact=True)
        self._list.highlighted = 0

    def _label(self, key: str) -> Content:
        return Content(f"[{'x' if key in self._chosen else ' '}] {visible(self._choices[key])}")

    def parts(self) -> list[Widget]:
        return [self._list]

    def _toggle(self, index: int) -> None:
        key = list(self._choices)[index]
        self._chosen ^= {key}
        self._list.replace_option_prompt_at_index(index, self._label(key))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._toggle(event.option_index)

    def press(self, key: str) -> bool:
        if key == "enter":
            self.close([one for one in self._choices if one in self._chosen])
        elif key == "space" and self._choices:
            self._toggle(self._list.highlighted or 0)
        elif key in _SCROLL:
            self._list.step(key)
        else:
            return super().press(key)
        return True
