"""Where the disk went: each cluster's quotas, and the runs by size."""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence

from textual.widget import Widget

from rlconsole.cluster.quota import Space
from rlconsole.disk.usage import DiskReport, RunSize, largest_first
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import byte_size, duration, plural, visible, with_variant
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.disk.measuring import Measuring
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.canvas import TextView
from rlconsole.ui.widgets.lines import Line, fit, prose
from rlconsole.ui.widgets.lists import Entries, LineList
from rlconsole.ui.workers import worker

POLL_SECONDS = 0.25
BAR_CELLS = 12
FIGURES_WIDTH = 47
SPACES_SHOWN = 2
"""Of each cluster, the fullest. Any other is shown only if it is nearly full."""


def _folders_in(text: str) -> list[str]:
    folders = [folder.strip() for folder in text.split(",") if folder.strip()]
    if relative := [folder for folder in folders if not folder.startswith(("/", "~/"))]:
        raise UserError(relative[0], "not a whole path", "Start each folder with / or ~/.")
    return folders


class DiskScreen(Page[None]):
    """Draws what is known at once, and fills in as the clusters are measured."""

    BINDINGS = bindings("disk_screen")

    def __init__(
        self, fleet: Fleet, measuring: Measuring, prune: Callable[[Sequence[RunSize]], Awaitable[str]]
    ) -> None:
        """`prune` leads through the wizard, and says what came of it."""
        super().__init__("Disk")
        self._fleet = fleet
        self._measuring = measuring
        self._prune = prune
        self._percent = fleet.config.settings.health.disk_percent
        self._marked: set[str] = set()
        self._waiting = list(fleet.views)
        self._drawn: object = None
        self._runs: dict[str, RunSize] = {}
        self._has_moved = False
        self._news = ""
        self._list = LineList(self._entries)
        self._detail = TextView(self._detail_lines)
        self._detail.add_class("detail")

    def parts(self) -> Iterable[Widget]:
        return [self.body, self._list, self._detail]

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._poll)
        self._poll()

    def _is_busy(self, cluster: str) -> bool:
        return cluster in self._waiting or self._measuring.is_busy(cluster)

    def _poll(self) -> None:
        for cluster in [cluster for cluster in self._waiting if self._fleet.views[cluster].loaded]:
            self._waiting.remove(cluster)  # only now are its runs known
            self._measuring.start(cluster)
        reports = list(self._measuring.reports.values())
        state = reports, dict(self._measuring.errors), list(map(self._is_busy, self._fleet.views)), time.time() // 60
        if state != self._drawn:
            self._drawn = state
            runs = (run for report in reports for run in report.runs if run.folder or run.bytes)
            self._runs = {run.target: run for run in largest_first(list(runs))}
            self._list.redraw()
            if not self._has_moved:
                self._list.go_to(None)
            self.redraw()

    def _space_line(self, cluster: str, space: Space, width: int) -> Line:
        role = "error" if space.is_nearly_full(self._percent) else "primary"
        filled = round(space.share * BAR_CELLS)
        figures = f" {space.share:4.0%} full, {space.left} left  "
        start = f" {fit(visible(cluster), 10)} "
        place = visible(f"quota on {space.where}" if space.is_quota else space.where)
        return [
            (start, "bold"),
            ("█" * filled, role),
            ("░" * (BAR_CELLS - filled), "muted"),
            (figures, "error bold" if role == "error" else ""),
            (fit(place, width - len(start) - BAR_CELLS - len(figures) - 1, keep_end=True), "muted"),
        ]

    def _cluster_lines(self, report: DiskReport, width: int) -> list[Line]:
        cluster = report.cluster
        spaces = sorted(report.spaces, key=lambda space: -space.share)
        usual = [space for space in spaces if space.kind == "bytes"]
        usual = ([space for space in usual if space.is_quota] or usual)[:SPACES_SHOWN]
        shown = [space for space in spaces if space in usual or space.is_nearly_full(self._percent)]
        lines = [self._space_line(cluster, space, width) for space in shown]
        if error := self._measuring.errors.get(cluster):
            age = f" Its figures are {duration(time.time() - report.at)} old." if report.at else ""
            lines += prose(f"{cluster} cannot be measured: {error}.{age}", width, "warning")
        elif not shown:
            lines += prose(f"{cluster:<10} measuring…", width, "muted")
        return lines + [line for note in report.notes for line in prose(note, width, "warning")]

    def lines(self, width: int) -> list[Line]:
        reports = [self._measuring.reports.get(cluster, DiskReport(cluster)) for cluster in self._fleet.views]
        lines = [line for report in reports for line in self._cluster_lines(report, width)]
        lines.append([(f" {self._news}", "success bold")])
        if self._runs:
            titles = f"   {'RUN':<{self._name_width(width - 2)}} {'CLUSTER':<10} {'STATE':<10}"
            return [*lines, [(f"{titles} {'SIZE':>8} {'CAN GO':>8} SAVES", "muted")]]
        if any(map(self._is_busy, self._fleet.views)):
            return lines
        key = self.app.keymap.label("disk_folders")
        return lines + prose(
            f"No run with a folder is known. Press {key} to name where older runs are.", width, "muted"
        )

    def _name_width(self, width: int) -> int:
        return max(12, min(60, width - FIGURES_WIDTH - 2))

    def _line(self, run: RunSize, variant: str, width: int) -> Line:
        is_pending = run.bytes is None and not run.why
        return [
            ("● " if run.target in self._marked else "  ", "accent"),
            (fit(visible(with_variant(run.name, variant)), self._name_width(width), keep_end=True), ""),
            (f" {fit(visible(run.cluster), 10)} {fit(visible(run.state), 10)}", "muted"),
            (f" {'…' if is_pending else run.size_text:>8}", ""),
            (f" {'…' if is_pending else run.freeable_text:>8}", "success bold" if run.freeable_bytes else "muted"),
            (f" {run.checkpoints:>5}", "muted"),
        ]

    def _entries(self, width: int) -> Entries:
        listed = (run for view in self._fleet.views.values() for run in view.listed)
        variants = {f"{run.cluster}:{run.lead.id}": run.findings.variant for run in listed}
        return {key: [self._line(run, variants.get(run.target, ""), width)] for key, run in self._runs.items()}

    @property
    def _current(self) -> RunSize | None:
        return self._runs.get(self._list.current or "")

    def _detail_lines(self, width: int) -> list[Line]:
        if not (run := self._current):
            return []
        return [[(" " + fit(visible(run.folder), width - 2, keep_end=True), "muted")], *prose(run.why, width)]

    def status(self) -> str:
        if any(map(self._is_busy, self._fleet.views)):
            return "measuring…"
        times = [report.at for report in self._measuring.reports.values() if report.at]
        age = time.time() - min(times, default=time.time())
        freeable = byte_size(sum(run.freeable_bytes or 0 for run in self._runs.values()))
        return f"{freeable} can go" + (f", as of {duration(age)} ago" if age > 60 else "")

    def offers(self) -> Offers:
        verb = "see the plan" if self._fleet.config.read_only else "prune"
        on_runs = {"dialog_accept": f"{verb} {plural(len(self._marked), 'run')}" if self._marked else verb}
        on_runs |= {"dialog_toggle": "mark"}
        rest = {"disk_folders": "folders", "disk_measure": "measure", "dialog_close": "close"}
        return (on_runs if self._runs else {}) | rest

    def move(self, rows: int) -> None:
        self._has_moved = True
        self._list.move(rows)

    def on_option_list_option_highlighted(self) -> None:
        self._list.redraw()
        self._detail.redraw()

    def on_option_list_option_selected(self) -> None:
        self._has_moved = True

    def action_dialog_toggle(self) -> None:
        if run := self._current:
            self._marked ^= {run.target}
            self.move(1)
            self.redraw()

    @worker
    async def action_dialog_accept(self) -> None:
        runs = [run for key, run in self._runs.items() if key in self._marked] or list(filter(None, [self._current]))
        self._marked.clear()
        self._news = await self._prune(runs)

    def action_disk_measure(self) -> None:
        for cluster in self._fleet.views:
            if not self._is_busy(cluster):
                self._measuring.start(cluster, again=True)

    @worker
    async def action_disk_folders(self) -> None:
        names = list(self._fleet.views)
        cluster = names[0] if len(names) == 1 else await self.app.ask(Pick("Cluster", {name: name for name in names}))
        if not cluster:
            return
        known = ", ".join(self._measuring.reports.get(cluster, DiskReport(cluster)).folders)
        text = f"The folders on {cluster} that hold runs which Slurm has forgotten, with commas between them."
        if (answer := await self.app.ask(Prompt("Folders", text, known, check=_folders_in))) is not None:
            self._measuring.start(cluster, again=True, folders=_folders_in(answer))
