"""What the keys do to the jobs of the chosen rows."""

import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Verb
from rlconsole.control import audit_log, job_control, shell
from rlconsole.control.job_control import Command, Result
from rlconsole.errors import Refused, UserError
from rlconsole.text import duration, plural, visible, with_variant
from rlconsole.ui import terminal
from rlconsole.ui.dialogs.base import Notice
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature
from rlconsole.ui.jobs.stacks_screen import StacksScreen
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Line, folded, labelled, paragraphs, prose, width_of
from rlconsole.ui.workers import worker

_WORDS = {"time_limit": "Change the limit of"}
_WARNINGS = {
    "cancel": "Work since the last checkpoint is lost.",
    "requeue": "The job starts again from its script's first line, and Slurm may empty its log.",
}


def _listing(
    commands: list[Command], variants: Mapping[tuple[str, str], str], warnings: Sequence[str], width: int
) -> list[Line]:
    """`variants` has the parameters that tell a job from its namesakes, by its cluster and id."""
    lines: list[Line] = []
    for command in commands:
        where = f" {visible(command.cluster)}  "
        first, *rest = folded(command.text, width - len(where) - 1)
        name = with_variant(command.job.name, variants.get((command.cluster, command.job.id), ""))
        line = [(where, "muted"), (first, "bold")]
        about = (f"  {command.job.state}  {visible(name)}", "muted")
        if not rest and width_of([*line, about]) <= width:
            lines.append([*line, about])
        else:
            lines += [line, *([(f"   {part}", "bold")] for part in rest)]
            lines += labelled([("", f"{command.job.state}  {name}", "muted")], width, 2)
    if warnings:
        lines += [[], *prose("\n".join(warnings), width, "muted")]
    return lines


def _logged(entries: list[dict[str, Any]], width: int) -> list[Line]:
    items = []
    for entry in reversed(entries):
        when = time.strftime("%d %b %H:%M:%S", time.localtime(entry["at"]))
        items.append((when, f"{entry['cluster']}: {shlex.join(entry['argv'])}  ({entry['name']})", ""))
        if entry["policy"]:
            items.append(("", f"by policy '{entry['policy']}'", "muted"))
        if entry["outcome"] != "ok":
            items.append(("", "outcome unknown" if entry["outcome"] == "sent" else entry["outcome"], "error"))
    return labelled(items, width, indent=17) or prose("Nothing has been changed from here yet.", width, "muted")


class JobActions(Feature):
    """Changes jobs once the commands are confirmed, and runs programs beside them."""

    SCOPE = "jobs"

    def _jobs(self, verb: Verb) -> list[tuple[str, Job]]:
        """Read once, when the key is pressed: rows may move while a dialog is open, and ids do not."""
        chosen = self.rows.chosen
        for row in chosen:
            if not row.view.ok:
                raise Refused(row.run.cluster, f"its rows are stale ({row.view.trouble})", "Nothing was changed.")
        return job_control.affected(self.fleet, verb, [(row.run.cluster, job) for row in chosen for job in row.jobs])

    @worker
    async def _change(self, verb: Verb, jobs: list[tuple[str, Job]], value: str = "", also: Sequence[str] = ()) -> None:
        commands = job_control.plan(self.fleet, verb, jobs, value)
        warnings = list(also)
        if verb in _WARNINGS and any(not job.is_waiting for _, job in jobs):
            warnings.append(_WARNINGS[verb])
        words = f"{_WORDS.get(verb, verb.capitalize())} {plural(len(commands), 'job')}"
        runs = [row.run for row in self.rows.runs]
        variants = {(run.cluster, job.id): run.findings.variant for run in runs for job in run.jobs}
        if await self.app.ask(Confirm(f"{words}?", partial(_listing, commands, variants, warnings), words)):
            self.rows.marked.clear()
            self.app.flash("Sending…")
            self._report(await self.app.off_loop(job_control.carry_out, self.fleet, commands))

    def _report(self, results: list[Result]) -> None:
        for cluster in {result.command.cluster for result in results}:
            self.fleet.poll_now(cluster)
        errors = [str(result.error) for result in results if result.error]
        who = " and ".join(sorted({result.command.job.reporter for result in results}))
        taken = len(results) - len(errors)
        self.app.flash(f"{who[:1].upper()}{who[1:]} took {taken} of {plural(len(results), 'command')}.")
        if errors:
            self.app.push_screen(Notice("Not done", paragraphs("\n".join(errors), "error")))

    @worker
    async def _change_with_value(self, verb: Verb, jobs: list[tuple[str, Job]], title: str, about: str) -> None:
        names = list({row.run.key: row.run.long_name for row in self.rows.chosen}.values())
        title += f" {names[0] if len(names) == 1 else plural(len(names), 'run')}"
        value = await self.app.ask(Prompt(title, about, check=partial(job_control.plan, self.fleet, verb, jobs)))
        if value is not None:
            self._change(verb, jobs, value)

    def action_cancel(self) -> None:
        jobs = self._jobs("cancel")
        with_retries, warnings = job_control.dependents(self.fleet, jobs)
        only_unfolded_jobs = all(row.attempt for row in self.rows.chosen)
        self._change("cancel", jobs if only_unfolded_jobs else with_retries, also=warnings)

    def action_hold(self) -> None:
        self._change("hold", self._jobs("hold"))

    def action_release(self) -> None:
        self._change("release", self._jobs("release"))

    def action_requeue(self) -> None:
        self._change("requeue", self._jobs("requeue"))

    def action_signal(self) -> None:
        about = "Which signal? USR1 goes to the script and all that it runs. B:USR1 goes to the script alone."
        self._change_with_value("signal", self._jobs("signal"), "Signal", about)

    def action_time_limit(self) -> None:
        jobs = self._jobs("time_limit")
        about = "Give 12h, 1-00:00:00, or a change such as -30m. Most sites let you only shorten it."
        limits = {job.time_limit for _, job in jobs}
        if len(limits) == 1 and (limit := limits.pop()):
            about = f"It is {duration(limit)} now. {about}"
        self._change_with_value("time_limit", jobs, "Time limit of", about)

    def action_stacks(self) -> None:
        run = self.rows.require_selected().run
        self.app.push_screen(StacksScreen(self.fleet.watchers[run.cluster].scheduler, run))

    @worker
    async def action_command_log(self) -> None:
        entries = await self.app.off_loop(audit_log.command_log, self.fleet)
        await self.app.ask(Notice("Command log", partial(_logged, entries)))

    def _run(
        self, row: TableRow, argv: list[str], variables: dict[str, str] | None, *, pause: bool, is_logged: bool = True
    ) -> None:
        """While the terminal is handed over."""
        print(visible(shlex.join(argv)), flush=True)
        if not pause:
            print(f"A shell beside {visible(row.run.long_name)}. 'exit' goes back, and the job goes on.", flush=True)
        try:
            job = row.job
            summary = "" if pause else f"a shell was opened beside job {job.id}"
            logged = audit_log.LoggedCommand(row.run.cluster, job.control_id, job.name, tuple(argv), summary=summary)
            if is_logged:
                audit_log.record(self.fleet, logged, "ok")
            status = subprocess.call(argv, env=variables)
        except OSError as error:
            raise UserError(argv[0], f"did not start ({error.strerror})", "Check 'commands' in config.yaml.") from None
        if status or pause:
            input(f"It exited with {status}. Press Enter to go back.")

    @worker
    async def action_shell(self) -> None:
        row = self.rows.require_selected()
        argv = await self.app.off_loop(shell.shell_command, self.fleet.watchers[row.run.cluster].scheduler, row.job)
        terminal.hand_over(self.app, partial(self._run, row, argv, None, pause=False))

    @worker
    async def action_own_command(self, name: str) -> None:
        row = self.rows.require_selected()
        command = self.fleet.config.settings.commands[name]
        argv, variables = shell.own_command(command, row.run, row.job)
        text = paragraphs(f"{shlex.join(argv)}\n\nFor {row.run.cluster}:{row.job.id}, {row.run.long_name}.")
        if command.changes and not await self.app.ask(Confirm(f"Run {name}?", text, "Run it")):
            return
        terminal.hand_over(self.app, partial(self._run, row, argv, variables, pause=True, is_logged=command.changes))
