"""Turns the table of actions and the user's `keys` into Textual's bindings and its keymap."""

from collections.abc import Iterable
from dataclasses import replace

from textual.binding import Binding, BindingType

from rlconsole.config.formats.schema import Invalid, check_choice
from rlconsole.config.settings import Settings
from rlconsole.ui.actions import ACTIONS, DIALOG_ACTIONS, Action

OWN = "commands."
"""Starts the id of a command of the user's own."""
ARROWS = {"down": "↓", "up": "↑", "left": "←", "right": "→"}
_DIALOG_SCOPES = {action.scope for action in DIALOG_ACTIONS}
_NO_KEY = "unbound"  # Textual ignores an empty entry of a keymap


def textual_keys(keys: Iterable[str]) -> str:
    """As a list of Textual's names for them, such as `slash,ctrl+f`."""
    made = Binding.make_bindings(Binding(key.replace(",", "comma"), "") for key in keys)
    return ",".join(binding.key for binding in made) or _NO_KEY


def bindings(scope: str, *, priority: bool = False) -> list[BindingType]:
    """For a dialog that has the scope's `action_` methods."""
    chosen = [action for action in ACTIONS if action.scope == scope]
    return [Binding(textual_keys(action.keys), action.id, id=action.id, priority=priority) for action in chosen]


def main_bindings(*scopes: str) -> list[BindingType]:
    """These work wherever the focus is, so the main screen passes each on. The first scope wins a key."""
    chosen = [action for scope in scopes for action in ACTIONS if action.scope == scope]
    return [Binding(textual_keys(action.keys), f"screen.perform({action.id!r})", id=action.id) for action in chosen]


def is_in_dialog(action: Action) -> bool:
    return action.scope in _DIALOG_SCOPES


def _compete(first: Action, second: Action) -> bool:
    """Whether both are on one screen."""
    if "app" in (first.scope, second.scope):
        return True
    return first.scope == second.scope or not (is_in_dialog(first) or is_in_dialog(second))


class Keymap:
    """The actions that this console has, with their keys. A key given to one is taken from the others on its screen."""

    def __init__(self, settings: Settings, *, read_only: bool) -> None:
        actions = {action.id: action for action in ACTIONS}
        given = dict(settings.keys)
        for name, command in settings.commands.items():
            actions[OWN + name] = Action(OWN + name, "jobs", "Yours", (), name, name, command.changes)
            given[OWN + name] = (command.key,)
        for name, keys in given.items():
            check_choice(f"keys.{name}", name, actions)
            if not all(key and not any(map(str.isspace, key)) for key in keys):
                raise Invalid(f"keys.{name}", "is not a key", "Write it as x, ctrl+x or space, and several as a list.")

        def keys_of(action: Action) -> tuple[str, ...]:
            taken = {key for name, keys in given.items() if _compete(action, actions[name]) for key in keys}
            return given.get(action.id, tuple(key for key in action.keys if key not in taken))

        self._keys = {name: keys_of(action) for name, action in actions.items()}
        self.actions = {
            name: replace(action, keys=self._keys[name])
            for name, action in actions.items()
            if not (read_only and action.changes)
        }

    def label(self, action_id: str) -> str:
        """Its first key, or nothing."""
        keys = self.actions[action_id].keys if action_id in self.actions else ()
        return ARROWS.get(keys[0], keys[0]) if keys else ""

    def for_textual(self) -> dict[str, str]:
        """What differs from the defaults, and whatever shares a key with that, which Textual would unbind."""
        changed = [action for action in ACTIONS if self._keys[action.id] != action.keys]
        shared = {key for action in changed for key in action.keys}
        return {action.id: textual_keys(self._keys[action.id]) for action in ACTIONS if shared & set(action.keys)}
