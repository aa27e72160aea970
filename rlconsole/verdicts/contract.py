"""What a contract expects, beside what the log showed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rlconsole.config.contracts import Contract
from rlconsole.config.formats import patterns
from rlconsole.trainers.parsing.voices import Voice
from rlconsole.verdicts.ending.failure import Failure


@dataclass(frozen=True)
class Term:
    """One value of a contract: what is expected, and what the log showed."""

    name: str
    expected: tuple[str, ...]
    seen: str | None
    line: str = ""

    @property
    def holds(self) -> bool | None:
        """None if there is nothing to compare yet."""
        if not self.expected or self.seen is None:
            return None
        return _canonical(self.seen) in map(_canonical, self.expected)


def _canonical(value: str) -> str | float:
    try:
        return float(value.replace(",", ""))
    except ValueError:
        return value.strip()


def _devices(listed: str) -> int:
    """Entries of a list of devices. A CPU is not a GPU, and nor is Slurm's word for none."""
    entries = re.sub(r"\([^)]*\)", "", listed).split(",")
    return sum(
        bool(entry.strip(" '\"")) and not re.search("(?i)cpu|NoDevFiles|unset|none|-1", entry) for entry in entries
    )


def compare(contract: Contract, lines: Iterable[tuple[Voice, str]]) -> tuple[Term, ...]:
    """A value that is printed twice must be right both times. A worker's line can fill a gap, and never breach."""
    terms = {key: Term(key, contract.expect.get(key, ()), None) for key in contract.patterns}
    for voice, line in lines:
        for key, pattern in contract.patterns.items():
            if terms[key].holds is not False and (match := patterns.search(pattern, line)):
                seen = str(_devices(match[1] or "")) if key not in contract.read else match[1]
                term = Term(key, terms[key].expected, seen, line.strip()[:400])
                if voice != "worker" or (terms[key].seen is None and term.holds is not False):
                    terms[key] = term
    return tuple(terms.values())


def breach(terms: Iterable[Term], *, startup_is_over: bool) -> Failure | None:
    for term in terms:
        if term.holds is False or (term.expected and term.seen is None and startup_is_over):
            seen = "the log never showed it" if term.seen is None else f"saw {term.seen}"
            cause = "no_gpu" if term.name == "gpus" and term.seen is not None else "config_error"
            return Failure(
                cause, f"contract: expected {term.name} {' or '.join(term.expected)}, but {seen}", "contract"
            )
    return None
