"""`signatures/NAME.yaml`: lines that show why a job failed, whose fault that is, and what to do."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import re2  # type: ignore[import-untyped]
import yaml

from rlconsole.config.causes import CAUSES
from rlconsole.config.formats import patterns
from rlconsole.config.formats.files import explain, load
from rlconsole.config.formats.schema import Invalid, build, check_choice, check_pattern
from rlconsole.config.paths import yaml_files
from rlconsole.probe.wire import to_bytes
from rlconsole.trainers.failures.literals import SHORTEST, ignores_case, required_texts

PRESETS = Path(__file__).parents[2] / "presets" / "signatures"
COMMON_TEXTS = ("Error", "ERROR", "error: ", "Exception", "FATAL", "Fatal ", ": line ", " NCCL WARN ", "Interrupt")
"""Sought in every log. Each further text costs a pass over the log's two ends."""
Weight = Literal["none", "hint", "final", "fatal"]
"""What a line proves alone: it only names an error's cause; a suspicion; a failure if nothing follows; a failure."""
Rank = Literal["decisive", "root", "plain", "echo", "vague"]
"""How telling a line is beside others, from most to least."""
WEIGHTS: tuple[Weight, ...] = ("none", "hint", "final", "fatal")
RANKS: tuple[Rank, ...] = ("decisive", "root", "plain", "echo", "vague")


@dataclass(frozen=True)
class FailureSignature:
    """One known failure."""

    pattern: tuple[str, ...]
    cause: str
    blame: Literal["user", "infrastructure", "unknown"] | None = None
    """None stands for that of its cause."""
    fix: str = ""
    weight: Weight = "hint"
    rank: Rank = "decisive"

    def __post_init__(self) -> None:
        check_choice("cause", self.cause, CAUSES)

    @property
    def key(self) -> str:
        """What a stored problem knows it by. A new fix or blame therefore reaches logs that have been read."""
        return f"{zlib.crc32(ascii((self.pattern, self.cause, self.weight, self.rank)).encode()):08x}"


@dataclass(frozen=True)
class SignatureFile:
    """One file of them."""

    signatures: tuple[FailureSignature, ...] = ()


class SignatureHit(NamedTuple):
    """A signature that a line matches, and how."""

    signature: FailureSignature
    pattern: str
    found: patterns.Found


class Signatures:
    """A site's own signatures, and after them the shipped ones."""

    def __init__(self, own: Sequence[FailureSignature] = ()) -> None:
        self.own = tuple(own)

    @functools.cached_property
    def _by_key(self) -> dict[str, FailureSignature]:
        by_key: dict[str, FailureSignature] = {}
        for signature in (*self.own, *_shipped()):
            by_key.setdefault(signature.key, signature)
        return by_key

    @functools.cached_property
    def version(self) -> int:
        """Changes when a log could be read differently. It is needed at every start, so no preset is parsed for it."""
        shipped = b"".join(path.read_bytes() for path in yaml_files(PRESETS).values())
        return zlib.crc32(shipped + ascii([signature.key for signature in self.own]).encode())

    @functools.cached_property
    def _entries(self) -> list[tuple[FailureSignature, str]]:
        return [(signature, pattern) for signature in self._by_key.values() for pattern in signature.pattern]

    @functools.cached_property
    def _candidates(self) -> re2.Set:
        """Tells in one pass which of the entries a line may match, by their plain text."""
        candidates = re2.Set.SearchSet()
        for _, pattern in self._entries:
            texts = "|".join(map(re2.escape, required_texts(pattern)))
            candidates.Add((f"(?i){texts}" if ignores_case(pattern) else texts).encode(errors="replace"))
        candidates.Compile()
        return candidates

    def texts(self, *, any_case: bool) -> list[str]:
        """By which the lines are found that count though they are no error's."""
        alone = (pattern for signature, pattern in self._entries if signature.weight != "none")
        chosen = (pattern for pattern in alone if ignores_case(pattern) == any_case)
        return [text for pattern in chosen for text in required_texts(pattern, COMMON_TEXTS)]

    def get(self, key: str) -> FailureSignature | None:
        return self._by_key.get(key) if key else None

    def matching(self, line: str, said: str) -> list[SignatureHit]:
        """The most telling first. `said` is the end of the line, without what a logger put before it."""
        hits = []
        for index in sorted(self._candidates.Match(to_bytes(line)) or ()):
            signature, pattern = self._entries[index]
            if found := patterns.search(pattern, said) or (said != line and patterns.search(pattern, line)):
                hits.append(SignatureHit(signature, pattern, found))
        return hits


@functools.cache
def _shipped() -> list[FailureSignature]:
    """Tests check these as a site's are checked. Doing that at every start would take a fifth of a second."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    files = (build(SignatureFile, yaml.load(path.read_bytes(), loader)) for path in yaml_files(PRESETS).values())
    signatures = (signature for file in files for signature in file.signatures)
    return sorted(signatures, key=lambda signature: RANKS.index(signature.rank))


def _check(key: str, signature: FailureSignature) -> None:
    if not signature.pattern:
        raise Invalid(key, "is empty", "Give a regular expression, or a list of them.")
    for index, pattern in enumerate(signature.pattern):
        place = f"{key}[{index}]" if len(signature.pattern) > 1 else key
        check_pattern(place, pattern)
        if not required_texts(pattern):
            cause = f"has no plain text of {SHORTEST} characters that every match holds"
            raise Invalid(place, cause, "Add some of the line's own words, by which it can be found in a large log.")


def load_signatures(folder: Path) -> Signatures:
    own: list[FailureSignature] = []
    for path in yaml_files(folder).values():
        signatures = load(SignatureFile, path).signatures
        try:
            for index, signature in enumerate(signatures):
                _check(f"signatures[{index}].pattern", signature)
        except Invalid as error:
            raise explain(path, error) from None
        own += signatures
    return Signatures(own) if own else SHIPPED


SHIPPED = Signatures()
