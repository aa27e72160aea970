"""Two runs side by side."""

from rich.cells import cell_len

from rlconsole.fleet.fleet import Fleet
from rlconsole.results import compare, sources
from rlconsole.results.compare import ComparedValue, Comparison
from rlconsole.results.references import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Offers
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.keymap import bindings
from rlconsole.ui.results.table_screen import TableScreen
from rlconsole.ui.widgets.lines import Line, fit, labelled, shared_start
from rlconsole.ui.workers import worker

MARGINS = 7


def _parting(a: str, b: str, room: int) -> int:
    """Where to start two long values, so that cutting them does not hide their difference."""
    shared = shared_start(a, b)
    return shared - room // 3 if a != b and shared >= room - 1 and max(len(a), len(b)) > room else 0


def _value_line(value: ComparedValue, key_width: int, a_width: int, b_width: int) -> Line:
    a, b = map(visible, value.texts)
    if start := _parting(a, b, min(a_width, b_width)):
        a = f"…{a[start:]}"
        b = f"…{b[start:]}"
    look = {"differs": "accent", "same": "muted"}.get(value.status, "")
    key = (f"   {fit(visible(value.label), key_width, keep_end=True)}  ", "muted" if value.status == "same" else "")
    return [key, (f"{fit(a, a_width)}  {fit(b, b_width)}", look)]


def _heading(comparison: Comparison, width: int) -> list[Line]:
    items = []
    for side, info in (("A", comparison.a), ("B", comparison.b)):
        items += [(side, f"{info.name}  {info.where}", "bold"), ("", compare.provenance(info), "muted")]
    items += [("▲", str(disagreement), "warning") for disagreement in comparison.disagreements]
    items += [("", note, "muted") for note in comparison.notes]
    return labelled(items, width, 3)


class CompareScreen(TableScreen):
    """The values in which two runs differ, or all of them."""

    BINDINGS = bindings("comparison")

    def __init__(self, fleet: Fleet, a: RunReference, b: RunReference | str) -> None:
        super().__init__(fleet, "Compare")
        self._a = a
        self._b = b
        self._everything = False
        self._filter = ""
        self._comparison: Comparison | None = None

    def _compare(self) -> Comparison:
        fleet = self.fleet
        a = sources.of_reference(fleet, self._a)
        b = sources.load(fleet, self._b) if isinstance(self._b, str) else sources.of_reference(fleet, self._b)
        return compare.compare(a, b, fleet.config.settings.results.claims)

    def on_mount(self) -> None:
        self._read()

    @worker
    async def _read(self) -> None:
        self.say("Reading both runs…")
        self._comparison = await self.app.off_loop(self._compare)
        self.say("")

    def table(self) -> ResultsTable | None:
        return self._comparison.table(everything=self._everything) if self._comparison else None

    def _is_wanted(self, value: ComparedValue) -> bool:
        if self._filter:
            return self._filter.lower() in value.label.lower()
        return self._everything or value.status not in ("same", "unknown")

    def lay_out(self, width: int) -> list[Line]:
        if (comparison := self._comparison) is None:
            return []
        wanted = list(filter(self._is_wanted, comparison.lines))
        key_width = min(max([24, *(cell_len(visible(value.label)) for value in wanted)]), width * 2 // 5)
        room = width - key_width - MARGINS
        a_width = min(room // 2, max([12, *(cell_len(visible(value.texts[0])) for value in wanted)]))
        lines = _heading(comparison, width)
        for section in compare.SECTIONS:
            if section != "code" or any(value.section == section for value in comparison.lines):
                lines += [
                    [],
                    [(f" {section.capitalize()}", "primary bold"), (f"  {comparison.tally(section)}", "muted")],
                ]
            if values := [value for value in wanted if value.section == section]:
                lines.append([(f"   {'':{key_width}}  {'A':{a_width}}  B", "muted bold")])
                lines += [_value_line(value, key_width, a_width, room - a_width) for value in values]
        return lines

    def offers(self) -> Offers:
        other_view = "differences" if self._everything else "all"
        return {"compare_all": other_view, "compare_find": "find", "results_export": "export", "dialog_close": "close"}

    def _find(self, text: str) -> None:
        self._filter = text.strip()
        self.say(f"Keys that hold '{self._filter}'." if self._filter else "")

    def action_compare_all(self) -> None:
        self._everything = not self._everything
        self._find("")

    @worker
    async def action_compare_find(self) -> None:
        if (text := await self.app.ask(Prompt("Find", "Part of a key.", self._filter))) is not None:
            self._find(text)
