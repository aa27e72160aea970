"""Reads one log a piece at a time. The same bytes give the same records, however they are cut."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from rlconsole.probe.wire import to_bytes
from rlconsole.text import strip_escapes
from rlconsole.trainers.base import Marker, Parser, Record, Trainer
from rlconsole.trainers.catalog import Catalog, signatures_of
from rlconsole.trainers.declared.counting import CountingParser
from rlconsole.trainers.failures import details
from rlconsole.trainers.generic.markers import NEAR_THE_ENDS
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.generic.parser import GenericParser
from rlconsole.trainers.generic.picks import Picks
from rlconsole.trainers.parsing import problems
from rlconsole.trainers.parsing.facts import Facts, Signs
from rlconsole.trainers.parsing.lines import Speaker, split_lines
from rlconsole.trainers.parsing.voices import Voices, name_of, role_of

Piece = tuple[int, str]
TimedLine = tuple[str, bool]
"""The start of a line, up to a time in it, and whether that is the time at which the file was last written."""


@dataclass(slots=True)
class ParseState:
    """All that the reading of a log has to remember, which is stored with its offset."""

    facts: Facts = field(default_factory=Facts)
    parser: dict[str, Any] = field(default_factory=dict)

    def copy(self) -> "ParseState":
        facts = self.facts
        copies = [copy.copy(problem) for problem in facts.problems]
        facts = replace(facts, stages=dict(facts.stages), notes=dict(facts.notes), problems=copies)
        facts.voices = replace(facts.voices)
        return ParseState(facts, {name: copy.copy(value) for name, value in self.parser.items()})

    @property
    def is_unclaimed(self) -> bool:
        """No trainer has been recognised, so the generic one reads it. That has its name once it has found a step."""
        return self.facts.trainer in (None, GENERIC)

    def _trainer(self, catalog: Catalog) -> Trainer | None:
        return catalog.get(self.facts.trainer or GENERIC)

    def _current_parser(self, catalog: Catalog) -> Parser | None:
        trainer = self._trainer(catalog)
        return self._parser(trainer) if trainer else None

    def _parser(self, trainer: Trainer) -> Parser:
        return trainer.parser(**self.parser)

    def bulk_markers(self, catalog: Catalog) -> tuple[Marker, ...]:
        """Each costs a pass over the log, so these are as few as can be."""
        parser = self._current_parser(catalog)
        own = parser.markers() if parser else ()
        if parser and self.facts.trainer:
            return own
        signs = (sign for trainer in catalog.values() for sign in trainer.signatures if sign.name == "step")
        return (*own, *dict.fromkeys(Marker(sign.text, width=2000) for sign in signs))

    def edge_markers(self, catalog: Catalog) -> tuple[Marker, ...]:
        own = self._trainer(catalog)
        sought = Signs.of(own, catalog.values(), signatures_of(catalog))
        signs = sought.stages + sought.notes
        if own is None or self.is_unclaimed:
            signs += tuple(sign for trainer in catalog.values() for sign in trainer.signatures)
        if self.facts.voices.guessed:
            signs += tuple(sign for trainer in catalog.values() for sign in trainer.signatures if sign.name == "step")
        texts = dict.fromkeys(sign.text for sign in signs)
        found = problems.markers(sought.failures) + details.MARKERS + tuple(Marker(text, width=2000) for text in texts)
        return found + NEAR_THE_ENDS if self.is_unclaimed else found

    def read(self, pieces: list[Piece], at: float, catalog: Catalog) -> list[Record]:
        facts = self.facts
        records: list[Record] = []
        trainer = self._trainer(catalog)
        parser = self._parser(trainer) if trainer else None
        signs = Signs.of(trainer, catalog.values(), signatures_of(catalog))
        open_step = partial(_open_step, parser)
        for start, text in pieces:
            offset = start
            count = len(records)
            for speaker, line in split_lines(text):
                offset += len(line)
                voice = facts.voices.hear(speaker, trainer.drivers if trainer else None)
                if parser and voice != "worker" and (record := parser.feed(speaker.pid, line)):
                    if record.trained or not self.is_unclaimed:
                        facts.voices.see_step(speaker)
                    records.append(facts.see_step(record, offset, at))
                    if record.is_bare:
                        continue
                facts.see_line(signs, voice, line, offset, at, open_step)
            if len(records) > count:
                facts.step_offset = start + len(to_bytes(text))
        if trainer and parser:
            self.parser = vars(parser)
            facts.total = parser.total
            facts.skipped = parser.skipped
            facts.counts_from = trainer.counts_from
        if isinstance(parser, GenericParser) and parser.advanced:
            facts.notes["advanced"] = ""
        if facts.proof:
            facts.trainer = facts.trainer or GENERIC
        return records

    def read_without_steps(self, pieces: list[Piece], at: float, catalog: Catalog) -> None:
        """For text that the parser has had already, or may not have yet."""
        trainer = self._trainer(catalog)
        signs = Signs.of(trainer, catalog.values(), signatures_of(catalog))
        open_step = partial(_open_step, self._parser(trainer) if trainer else None)
        for offset, text in pieces:
            for speaker, line in split_lines(text):
                offset += len(line)
                voice = self.facts.voices.hear(speaker, trainer.drivers if trainer else None)
                self.facts.see_line(signs, voice, line, offset, at, open_step)

    def preview(self, tail: Piece, at: float, catalog: Catalog) -> tuple[Facts, list[Record]]:
        """How things stand if the log ends here. Nothing is consumed, so the tail can still grow."""
        ahead = self.copy()
        trainer = self._trainer(catalog)
        offset, text = tail
        records = []
        if trainer and text and ahead._parser(trainer).is_whole(strip_escapes(text).rstrip()):
            records = ahead.read([tail], at, catalog)
        elif text:
            ahead.read_without_steps([tail], at, catalog)
            # A total or a path may be cut, so of a half-written line only an end counts.
            ends = {name: value for name, value in ahead.facts.notes.items() if name == "finished"}
            ahead.facts.notes = self.facts.notes | ends
        if trainer and (record := ahead._parser(trainer).peek()):
            records.append(ahead.facts.see_step(record, offset, at))
            if record.trained:
                ahead.facts.trainer = trainer.name
        if ahead.facts.total is None and ahead.facts.notes.get("total", "").isdecimal():
            ahead.facts.total = int(ahead.facts.notes["total"])
        return ahead.facts, records

    def backdate(self, timed: Iterable[TimedLine], modified: float, earliest: float, catalog: Catalog) -> None:
        """By the latest of the log's last lines. A worker's time counts only if the file's own time bears it out."""
        trainer = self._trainer(catalog)
        for text, is_files_time in timed:
            for speaker, line in split_lines(text):
                voice = replace(self.facts.voices).hear(speaker, trainer.drivers if trainer else None)
                if is_files_time or voice != "worker":
                    self.facts.backdate(line, modified, earliest)

    def picks(self, catalog: Catalog) -> Picks:
        parser = self._current_parser(catalog) if self.is_unclaimed else None
        return parser.picks if isinstance(parser, GenericParser) else Picks()

    def revised(self, catalog: Catalog) -> Parser | None:
        """What to read the log again with, if the generic trainer has picked other names since."""
        parser = self._current_parser(catalog) if self.is_unclaimed else None
        return parser.revised() if isinstance(parser, GenericParser) else None

    def renumbered(self, siblings: Sequence["ParseState"], catalog: Catalog) -> Parser | None:
        """The same, if the progress bar in another log of the job shows its rows to have other steps."""
        parser = self._current_parser(catalog) if siblings else None
        if not isinstance(parser, CountingParser):
            return None
        others = [other._current_parser(catalog) for other in siblings]
        numbering = parser.numbering_from([other for other in others if isinstance(other, CountingParser)])
        return None if numbering == parser.borrowed else type(parser)(borrowed=numbering)

    def corrected(self, pieces: list[Piece], catalog: Catalog) -> Facts | None:
        """What to read the log again with, if a guess was made and someone with a better claim has printed a step."""
        if not self.facts.voices.guessed:
            return None
        trainers = sorted(catalog.values(), key=lambda trainer: trainer.name != self.facts.trainer)
        for speaker, line in _lines(pieces):
            for trainer in trainers:
                signs = (sign for sign in trainer.signatures if sign.name == "step")
                if any(sign.find(line) is not None for sign in signs):
                    role = role_of(speaker, trainer.drivers)
                    is_first = self.facts.voices.driver is None and trainer.name != self.facts.trainer
                    if role == "driver" or (role == "stranger" and is_first):
                        return Facts(trainer.name, voices=Voices(driver=name_of(speaker)))
                    break
        return None


def _open_step(parser: Parser | None) -> int | None:
    record = parser and parser.peek()
    return record.step if record else None


def _lines(pieces: list[Piece]) -> Iterator[tuple[Speaker, str]]:
    return (line for _, text in pieces for line in split_lines(text))


def find_trainer(pieces: list[Piece], catalog: Catalog, *, guessing: bool = False) -> Trainer | None:
    """By a driver's line, or if `guessing`, by a stranger's or one that the trainer's workers are known to print."""
    for speaker, line in _lines(pieces):
        for trainer in catalog.values():
            for sign in trainer.signatures:
                if sign.text in line and sign.find(line) is not None:
                    role = role_of(speaker, trainer.drivers)
                    if role == "driver" or (guessing and (role == "stranger" or sign.from_workers)):
                        return trainer
    return None


def identify(pieces: list[Piece], catalog: Catalog) -> Facts | None:
    """What to read the log with, once a line names its trainer."""
    known = find_trainer(pieces, catalog)
    trainer = known or find_trainer(pieces, catalog, guessing=True)
    return Facts(trainer.name, voices=Voices(guessed=not known)) if trainer else None
