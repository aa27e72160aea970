"""The one table of actions. The keys, the footers, the help and the command palette are all made from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Action:
    """Something that a key does."""

    id: str
    scope: str
    """Names the widget or screen whose `action_ID` method does it. A `move` goes to whichever has the focus."""
    topic: str
    """Its heading in the help."""
    keys: tuple[str, ...]
    word: str
    """What the main screen's footer and the brief help call it."""
    about: str
    changes: bool = False
    """`--read-only` removes it."""


def _group(scope: str, topic: str, *rows: tuple[str, str, str, str], changes: bool = False) -> list[Action]:
    return [Action(name, scope, topic, tuple(keys.split()), word, about, changes) for name, keys, word, about in rows]


def _in_dialog(scope: str, topic: str, *rows: tuple[str, str, str], changes: bool = False) -> list[Action]:
    """A dialog words its own footer."""
    return _group(scope, topic, *((name, keys, "", about) for name, keys, about in rows), changes=changes)


MAIN_ACTIONS = (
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
    *_group("main", "Table", ("open", "enter", "open", "Go to the pane below")),
    *_group(
        "table",
        "Table",
        ("filter", "/", "filter", "Filter the runs: every word must match, and !word must not"),
        ("sort", "s", "sort", "Sort by a column"),
        ("reverse", "S", "reverse", "Reverse the order"),
        ("columns", "C", "columns", "Choose the columns"),
        ("mark", "space", "mark", "Mark or unmark the row"),
        ("mark_all", "ctrl+a", "mark all", "Mark every run that is shown"),
    ),
    *_group(
        "team",
        "Table",
        ("whose", "J", "whose runs", "Show other users' runs, or an account's"),
        ("older", "", "older runs", "Search older runs"),
    ),
    *_group("main", "Table", ("back", "escape", "back", "Back out of a zoom, a pane, marks or a filter")),
    *_group(
        "alerts",
        "Jobs",
        ("acknowledge", "A", "acknowledge", "Acknowledge the run's alerts"),
        ("snooze", "Z", "snooze", "Snooze the run's alerts"),
    ),
    *_group("alerts", "Jobs", ("policies", "I", "paused policies", "Answer policies that have paused"), changes=True),
    *_group(
        "jobs",
        "Jobs",
        ("cancel", "x", "cancel", "Cancel, queued retries first"),
        ("hold", "H", "hold", "Hold waiting jobs"),
        ("release", "U", "release", "Release held jobs"),
        ("requeue", "R", "requeue", "Requeue running jobs"),
        ("signal", "K", "signal", "Send a signal"),
        ("time_limit", "t", "time limit", "Change the time limit"),
        ("shell", "$", "shell", "Open a shell in the run's allocation"),
        changes=True,
    ),
    *_group("team", "Jobs", ("forward", "", "forward", "Forward a port, such as the run's Ray dashboard, or stop")),
    *_group("jobs", "Jobs", ("stacks", "@", "stacks", "Show where the run's processes are, on all of its nodes")),
    *_group(
        "launch",
        "Jobs",
        ("again", "u", "resubmit", "Resubmit the run, continue it from a checkpoint, or let it retry"),
        ("launch", "b", "launch", "Launch a run from a recipe"),
        changes=True,
    ),
    *_group(
        "learning",
        "Results",
        ("vitals", "p", "vital signs", "Plot the vital signs: reward, KL, entropy and more"),
        ("rollouts", "F", "rollouts", "Read what the policy wrote at its latest step"),
    ),
    *_group(
        "results",
        "Results",
        ("compare", "d", "compare", "Compare two runs: config, summary and hardware"),
        ("sweep", "W", "sweep table", "Tabulate the marked runs, or all that are shown"),
    ),
    *_group(
        "cleanup",
        "Results",
        ("cleanup", "c", "clean up", "Publish a finished run, and then free its disk"),
        ("cleanups", "V", "cleanups", "List every cleanup, or start one on a folder"),
    ),
    *_group(
        "disk",
        "Results",
        ("disk", "Q", "disk", "Show where the disk went, and prune checkpoints"),
        ("prune", "", "prune", "Prune the run's checkpoints, or those of the marked runs"),
    ),
    *_group("ledger", "Results", ("ledger", "D", "ledger", "Show the ledger's diff, to accept or skip each change")),
    *_group("ledger", "Results", ("note", "M", "ledger note", "Add a note to the run's ledger row"), changes=True),
    *_group(
        "results",
        "Results",
        ("sync", "y", "sync", "Fetch the run's folder, or some checkpoints"),
        ("benchmark", "B", "benchmark", "Benchmark pinned checkpoints, one at a time"),
        changes=True,
    ),
    *_group(
        "main",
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
        ("previous_link", "<", "older log", "The log of the run's previous job"),
        ("next_link", ">", "newer log", "The log of the run's next job"),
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
        "attach",
        "Chart",
        ("attach", "ctrl+f", "attach", "Attach the folder with the run's metrics, or choose its reward"),
        changes=True,
    ),
    *_group(
        "clusters",
        "Console",
        ("refresh", "r", "poll now", "Poll every cluster now"),
        ("login", "L", "log in", "Log in where a login is needed"),
        ("clusters", "i", "clusters", "Show each cluster's state, and the fix for its trouble"),
    ),
    *_group("alerts", "Console", ("timeline", "O", "overnight", "Show what happened overnight")),
    *_group(
        "clusters",
        "Console",
        ("capacity", "P", "free GPUs", "Show the free GPUs of each partition"),
        ("faulty_nodes", "", "faulty nodes", "Show faulty nodes, with evidence for support"),
    ),
    *_group("team", "Console", ("usage", "", "usage", "Show usage: GPU-hours by run, and those that were lost")),
    *_group("jobs", "Console", ("command_log", "!", "command log", "Show the command log")),
    *_group(
        "main",
        "Console",
        ("theme", "T", "theme", "Choose a theme"),
        ("palette", ": ctrl+p", "commands", "Find a command by name"),
        ("help", "?", "help", "Show the keys"),
        ("quit", "q ctrl+c", "quit", "Quit"),
    ),
)

DIALOG_ACTIONS = (
    *_in_dialog("app", "Anywhere", ("suspend", "ctrl+z", "Suspend the console")),
    *_in_dialog(
        "dialog",
        "In a dialog",
        ("dialog_close", "escape q ctrl+c", "Close it"),
        ("dialog_accept", "enter", "Accept, or open what is chosen"),
        ("dialog_toggle", "space", "Tick or untick what is chosen"),
        ("dialog_switch", "tab shift+tab", "Switch to the other view"),
        ("dialog_down", "down j", "Down"),
        ("dialog_up", "up k", "Up"),
        ("dialog_page_down", "pagedown space ctrl+d", "A page down"),
        ("dialog_page_up", "pageup ctrl+u", "A page up"),
        ("dialog_top", "home g", "To the top"),
        ("dialog_bottom", "end G", "To the bottom"),
        ("dialog_right", "right l", "Scroll right"),
        ("dialog_left", "left h", "Scroll left"),
    ),
    *_in_dialog("notice", "In a dialog", ("notice_close", "?", "Close the help, or a notice")),
    *_in_dialog(
        "confirm",
        "Confirming",
        ("confirm_yes", "y Y", "Say yes"),
        ("confirm_no", "n N", "Say no"),
        ("confirm_switch", "left right tab shift+tab", "Go to the other button"),
    ),
    *_in_dialog("stacks", "Stacks", ("stacks_again", "r", "Take the stacks again")),
    *_in_dialog(
        "form",
        "Launching",
        ("form_next", "down tab", "Next field"),
        ("form_previous", "up shift+tab", "Previous field"),
        ("form_next_choice", "right", "The field's next choice"),
        ("form_previous_choice", "left", "The field's previous choice"),
        ("form_clear", "ctrl+u", "Give the field its default again, or empty it"),
        ("form_waive", "ctrl+w", "Waive rules"),
    ),
    *_in_dialog("launching", "Launching", ("launch_copy", "c", "Copy the command that would be run")),
    *_in_dialog(
        "plan",
        "Cleaning up",
        ("plan_publish", "p", "Publish as planned"),
        ("plan_convert", "x", "Convert the sharded checkpoint"),
        changes=True,
    ),
    *_in_dialog(
        "plan",
        "Cleaning up",
        ("plan_check", "r", "Check the plan again"),
        ("plan_folder", "f", "Name another folder"),
        ("plan_more", "m", "Set more options"),
        ("plan_card", "v", "View the model card"),
    ),
    *_in_dialog(
        "progress",
        "Cleaning up",
        ("cleanup_resume", "r", "Retry or resume the cleanup"),
        ("cleanup_skip", "s", "Skip the step that failed"),
        ("cleanup_edit", "e", "Go back to the plan"),
        ("cleanup_keep", "n", "Keep the folder"),
        changes=True,
    ),
    *_in_dialog(
        "progress",
        "Cleaning up",
        ("cleanup_copy_model", "1", "Copy the model's link"),
        ("cleanup_copy_traces", "2", "Copy the traces' link"),
    ),
    *_in_dialog("cleanups", "Cleaning up", ("cleanups_new", "n", "In the list, clean up a folder")),
    *_in_dialog(
        "disk_screen",
        "Disk",
        ("disk_measure", "r", "Measure again"),
        ("disk_folders", "f", "Name the folders of runs that Slurm has forgotten"),
    ),
    *_in_dialog(
        "pruning",
        "Disk",
        ("prune_mode", "m", "Choose what a prune removes"),
        ("prune_rank", "b", "Rank by an evaluation"),
        ("prune_look", "r", "Look at the run's checkpoints again"),
        ("prune_skip", "n", "Go on to the next marked run"),
    ),
    *_in_dialog("diff", "Ledger's diff", ("diff_write", "y", "Write what is ticked"), changes=True),
    *_in_dialog("diff", "Ledger's diff", ("diff_label", "l", "Label an unverified row by hand")),
    *_in_dialog(
        "vitals",
        "Vital signs",
        ("vitals_pin", "m", "Pin a metric, or unpin it"),
        ("vitals_zoom_in", "+ =", "Zoom in round the cursor"),
        ("vitals_zoom_out", "-", "Zoom out"),
        ("vitals_rollouts", "F", "Read the rollouts of the step under the cursor"),
    ),
    *_in_dialog(
        "rollouts",
        "Rollouts",
        ("rollouts_search", "/", "Search the step's rollouts"),
        ("rollouts_sort", "s", "Sort them by reward or length"),
        ("rollouts_reverse", "S", "Reverse their order"),
        ("rollouts_again", "r", "Look for new ones"),
    ),
    *_in_dialog(
        "grid",
        "Pages of results",
        ("results_sort", "s", "Sort the table by a column"),
        ("results_reverse", "S", "Reverse the table's order"),
    ),
    *_in_dialog("grid", "Pages of results", ("results_export", "e", "Write the table to a file"), changes=True),
    *_in_dialog(
        "comparison",
        "Pages of results",
        ("compare_all", "a", "Compare all values, or only those that differ"),
        ("compare_find", "/", "Find a key in the comparison"),
    ),
    *_in_dialog(
        "sweep",
        "Pages of results",
        ("sweep_read", "r", "Read the sweep again"),
        ("sweep_group", "f", "Fold runs that differ only in their seed, or show each run"),
    ),
    *_in_dialog(
        "task",
        "Pages of results",
        ("task_start", "y", "Start the sync or the benchmark"),
        ("task_stop", "x", "Stop it"),
    ),
    *_in_dialog("sync", "Pages of results", ("sync_replace", "o", "Replace the local files that differ")),
    *_in_dialog(
        "benchmark",
        "Pages of results",
        ("benchmark_promote", "p", "Promote the benchmark's winner"),
        ("benchmark_again", "a", "Measure anew what was measured before"),
    ),
)

ACTIONS = (*MAIN_ACTIONS, *DIALOG_ACTIONS)
