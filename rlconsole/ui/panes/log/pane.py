"""The log of the selected run."""

import posixpath
import time
from collections.abc import Sequence

from textual.strip import Strip
from textual.worker import Worker

from rlconsole.cluster.job import Job
from rlconsole.errors import Refused
from rlconsole.fleet.ingest.discovery import streams
from rlconsole.logs.pager import page_through
from rlconsole.logs.pages import Filter, LogLine, literal
from rlconsole.text import byte_size, visible
from rlconsole.trainers.parsing.problems import ERROR_LINE
from rlconsole.ui import terminal
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Watched
from rlconsole.ui.keymap import main_bindings
from rlconsole.ui.panes.base import Pane
from rlconsole.ui.panes.log import highlight
from rlconsole.ui.panes.log.loader import LogLoader
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.canvas import FAR
from rlconsole.ui.widgets.lines import prose
from rlconsole.ui.workers import cancel, is_running, worker

QUIET_SECONDS = 3
SIDESTEP = 20


class LogPane(Pane):
    """One log of the selected run, of which it holds only a window."""

    TITLE = "Log"
    SCOPE = "log"
    BINDINGS = main_bindings(SCOPE)

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self.loader: LogLoader | None = None
        self._job: Job | None = None
        self._chosen_job = ""
        self._wrap = False
        self._stream = 0
        self._error_path = ""  # the other file that a search for errors led to, until another run or file is chosen
        self._filter = ""
        self._search = ""
        self._searching: Worker[None] | None = None
        self._hit: LogLine | None = None
        self._sub_row = 0
        self._left = 0
        self._looked_at = 0.0

    def on_mount(self) -> None:
        self.set_interval(1, self._look_again)

    def _look_again(self) -> None:
        loader = self.loader
        if loader and self.size.area and (loader.grew or time.monotonic() - self._looked_at > QUIET_SECONDS - 0.5):
            self._looked_at = time.monotonic()
            loader.fill(look_again=True)

    def _jobs(self) -> list[Job]:
        jobs = self.row.run.jobs if self.row else ()
        return [job for job in jobs if job.has_run and job.runs_script] or list(jobs[:1])

    def _streams(self) -> list[str]:
        attempts = self.row.run.attempts if self.row and self._job else ()
        return next((streams(attempt) for attempt in attempts if attempt.job == self._job), [])

    def _path(self) -> str | None:
        paths = self._streams()
        if self._error_path in paths:
            return self._error_path
        return paths[self._stream % len(paths)] if paths else None

    def show(self, row: TableRow | None) -> None:
        if self.is_another(row):
            self._chosen_job = ""
            self._error_path = ""
            self._stream = 0
        super().show(row)
        if self.loader:
            self._filter = self.loader.line_filter  # which drops one that is too slow
        chosen = next((job for job in self._jobs() if job.key == self._chosen_job), None)
        self._job = chosen or (row.attempt or row.run.attempt).job if row else None
        path = self._path()
        if not (row and path):
            cancel(self._searching)
            self.loader = None
            return
        connection = self.fleet.watchers[row.run.cluster].connection
        if self.loader is None or (self.loader.file.connection, self.loader.file.path) != (connection, path):
            cancel(self._searching)
            self._hit = None
            self._sub_row = 0
            self.loader = LogLoader(self, connection, path, self._filter)
            self.loader.fill()

    @property
    def status(self) -> str:
        loader = self.loader
        if loader is None or self.row is None:
            return ""
        parts = [visible(posixpath.basename(loader.file.path))]
        for attempt in self.row.run.attempts:
            if attempt.job == self._job and attempt.shared_with:
                parts.append(f"now job {attempt.shared_with.id}'s log too")
        jobs = self._jobs()
        if len(jobs) > 1 and self._job in jobs:
            parts.append(f"job {jobs.index(self._job) + 1}/{len(jobs)}")
        if self._filter:
            parts.append(f"&{visible(self._filter)}")
        if loader.window.loaded:
            parts.append(byte_size(loader.window.size))
        if is_running(self._searching):
            parts.append(f"searching at {loader.searched:.0%}")
        elif loader.error and loader.window.lines:
            parts.append(f"stale: {visible(loader.error.cause)}")
        elif loader.window.loaded:
            parts.append("following" if loader.follow else f"{loader.top / max(1, loader.window.size):.0%}")
        return " · ".join(parts)

    def _why_empty(self) -> str:
        loader = self.loader
        job = self._job
        if job is None:
            return ""
        if loader is None:
            return "The job has not started." if job.is_waiting else "This job has no log file."
        if loader.missing:
            guessed = " Slurm has forgotten this job, so the path is a guess." if job.log_guessed else ""
            return f"{loader.file.path} does not exist{' yet' if job.is_live else ''}.{guessed}"
        if loader.error:
            return str(loader.error)
        if not loader.window.loaded or loader.window.head:
            return "Reading…"
        return "No line matches the filter." if self._filter else "The log is empty."

    def _strips_of(self, line: LogLine) -> list[Strip]:
        width = max(1, self.size.width - 1)
        strip = highlight.cells(line.text, self.colours, self._search and literal(self._search), line == self._hit)
        if not self._wrap:
            return [strip.crop(self._left, self._left + width)]
        return [strip.crop(start, start + width) for start in range(0, strip.cell_length or 1, width)]

    def _walk(self, lines: list[LogLine], index: int, row: int) -> tuple[int, int]:
        """The place `row` screen rows from the start of a line, which may be in another line."""
        while row < 0 < index:
            index -= 1
            row += len(self._strips_of(lines[index]))
        while index < len(lines) - 1 and row >= (height := len(self._strips_of(lines[index]))):
            index += 1
            row -= height
        return index, max(0, row)

    def _bottom(self, lines: list[LogLine]) -> tuple[int, int]:
        return self._walk(lines, len(lines) - 1, len(self._strips_of(lines[-1])) - self.size.height)

    def _place(self, loader: LogLoader) -> tuple[int, int]:
        lines = loader.window.lines
        bottom = self._bottom(lines)
        return bottom if loader.follow else min(bottom, self._walk(lines, loader.top_index, self._sub_row))

    def draw(self, width: int, height: int) -> list[Strip]:
        loader = self.loader
        if loader is None or not loader.window.lines:
            return [self.colours.strip(line, width) for line in prose(self._why_empty(), width, "muted")]
        index, skip = self._place(loader)
        strips: list[Strip] = []
        for line in loader.window.lines[index : index + height]:
            if len(strips) < height + skip:
                strips += self._strips_of(line)
        base = self.colours[""]
        margin = Strip.blank(1, base)
        return [Strip.join([margin, strip]).adjust_cell_length(width, base) for strip in strips[skip : skip + height]]

    def move(self, rows: int) -> None:
        loader = self.loader
        if loader and abs(rows) >= FAR:
            cancel(self._searching)
            self._sub_row = 0
            loader.open_at(0 if rows < 0 else None)
        elif loader and (lines := loader.window.lines):
            index, row = self._place(loader)
            place = self._walk(lines, index, row + rows)
            bottom = self._bottom(lines)
            index, self._sub_row = min(place, bottom)
            loader.top = lines[index].start
            loader.follow = rows > 0 and place >= bottom and loader.window.at_end
            loader.fill()

    def sideways(self, direction: int) -> None:
        self._left = max(0, self._left + direction * SIDESTEP)

    def _require_loader(self) -> LogLoader:
        if self.loader is None:
            raise Refused("log", "there is none to read")
        return self.loader

    def _search_start(self, loader: LogLoader, *, forward: bool) -> int:
        lines = loader.window.lines
        index, _ = self._place(loader)
        if self._hit and self._hit in lines[index : index + self.size.height]:
            return self._hit.end if forward else self._hit.start
        return lines[index].start

    def _go_to(self, pattern: str, what: str, *, forward: bool, then: Sequence[str] = ()) -> None:
        cancel(self._searching)
        self._searching = self._find(self._require_loader(), pattern, what, forward, then)

    @worker
    async def _find(self, loader: LogLoader, pattern: str, what: str, forward: bool, then: Sequence[str]) -> None:
        if loader.follow or not loader.window.lines:  # nothing lies after the end, so the last one is meant
            where = "in the log"
            found = await loader.find(pattern, None, forward=False, then=then)
        else:
            where = "below" if forward else "above"
            found = await loader.find(pattern, self._search_start(loader, forward=forward), forward=forward, then=then)
        self._searching = None
        if found is None:
            self.app.flash(f"No {what} {where}.")
            return
        if found.path != loader.file.path:
            self._error_path = found.path
            self.show(self.row)
            self.app.flash(f"This {what} is in {posixpath.basename(found.path)}.")
        self._hit = found.line
        self._sub_row = -(self.size.height // 3)
        self._require_loader().open_at(found.line.start)

    def _go_to_error(self, *, forward: bool) -> None:
        shown = self._require_loader().file.path
        self._go_to(ERROR_LINE, "error", forward=forward, then=[path for path in self._streams() if path != shown])

    def _go_to_match(self, *, forward: bool) -> None:
        if not self._search:
            raise Refused("search", "nothing has been searched for yet")
        self._go_to(literal(self._search), f"'{self._search}'", forward=forward)

    @worker
    async def action_search(self) -> None:
        self._require_loader()
        about = "Plain text. Case matters only if you type a capital."
        text = await self.app.ask(Prompt("Search", about, self._search))
        if text is not None:
            self._search = text
            self._hit = None
            if text:
                self.action_next_match()
            self.changed()

    def action_next_match(self) -> None:
        self._go_to_match(forward=True)

    def action_previous_match(self) -> None:
        self._go_to_match(forward=False)

    def action_next_error(self) -> None:
        self._go_to_error(forward=True)

    def action_previous_error(self) -> None:
        self._go_to_error(forward=False)

    @worker
    async def action_filter_lines(self) -> None:
        about = "Regular expressions. 'reward|loss' shows those lines, and '!vllm' hides these. Empty shows all."
        text = await self.app.ask(Prompt("Filter lines", about, self._filter, check=Filter.parse))
        if text is None:
            return
        self._filter = text.strip()
        if loader := self.loader:
            cancel(self._searching)
            loader.line_filter = self._filter
            loader.open_at(None if loader.follow else loader.top)
        self.changed()

    def action_follow(self) -> None:
        self.move(0 if self._require_loader().follow else FAR)

    def action_wrap(self) -> None:
        self._wrap = not self._wrap
        self._sub_row = 0

    def action_stream(self) -> None:
        paths = self._streams()
        if len(paths) < 2:
            raise Refused("log", "this job's stdout and stderr are one file")
        self._stream = paths.index(self._error_path) + 1 if self._error_path in paths else self._stream + 1
        self._error_path = ""

    def _change_job(self, step: int) -> None:
        jobs = self._jobs()
        index = jobs.index(self._job) + step if self._job in jobs else len(jobs) - 1
        if not 0 <= index < len(jobs):
            raise Refused("log", f"this is the run's {'last' if step > 0 else 'first'} job")
        self._chosen_job = jobs[index].key

    def action_previous_link(self) -> None:
        self._change_job(-1)

    def action_next_link(self) -> None:
        self._change_job(1)

    def action_pager(self) -> None:
        loader = self._require_loader()
        near = loader.window.size if loader.follow else loader.top
        terminal.hand_over(self.app, lambda: page_through(loader.file.connection, loader.file.path, near))

    def back(self) -> bool:
        was_searching = is_running(self._searching)
        cancel(self._searching)
        return was_searching
