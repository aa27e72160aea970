"""What the keys do to the table, and to the jobs of its chosen rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Verb
from rlconsole.control import job_control
from rlconsole.control.job_control import Command, Result
from rlconsole.errors import Refused, UserError
from rlconsole.text import plural, visible
from rlconsole.ui.dialogs.base import Confirm, Notice, Pick, PickMany, paragraphs
from rlconsole.ui.table.columns import COLUMNS
from rlconsole.ui.table.model import WORST_FIRST
from rlconsole.ui.widgets.lines import Row, folded

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

_WORDS = {"time_limit": "Change the limit of"}
_WARNINGS = {
    "cancel": "Work since the last checkpoint is lost.",
    "requeue": "The job starts again from its script's first line, and Slurm may empty its log.",
}


def _listing(commands: list[Command], warning: str, width: int) -> list[Row]:
    rows: list[Row] = []
    for command in commands:
        where, about = f" {visible(command.cluster)}  ", f"  {command.job.state}  {visible(command.job.name)}"
        first, *rest = folded(command.text, width - len(where) - 1)
        rows += [[(where, "muted"), (first, "bold"), (about, "muted")], *([(f"   {line}", "bold")] for line in rest)]
    return rows + (paragraphs(f"\n{warning}", "muted")(width) if warning else [])


class TableActions:
    def __init__(self, console: "MainScreen") -> None:
        self._console, self._rows = console, console.table.rows

    def do_open(self) -> None:
        self._console.focus_pane(True)

    def do_filter(self) -> None:
        def apply(text: str) -> None:
            self._rows.filter = text.strip()
            self._rows.arrange()

        about = "Words from a run's name, cluster, state, gate, note, job ids or nodes. !word leaves runs out."
        self._console.ask("Filter", about, self._rows.filter, apply)

    def do_sort(self) -> None:
        def apply(name: str) -> None:
            self._rows.sort, self._rows.reverse = name, False
            self._rows.arrange()

        choices = {WORST_FIRST: "worst first"} | {name: column.title.lower() for name, column in COLUMNS.items()}
        self._console.open(Pick("Sort by", choices, self._rows.sort), apply)

    def do_reverse(self) -> None:
        self._rows.reverse = not self._rows.reverse
        self._rows.arrange()

    def do_columns(self) -> None:
        table = self._console.table

        def apply(names: list[str]) -> None:
            table.columns = ("run", *names)
            self._console.remember(columns=table.columns)

        choices = {name: column.title.lower() for name, column in COLUMNS.items() if name != "run"}
        self._console.open(PickMany("Columns, as far as they fit", choices, table.columns), apply)

    def do_mark(self) -> None:
        if entry := self._rows.selected:
            self._rows.marked ^= {entry.key}
            self._rows.move_to(self._rows.cursor + 1)

    def do_mark_all(self) -> None:
        self._rows.marked |= {entry.key for entry in self._rows.shown if not entry.attempt}

    def _jobs(self, verb: Verb) -> list[tuple[str, Job]]:
        """Read once, when the key is pressed: rows may move while a dialog is open, and ids do not."""
        for entry in self._rows.chosen:
            if not entry.view.ok:
                raise Refused(entry.run.cluster, f"its rows are stale ({entry.view.trouble})", "Nothing was changed.")
        return job_control.affected(
            self._console.fleet, verb, [(entry.run.cluster, job) for entry in self._rows.chosen for job in entry.jobs]
        )

    def _confirm(self, verb: Verb, jobs: list[tuple[str, Job]], value: str = "", also: Sequence[str] = ()) -> None:
        at_work = any(not job.is_waiting for _, job in jobs)
        warning = "\n".join([*also, _WARNINGS.get(verb, "") * at_work]).strip()
        console, commands = self._console, job_control.plan(self._console.fleet, verb, jobs, value)
        words = f"{_WORDS.get(verb, verb.capitalize())} {plural(len(commands), 'job')}"

        def go(yes: bool) -> None:
            if yes:
                self._rows.marked.clear()
                console.flash("Sending…")
                console.app.background(
                    lambda: job_control.carry_out(console.fleet, commands), self._report, console.complain
                )

        console.open(Confirm(f"{words}?", lambda width: _listing(commands, warning, width), words), go)

    def _report(self, results: list[Result]) -> None:
        for cluster in {result.command.cluster for result in results}:
            self._console.fleet.poll_now(cluster)
        errors: list[UserError] = [result.error for result in results if result.error]
        who = " and ".join(sorted({result.command.job.reporter for result in results}))
        who = who[:1].upper() + who[1:]
        self._console.flash(f"{who} took {len(results) - len(errors)} of {plural(len(results), 'command')}.")
        if errors:
            self._console.open(Notice("Not done", paragraphs("\n".join(map(str, errors)), "error")))

    def _with_value(self, verb: Verb, title: str, about: str) -> None:
        jobs = self._jobs(verb)
        self._console.ask(
            title,
            about,
            "",
            lambda value: self._confirm(verb, jobs, value),
            lambda value: job_control.plan(self._console.fleet, verb, jobs, value),
        )

    def do_cancel(self) -> None:
        jobs = self._jobs("cancel")
        with_retries, warnings = job_control.dependents(self._console.fleet, jobs)
        one_link = all(entry.attempt for entry in self._rows.chosen)
        self._confirm("cancel", jobs if one_link else with_retries, also=warnings)

    def do_hold(self) -> None:
        self._confirm("hold", self._jobs("hold"))

    def do_release(self) -> None:
        self._confirm("release", self._jobs("release"))

    def do_requeue(self) -> None:
        self._confirm("requeue", self._jobs("requeue"))

    def do_signal(self) -> None:
        self._with_value(
            "signal", "Signal", "USR1 goes to the script and all that it runs. B:USR1 goes to the script alone."
        )

    def do_time_limit(self) -> None:
        self._with_value(
            "time_limit", "Time limit", "12h, 1-00:00:00, or a change such as -30m. Most sites let you only shorten it."
        )
