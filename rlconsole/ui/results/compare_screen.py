"""Two runs side by side."""

from typing import TYPE_CHECKING

from rich.cells import cell_len

from rlconsole.results import compare, sources
from rlconsole.results.subjects import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.text import visible
from rlconsole.ui.results.table_screen import ResultsPage
from rlconsole.ui.widgets.lines import Row, fit, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen


class ComparePage(ResultsPage):
    def __init__(self, console: "MainScreen", a: RunReference, b: RunReference | str) -> None:
        super().__init__(console, "Compare")
        self._sides, self._everything, self._filter = (a, b), False, ""
        self._found: compare.Comparison | None = None

    def on_mount(self) -> None:
        fleet = self.main.fleet

        def work() -> compare.Comparison:
            a, b = (
                sources.load(fleet, one) if isinstance(one, str) else sources.of_subject(fleet, one)
                for one in self._sides
            )
            return compare.compare(a, b, fleet.config.settings.results.claims)

        def done(found: compare.Comparison) -> None:
            self._found = found
            self.say("")

        self.say("Reading both runs…", "muted")
        self.main.app.background(work, done, self.say)

    def table(self) -> ResultsTable | None:
        return self._found.table(everything=self._everything) if self._found else None

    def _wanted(self, line: compare.ComparedValue) -> bool:
        if self._filter:
            return self._filter.lower() in line.key.lower()
        return self._everything or line.status not in ("same", "unknown")

    def lay_out(self, width: int) -> list[Row]:
        if (found := self._found) is None:
            return []
        head = []
        for side, info in (("A", found.a), ("B", found.b)):
            head += [(side, f"{info.name}  {info.where}", "bold"), ("", compare.provenance(info), "muted")]
        head += [("▲", str(one), "warning") for one in found.disagreements]
        rows = labelled([*head, *(("", note, "muted") for note in found.notes)], width, 3)
        lines = [
            (one, visible(one.key), visible(one.texts[0]), visible(one.texts[1]))
            for one in found.lines
            if self._wanted(one)
        ]
        keys = min(max([24, *(cell_len(key) for _, key, _, _ in lines)]), width * 2 // 5)
        half = min((width - keys - 7) // 2, max([12, *(cell_len(a) for _, _, a, _ in lines)]))
        for section in compare.SECTIONS:
            if section != "code" or any(one.section == section for one in found.lines):
                rows += [[], [(f" {section.capitalize()}", "primary bold"), (f"  {found.tally(section)}", "muted")]]
            own = [line for line in lines if line[0].section == section]
            rows += [[(f"   {'':{keys}}  {'A':{half}}  B", "muted bold")]] * bool(own)
            for one, key, a, b in own:
                look = {"differs": "accent", "same": "muted"}.get(one.status, "")
                rest = width - keys - half - 7
                start = _parting(a, b, min(half, rest))
                a, b = (f"…{text[start:]}" if start else text for text in (a, b))
                name = (f"   {fit(key, keys, keep_end=True)}  ", "muted" if one.status == "same" else "")
                rows.append([name, (f"{fit(a, half)}  {fit(b, rest)}", look)])
        return rows

    def keys(self) -> str:
        return f"a {'differences' if self._everything else 'all'}, / find, {self.export_key}escape close"

    def _find(self, text: str) -> None:
        self._filter = text.strip()
        self.say(f"Keys that hold '{self._filter}'." * bool(self._filter), "muted")

    def press(self, key: str) -> bool:
        if key == "a":
            self._everything = not self._everything
            self._find("")
        elif key == "slash":
            self.main.ask("Find", "Part of a key.", self._filter, self._find)
        else:
            return super().press(key)
        return True


def _parting(a: str, b: str, room: int) -> int:
    """Where to start two long values, so that cutting them does not hide their difference."""
    shared = next((at for at, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b)))
    return shared - room // 3 if a != b and shared >= room - 1 and max(len(a), len(b)) > room else 0
