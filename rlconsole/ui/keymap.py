"""The one table behind the keys, the footer, the help and the command palette."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rlconsole.config.schema import Invalid, check_choice
from rlconsole.config.settings import Settings

OWN = "commands."
_ARROWS = {"down": "↓", "up": "↑", "left": "←", "right": "→"}


@dataclass(frozen=True)
class Action:
    id: str
    scope: str
    """A scope's actions are the `do_` methods of its widget. Moving goes to whichever has the focus."""
    topic: str
    keys: tuple[str, ...]
    word: str
    """What the footer and the brief help call it."""
    about: str
    changes: bool = False

    @property
    def key_label(self) -> str:
        return _ARROWS.get(self.keys[0], self.keys[0]) if self.keys else ""


def _group(scope: str, topic: str, *rows: tuple[str, str, str, str], changes: bool = False) -> list[Action]:
    return [Action(name, scope, topic, tuple(keys.split()), word, about, changes) for name, keys, word, about in rows]


ACTIONS = (
    *_group(
        "move",
        "Moving",
        ("down", "down j", "down", "Down"),
        ("up", "up k", "up", "Up"),
        ("page_down", "pagedown ctrl+d", "a page", "A page down"),
        ("page_up", "pageup ctrl+u", "a page", "A page up"),
        ("top", "home g", "top", "To the top"),
        ("bottom", "end G", "bottom", "To the bottom"),
        ("right", "right l", "unfold", "Unfold a run, or scroll right"),
        ("left", "left h", "fold", "Fold a run, or scroll left"),
    ),
    *_group(
        "table",
        "Table",
        ("open", "enter", "open", "Go to the pane below"),
        ("filter", "/", "filter", "Filter the runs: every word must match, and !word must not"),
        ("sort", "s", "sort", "Sort by a column"),
        ("reverse", "S", "reverse", "Reverse the order"),
        ("columns", "C", "columns", "Choose the columns"),
        ("mark", "space", "mark", "Mark or unmark the row"),
        ("mark_all", "ctrl+a", "mark all", "Mark every run that is shown"),
    ),
    *_group("console", "Table", ("back", "escape", "back", "Back out of a zoom, a pane, marks or a filter")),
    *_group(
        "table",
        "Jobs",
        ("acknowledge", "A", "acknowledge", "Acknowledge the run's alerts"),
        ("snooze", "Z", "snooze", "Snooze the run's alerts"),
    ),
    *_group(
        "table",
        "Jobs",
        ("cancel", "x", "cancel", "Cancel, queued retries first"),
        ("hold", "H", "hold", "Hold waiting jobs"),
        ("release", "U", "release", "Release held jobs"),
        ("requeue", "R", "requeue", "Requeue running jobs"),
        ("signal", "K", "signal", "Send a signal"),
        ("time_limit", "t", "time limit", "Change the time limit"),
        ("shell", "$", "shell", "Open a shell in the run's allocation"),
        ("again", "u", "resubmit", "Resubmit the run, continue it from a checkpoint, or let it retry"),
        changes=True,
    ),
    *_group("console", "Jobs", ("launch", "b", "launch", "Launch a run from a recipe"), changes=True),
    *_group(
        "table",
        "Results",
        ("compare", "d", "compare", "Compare two runs: config, summary and hardware"),
        ("sweep", "W", "sweep table", "Tabulate the marked runs, or all that are shown"),
        ("cleanup", "c", "clean up", "Publish a finished SkyRL run, and then free its disk"),
    ),
    *_group(
        "console",
        "Results",
        ("cleanups", "V", "cleanups", "List every cleanup, or start one on a folder"),
        ("ledger", "D", "ledger", "Show the ledger's diff, to accept or skip each change"),
    ),
    *_group(
        "table",
        "Results",
        ("note", "M", "ledger note", "Add a note to the run's ledger row"),
        ("sync", "y", "sync", "Fetch the run's folder, or some checkpoints"),
        ("benchmark", "B", "benchmark", "Benchmark pinned checkpoints, one at a time"),
        changes=True,
    ),
    *_group(
        "console",
        "Panes",
        ("next_pane", "]", "next pane", "Next pane"),
        ("previous_pane", "[", "previous pane", "Previous pane"),
        ("switch_focus", "tab shift+tab", "table/pane", "Switch between the table and the pane"),
        ("zoom", "z", "full screen", "Fill the screen with what has the focus"),
    ),
    *_group(
        "log",
        "Log",
        ("search", "/", "search", "Search the log"),
        ("next_match", "n", "next match", "Next match"),
        ("previous_match", "N", "match before", "Previous match"),
        ("filter_lines", "&", "filter", "Show lines that match a pattern, and hide those that match !pattern"),
        ("next_error", "e", "error", "Next error"),
        ("previous_error", "E", "error before", "Previous error"),
        ("follow", "f", "follow", "Follow the end, or stop"),
        ("wrap", "w", "wrap", "Wrap long lines"),
        ("stream", "o", "stdout/stderr", "Switch between stdout and stderr"),
        ("previous_link", "<", "older log", "The chain's previous log"),
        ("next_link", ">", "newer log", "The chain's next log"),
        ("pager", "v", "pager", "Open the log in your pager"),
    ),
    *_group(
        "chart",
        "Chart",
        ("metric", "m", "metric", "Chart another metric"),
        ("age", "a", "age", "Chart trajectory age, or the reward again"),
        ("zoom_in", "+ =", "zoom in", "Zoom the chart in; left and right then pan"),
        ("zoom_out", "-", "zoom out", "Zoom the chart out"),
        ("range", "#", "range", "Zoom the chart to a range"),
        ("log_scale", "Y", "log scale", "Use a log scale"),
        ("time_axis", "X", "time/steps", "Chart against time, or against steps"),
    ),
    *_group(
        "console",
        "Console",
        ("refresh", "r", "poll now", "Poll every cluster now"),
        ("login", "L", "log in", "Log in where a login is needed"),
        ("clusters", "i", "clusters", "Show each cluster's state, and the fix for its trouble"),
        ("timeline", "O", "overnight", "Show what happened overnight"),
        ("capacity", "P", "free GPUs", "Show the free GPUs of each partition"),
        ("command_log", "!", "command log", "Show the command log"),
        ("theme", "T", "theme", "Choose a theme"),
        ("palette", ": ctrl+p", "commands", "Find a command by name"),
        ("help", "?", "help", "Show the keys"),
        ("quit", "q ctrl+c", "quit", "Quit"),
    ),
)


def configured(settings: Settings, *, read_only: bool) -> tuple[Action, ...]:
    """A key that the user gives to one action is taken from every other."""
    own = [Action(OWN + name, "table", "Yours", (), name, name, one.changes) for name, one in settings.commands.items()]
    keys = settings.keys | {OWN + name: (command.key,) for name, command in settings.commands.items()}
    by_id = {action.id: action for action in (*ACTIONS, *own)}
    for name, chosen in keys.items():
        check_choice(f"keys.{name}", name, by_id)
        if not all(key and " " not in key for key in chosen):
            raise Invalid(f"keys.{name}", "is not a key", "Write it as x, ctrl+x or space, and several as a list.")
    taken = {key for chosen in keys.values() for key in chosen}
    return tuple(
        replace(action, keys=keys.get(action.id, tuple(key for key in action.keys if key not in taken)))
        for action in by_id.values()
        if not (read_only and action.changes)
    )


def for_key(actions: Iterable[Action], pressed: Sequence[str | None], scopes: Sequence[str]) -> Action | None:
    found = [one for one in actions if one.scope in scopes and any(key in one.keys for key in pressed)]
    return min(found, key=lambda one: scopes.index(one.scope), default=None)
