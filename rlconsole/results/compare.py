"""Two runs side by side. Values are believed, and names and tags are checked against them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rlconsole.config import patterns
from rlconsole.config.teams import NameClaim, teams
from rlconsole.results.sources import RunInfo
from rlconsole.results.tables import ResultsTable
from rlconsole.results.values import Flat, same, shown

Status = Literal["differs", "only_a", "only_b", "unknown", "same"]
_ORDER = ("differs", "only_a", "only_b", "unknown", "same")
_HARDWARE = r"gpu(_count)?|cpu_count(_logical)?|memory\.total|cuda(Version)?|host|os|slurm\.job_partition"
_CODE = r"program|args|python|git\.commit"
_START = r"(?i)(?<![a-z0-9])"
_END = r"(?![a-z0-9])"
CLAIMS = (
    NameClaim(rf"{_START}s(?:eed[-_=]?)?(\d+){_END}", r"((agent|runner|trainer)\.)?seed"),
    NameClaim(rf"{_START}(?:rtx)?([345]090|[ahv]100|h200){_END}", r"gpu"),
    NameClaim(rf"{_START}(\d+)[-_]?gpus?{_END}", r"gpu_count"),
    NameClaim(rf"{_START}(\d+)[-_]?(?:worlds|envs){_END}", r"(.*\.)?num_(worlds|envs)"),
    NameClaim(rf"{_START}lr[-_=]?(\d[\d.]*e-\d+|0\.\d+){_END}", r"(.*\.)?(lr|learning_rate)"),
)


@dataclass(frozen=True)
class ComparedValue:
    """One key, with its value in each of two runs."""

    section: str
    key: str
    status: Status
    a: Any
    b: Any

    @property
    def texts(self) -> tuple[str, str]:
        """Rounded, unless that would hide the difference."""
        if self.status == "unknown":
            return ("?", shown(self.b)) if self.a is None else (shown(self.a), "?")
        digits = 17 if self.status == "differs" and shown(self.a) == shown(self.b) else 6
        return "-" if self.status == "only_b" else shown(self.a, digits), "-" if self.status == "only_a" else shown(
            self.b, digits
        )


@dataclass(frozen=True)
class Disagreement:
    """A run's name or tag that says otherwise than its recorded values."""

    side: str
    label: str
    says: str
    key: str
    value: Any

    def __str__(self) -> str:
        return f"{self.side.upper()} is called or tagged '{self.says}', but its {self.key} is {shown(self.value)}."


@dataclass(frozen=True)
class Comparison:
    """Two runs side by side."""

    a: RunInfo
    b: RunInfo
    lines: list[ComparedValue]
    disagreements: list[Disagreement]
    notes: list[str]

    def tally(self, section: str) -> str:
        found = [line.status for line in self.lines if line.section == section]
        words = ("differ", "only in A", "only in B", "known for one run", "the same")
        counts = [
            f"{found.count(status)} {word}" for status, word in zip(_ORDER, words, strict=True) if status in found
        ]
        return re.sub(r"^1 differ", "1 differs", ", ".join(counts)) or "known for neither run"

    def table(self, *, everything: bool) -> ResultsTable:
        def cell(value: Any, text: str) -> Any:
            return value if type(value) in (int, float) and abs(value) < 1e308 else text

        rows = [
            {"section": line.section, "key": line.key, "status": line.status}
            | {side: cell(value, text) for side, value, text in zip("ab", (line.a, line.b), line.texts, strict=True)}
            for line in self.lines
            if everything or line.status != "same"
        ]
        return ResultsTable(("section", "key", "a", "b", "status"), rows)


def _of_metadata(info: RunInfo, pattern: str) -> Flat:
    return {key: value for key, value in info.metadata.items() if re.fullmatch(pattern, key)}


def _sections(info: RunInfo) -> dict[str, Flat]:
    machine = {"hardware": _of_metadata(info, _HARDWARE), "code": _of_metadata(info, _CODE)}
    return {"config": info.effective, **machine, "summary": info.summary}


SECTIONS = tuple(_sections(RunInfo("", "")))


def _lines(section: str, a: Flat, b: Flat) -> list[ComparedValue]:
    def status(key: str) -> Status:
        if key in a and key in b:
            return "same" if same(a[key], b[key]) else "differs"
        return "unknown" if not (a and b) else "only_a" if key in a else "only_b"

    lines = [ComparedValue(section, key, status(key), a.get(key), b.get(key)) for key in sorted(a.keys() | b.keys())]
    return sorted(lines, key=lambda line: _ORDER.index(line.status))


def _holds(claim: NameClaim, said: patterns.Found, value: Any) -> bool:
    if claim.value:
        return bool(patterns.search(claim.value, shown(value)))
    word = said[1] or ""
    if isinstance(value, str) and not re.fullmatch(r"[\d.e+-]+", value):
        return word.lower() in value.lower()
    try:
        return same(float(word), value)
    except ValueError:
        return word.lower() == shown(value).lower()


def disagreements(side: str, info: RunInfo, claims: Sequence[NameClaim] = ()) -> Iterator[Disagreement]:
    """A claim stands if any key that it is about bears it out, and is not judged if the run has none."""
    values = info.summary | info.metadata | info.effective
    of_teams = [claim for team in teams() for claim in team.claims]
    for claim in (*of_teams, *CLAIMS, *claims):
        keys = [key for key, value in values.items() if value is not None and patterns.fullmatch(claim.key, key)]
        for label in (info.name, *info.labels) if keys else ():
            said = patterns.search(claim.says, label)
            if said and not any(_holds(claim, said, values[key]) for key in keys):
                yield Disagreement(side, label, said[0], keys[0], values[keys[0]])
                break


def _notes(side: str, info: RunInfo) -> Iterator[str]:
    for key, value in info.config.items():
        plain = key.removesuffix("_override")
        if plain != key and value is not None and plain in info.config and not same(value, info.config[plain]):
            yield f"{side}: {key} is set, so {plain} is {shown(value)} and not {shown(info.config[plain])}."
    yield from (f"{side}: {gap}." for gap in info.gaps)


def compare(a: RunInfo, b: RunInfo, claims: Sequence[NameClaim] = ()) -> Comparison:
    left = _sections(a)
    right = _sections(b)
    return Comparison(
        a,
        b,
        [line for section in SECTIONS for line in _lines(section, left[section], right[section])],
        [*disagreements("a", a, claims), *disagreements("b", b, claims)],
        [*_notes("A", a), *_notes("B", b)],
    )


def provenance(info: RunInfo) -> str:
    parts: dict[str, list[str]] = {}
    for part, origin in info.origins.items():
        parts.setdefault(origin, []).append(part)
    return "; ".join(f"{', '.join(names)} from {origin}" for origin, names in parts.items())
