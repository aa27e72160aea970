"""The log of the selected run."""

import posixpath
import time
from collections.abc import Sequence

from textual.strip import Strip

from rlconsole.cluster.job import Job
from rlconsole.errors import Refused
from rlconsole.fleet.ingest.discovery import streams
from rlconsole.logs.pages import Filter, LogLine, literal
from rlconsole.text import byte_size, visible
from rlconsole.trainers.parsing.problems import ERROR_LINE
from rlconsole.ui.panes.base import Pane
from rlconsole.ui.panes.log import highlight
from rlconsole.ui.panes.log.loader import Hit, LogFeed
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import folded

QUIET_SECONDS = 3
SIDESTEP = 20
FAR = 10**6


class LogPane(Pane):
    TITLE = "Log"
    SCOPE = "log"

    def __init__(self) -> None:
        super().__init__()
        self.feed: LogFeed | None = None
        self._job: Job | None = None
        self._chosen_link = ""
        self._wrap = False
        self._stream = 0
        self._error_path = ""  # the other file that a search for errors led to, until another run or file is chosen
        self._filter = self._search = ""
        self._hit: LogLine | None = None
        self._sub_row = self._left = 0
        self._looked_at = 0.0

    def on_mount(self) -> None:
        self.set_interval(1, self._look_again)

    def _look_again(self) -> None:
        feed = self.feed
        if feed and self.display and (feed.grew or time.monotonic() - self._looked_at > QUIET_SECONDS - 0.5):
            self._looked_at = time.monotonic()
            feed.fill(look_again=True)

    def _links(self) -> list[Job]:
        jobs = self.entry.run.jobs if self.entry else ()
        return [job for job in jobs if job.has_run and job.runs_script] or list(jobs[:1])

    def _streams(self) -> list[str]:
        attempts = self.entry.run.attempts if self.entry and self._job else ()
        return next((streams(attempt) for attempt in attempts if attempt.job == self._job), [])

    def show(self, entry: TableRow | None) -> None:
        if (entry and entry.key) != (self.entry and self.entry.key):
            self._chosen_link = self._error_path = ""
        super().show(entry)
        chosen = next((job for job in self._links() if job.key == self._chosen_link), None)
        self._job = chosen or (entry.attempt or entry.run.attempt).job if entry else None
        paths = self._streams()
        path = paths[self._stream % len(paths)] if paths else None
        if self._error_path in self._streams():
            path = self._error_path
        if not (entry and path):
            self.feed = None
            return
        connection = self.console.fleet.watchers[entry.run.cluster].connection
        if self.feed is None or (self.feed.file.connection, self.feed.file.path) != (connection, path):
            if self.feed:
                self.feed.searching = None
            self.feed = LogFeed(self.console.app, connection, path, self.console.repaint)
            self.feed.only, self._hit, self._sub_row = Filter.parse(self._filter), None, 0
            self.feed.on_filter_dropped = self._drop_filter
            self.feed.fill()

    def _drop_filter(self) -> None:
        self._filter = ""
        self.console.flash("The filter got no answer in time, and was dropped. Try a simpler pattern.", "warning")

    @property
    def status(self) -> str:
        feed, links = self.feed, self._links()
        if feed is None:
            return ""
        size = max(1, feed.window.size)
        parts = [visible(posixpath.basename(feed.file.path))]
        attempts = self.entry.run.attempts if self.entry else ()
        parts += [
            f"now job {one.shared_with.id}'s log too" for one in attempts if one.job == self._job and one.shared_with
        ]
        if len(links) > 1 and self._job in links:
            parts.append(f"link {links.index(self._job) + 1}/{len(links)}")
        parts += [f"&{visible(self._filter)}"] * bool(self._filter) + [byte_size(feed.window.size)] * feed.window.loaded
        if feed.searching:
            parts.append(f"searching at {feed.searched:.0%}")
        elif feed.error and feed.window.lines:
            parts.append(f"stale: {visible(feed.error.cause)}")
        elif feed.window.loaded:
            parts.append("following" if feed.follow else f"{feed.top / size:.0%}")
        return " · ".join(parts)

    def _why_empty(self) -> str:
        feed, job = self.feed, self._job
        if feed is None:
            return "" if job is None else "The job has not started." if job.is_waiting else "This job has no log file."
        if feed.missing and job:
            guessed = " Slurm has forgotten this job, so the path is a guess." * job.log_guessed
            return f"{feed.file.path} does not exist{' yet' * job.is_live}.{guessed}"
        if feed.error:
            return str(feed.error)
        if not feed.window.loaded or feed.window.head:
            return "Reading…"
        return "No line matches the filter." if self._filter else "The log is empty."

    def _rows_of(self, line: LogLine) -> list[Strip]:
        width = max(1, self.size.width - 1)
        strip = highlight.cells(line.text, self.palette, self._search and literal(self._search), line == self._hit)
        if not self._wrap:
            return [strip.crop(self._left, self._left + width)]
        return [strip.crop(start, start + width) for start in range(0, strip.cell_length or 1, width)]

    def _walk(self, lines: list[LogLine], index: int, row: int) -> tuple[int, int]:
        """The place `row` screen rows from the start of a line, which may be in another line."""
        while row < 0 < index:
            index -= 1
            row += len(self._rows_of(lines[index]))
        while index < len(lines) - 1 and row >= (height := len(self._rows_of(lines[index]))):
            index, row = index + 1, row - height
        return index, max(0, row)

    def _bottom(self, lines: list[LogLine]) -> tuple[int, int]:
        return self._walk(lines, len(lines) - 1, len(self._rows_of(lines[-1])) - self.size.height)

    def _place(self, feed: LogFeed) -> tuple[int, int]:
        bottom = self._bottom(feed.window.lines)
        return bottom if feed.follow else min(bottom, self._walk(feed.window.lines, feed.top_index, self._sub_row))

    def draw(self, width: int, height: int) -> list[Strip]:
        feed, base = self.feed, self.palette[""]
        if feed is None or not feed.window.lines:
            return [self.palette.strip([(f" {line}", "muted")], width) for line in folded(self._why_empty(), width - 2)]
        index, skip = self._place(feed)
        rows: list[Strip] = []
        for line in feed.window.lines[index : index + height]:
            if len(rows) < height + skip:
                rows += self._rows_of(line)
        margin = Strip.blank(1, base)
        return [Strip.join([margin, row]).adjust_cell_length(width, base) for row in rows[skip : skip + height]]

    def scroll_rows(self, rows: int) -> None:
        feed = self.feed
        if feed and abs(rows) >= FAR:
            self._sub_row = 0
            feed.open_at(0 if rows < 0 else None)
        elif feed and (lines := feed.window.lines):
            index, row = self._place(feed)
            place, bottom = self._walk(lines, index, row + rows), self._bottom(lines)
            index, self._sub_row = min(place, bottom)
            feed.top, feed.follow = lines[index].start, rows > 0 and place >= bottom and feed.window.at_end
            feed.fill()

    def sideways(self, direction: int) -> None:
        self._left = max(0, self._left + direction * SIDESTEP)

    def _open_feed(self) -> LogFeed:
        if self.feed is None:
            raise Refused("log", "there is none to read")
        return self.feed

    def _go_to(self, pattern: str, what: str, *, forward: bool, then: Sequence[str] = ()) -> None:
        feed = self._open_feed()
        lines, offset = feed.window.lines, None
        if feed.follow or not lines:
            forward = False  # nothing lies after the end, so the last one is meant
        else:
            index, _ = self._place(feed)
            hit = self._hit if self._hit in lines[index : index + self.size.height] else None
            offset = (hit.end if forward else hit.start) if hit else lines[index].start

        def done(found: Hit | None) -> None:
            if found is None:
                self.console.flash(f"No {what} {'below' if forward else 'in the log' if offset is None else 'above'}.")
            elif feed is self.feed:
                if found.path != feed.file.path:
                    self._error_path = found.path
                    self.show(self.entry)
                    self.console.flash(f"This {what} is in {posixpath.basename(found.path)}.")
                self._hit, self._sub_row = found.line, -(self.size.height // 3)
                self._open_feed().open_at(found.line.start)

        feed.find(pattern, offset, forward=forward, then=then, done=done)

    def _go_to_error(self, *, forward: bool) -> None:
        shown = self._open_feed().file.path
        self._go_to(ERROR_LINE, "error", forward=forward, then=[path for path in self._streams() if path != shown])

    def do_search(self) -> None:
        def search(text: str) -> None:
            self._search, self._hit = text, None
            if text:
                self.do_next_match()

        self._open_feed()
        self.console.ask("Search", "Plain text. Case matters only if you type a capital.", self._search, search)

    def _match(self, *, forward: bool) -> None:
        if not self._search:
            raise Refused("search", "nothing has been searched for yet")
        self._go_to(literal(self._search), f"'{self._search}'", forward=forward)

    def do_next_match(self) -> None:
        self._match(forward=True)

    def do_previous_match(self) -> None:
        self._match(forward=False)

    def do_next_error(self) -> None:
        self._go_to_error(forward=True)

    def do_previous_error(self) -> None:
        self._go_to_error(forward=False)

    def do_filter_lines(self) -> None:
        def apply(text: str) -> None:
            self._filter = text.strip()
            if feed := self.feed:
                feed.only = Filter.parse(text)
                feed.open_at(None if feed.follow else feed.top)

        about = "Regular expressions. 'reward|loss' shows those lines, and '!vllm' hides these. Empty shows all."
        self.console.ask("Filter lines", about, self._filter, apply, Filter.parse)

    def do_follow(self) -> None:
        self.scroll_rows(0 if self._open_feed().follow else FAR)

    def do_wrap(self) -> None:
        self._wrap, self._sub_row = not self._wrap, 0

    def do_stream(self) -> None:
        if len(self._streams()) < 2:
            raise Refused("log", "this job's stdout and stderr are one file")
        paths = self._streams()
        self._stream = paths.index(self._error_path) + 1 if self._error_path in paths else self._stream + 1
        self._error_path = ""

    def _step_link(self, step: int) -> None:
        links = self._links()
        index = links.index(self._job) + step if self._job in links else len(links) - 1
        if not 0 <= index < len(links):
            raise Refused("log", f"this is the run's {'last' if step > 0 else 'first'} link")
        self._chosen_link = links[index].key

    def do_previous_link(self) -> None:
        self._step_link(-1)

    def do_next_link(self) -> None:
        self._step_link(1)

    def do_pager(self) -> None:
        from rlconsole.logs.pager import page_through

        feed = self._open_feed()
        near = feed.window.size if feed.follow else feed.top
        self.console.on_terminal(lambda: page_through(feed.file.connection, feed.file.path, near))

    def back(self) -> bool:
        if self.feed and self.feed.searching:
            self.feed.searching = None
            return True
        return False
