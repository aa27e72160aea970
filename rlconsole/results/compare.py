"""Two runs side by side. Values are believed, and names and tags are checked against them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rlconsole.config.formats import patterns
from rlconsole.config.teams import NameClaim, teams
from rlconsole.fleet.params.keys import may_be_one, path_of
from rlconsole.fleet.params.values import Flat, same, shown
from rlconsole.results.sources import RunInfo
from rlconsole.results.tables import ResultsTable
from rlconsole.trainers.layouts.hydra import typed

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
    key_in_b: str | None = None
    """Set if B's source has another name for it."""

    @property
    def label(self) -> str:
        return f"{self.key} ({self.key_in_b} in B)" if self.key_in_b else self.key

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


def _counterparts(own: Flat, other: Flat) -> dict[str, str]:
    """For each key that only `own` has, the one of the other's own keys that can be the same setting."""
    by_name: dict[str, list[str]] = {}
    for key in other.keys() - own.keys():
        by_name.setdefault(path_of(key)[-1], []).append(key)
    found = {}
    for key in own.keys() - other.keys():
        alike = [name for name in by_name.get(path_of(key)[-1], ()) if may_be_one(key, name)]
        alike = [name for name in alike if path_of(name) == path_of(key)] or alike
        is_one_setting = len({(path_of(name), shown(other[name])) for name in alike}) == 1
        if is_one_setting:  # a source may hold it twice
            found[key] = min(alike)
    return found


def _other_names(a: Flat, b: Flat) -> dict[str, str]:
    """A's key for each of B's that is one setting under two names. Where either side has a choice, none is made."""
    in_b = _counterparts(a, b)
    return {key: key_in_a for key, key_in_a in _counterparts(b, a).items() if in_b.get(key_in_a) == key}


def _as_typed(value: Any) -> Any:
    """A log's banner has only text, such as `True` or `[0]`."""
    return typed(value) if isinstance(value, str) else value


def _lines(section: str, a: Flat, b: Flat, *, line_up: bool) -> list[ComparedValue]:
    in_a = _other_names(a, b) if line_up else {}
    in_b = {key_in_a: key for key, key_in_a in in_a.items()}
    b = {in_a.get(key, key): value for key, value in b.items()}

    def status(key: str) -> Status:
        if key in a and key in b:
            is_same = same(a[key], b[key]) or (line_up and same(_as_typed(a[key]), _as_typed(b[key])))
            return "same" if is_same else "differs"
        return "unknown" if not (a and b) else "only_a" if key in a else "only_b"

    keys = sorted(a.keys() | b.keys())
    lines = [ComparedValue(section, key, status(key), a.get(key), b.get(key), in_b.get(key)) for key in keys]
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
    # Two configs of one kind name a setting alike, and there a key that only one has is a real difference.
    are_unlike = a.origins.get("config") != b.origins.get("config") or 2 * len(a.config.keys() & b.config.keys()) < min(
        len(a.config), len(b.config)
    )
    lines = []
    for section in SECTIONS:
        lines += _lines(section, left[section], right[section], line_up=are_unlike and section == "config")
    return Comparison(
        a,
        b,
        lines,
        [*disagreements("a", a, claims), *disagreements("b", b, claims)],
        [*_notes("A", a), *_notes("B", b)],
    )


def provenance(info: RunInfo) -> str:
    parts: dict[str, list[str]] = {}
    for part, origin in info.origins.items():
        parts.setdefault(origin, []).append(part)
    return "; ".join(f"{', '.join(names)} from {origin}" for origin, names in parts.items())
