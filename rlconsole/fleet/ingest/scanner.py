"""Brings sources up to date: one request for all of a cluster's files, which returns only what is new."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from rlconsole.cluster.connection import Connection
from rlconsole.config.formats.patterns import PatternTooSlow
from rlconsole.fleet.ingest import second_look
from rlconsole.fleet.ingest.read_ahead import ReadAhead
from rlconsole.fleet.threads import COMPUTING
from rlconsole.probe.metrics.records import PURGE, unpack_rows
from rlconsole.probe.wire import Message
from rlconsole.storage.cluster_store import Update
from rlconsole.storage.metric_source import TABLES, Purge, Source, Start
from rlconsole.storage.point_codec import MAX_RESTARTS, update_after_read
from rlconsole.trainers.base import Marker, Parser, Record, Trainer
from rlconsole.trainers.catalog import BUILT_IN, Catalog, readers_of_tables, recognise_keys, version_of
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.generic.picks import Picks
from rlconsole.trainers.parsing.events import EventReader
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.scalars import RowReader
from rlconsole.trainers.parsing.state import ParseState, identify
from rlconsole.trainers.parsing.step_axes import StepAxes
from rlconsole.trainers.parsing.voices import Voices


def _on_wire(markers: tuple[Marker, ...]) -> list[Message]:
    return [{key: value for key, value in asdict(marker).items() if value} for marker in markers]


class Scanner:
    """Asks the probe what is new in some files, and parses it into `Update`s."""

    def __init__(self, connection: Connection, catalog: Catalog) -> None:
        self._probe = ReadAhead(connection)
        self._catalog = catalog
        self._version = version_of(catalog)
        self._marker_sets: dict[tuple[str | None, bool, tuple[Marker, ...]], Message] = {}

    def _markers(self, digest: ParseState) -> Message:
        key = digest.facts.trainer, digest.facts.voices.guessed, digest.bulk_markers(self._catalog)
        if key not in self._marker_sets:
            self._marker_sets[key] = {"bulk": _on_wire(key[2]), "edge": _on_wire(digest.edge_markers(self._catalog))}
        return self._marker_sets[key]

    def is_outdated(self, source: Source) -> bool:
        """Whether other trainers, or other versions of them, read it."""
        return source.read_as not in ("", self._version)

    def _request(self, source: Source) -> Message:
        # Of an outdated source, all that is asked is whether the file still holds what was read.
        is_outdated = self.is_outdated(source)
        seeks_lines = source.kind == "log" and not is_outdated
        markers: Message = self._markers(source.digest) if seeks_lines else {"bulk": [], "edge": []}
        search = None if is_outdated else source.search
        if search:
            markers = {"bulk": markers["edge"], "edge": []}
        is_current = source.caught_up and not source.error and not is_outdated
        return {
            "path": source.path,
            "format": source.kind,
            "markers": markers,
            "newest": bool(source.owner),  # a job has a row in the table, which is shown before all is read
            "seen": [source.size, source.modified] if is_current and not search else None,
            "search": search and asdict(search),
            # The markers are many until the first steps have shown the log's shape, so stop at what is found.
            "cautious": source.count < 3 and not search,
            "offset": source.cursor.offset,
            "fingerprint": source.cursor.fingerprint,
            "carry": source.cursor.carry,
        }

    def scan(self, sources: Sequence[Source], *, accept_rewrites: bool = True) -> tuple[list[Update], bool]:
        """The sources that changed, and whether there is more to read at once."""
        if adopted := self.adopt(sources):
            return adopted, True
        # A reply holds only so much, and each file gets its first turn before any has its second.
        sources = sorted(sources, key=lambda source: source.cursor.offset > 0)
        replies = self._probe.scan([self._request(source) for source in sources])
        updates = []
        more = False
        with COMPUTING:
            for source, reply in zip(sources, replies, strict=True):
                if reply is None:
                    more = True
                elif "unchanged" not in reply and (accept_rewrites or "rewritten" not in reply):
                    update = self._apply(source, reply)
                    more = more or not update.source.caught_up
                    if update.source != source:
                        updates.append(update)
        return updates, more

    def adopt(self, sources: Sequence[Source]) -> list[Update]:
        """The logs to read again because of what another log of the same job has shown."""
        current = [source for source in sources if source.kind == "log" and not self.is_outdated(source)]
        families: dict[str, list[Source]] = {}
        for source in current:
            families.setdefault(source.owner or source.path.rpartition(".")[0], []).append(source)
        updates = (self._by_siblings(source, family) for family in families.values() for source in family)
        return [update for update in updates if update]

    def _by_siblings(self, source: Source, family: list[Source]) -> Update | None:
        """A stream that does not say whose it is, such as a bare progress bar, is its sibling's trainer's."""
        if not source.caught_up:
            return None
        siblings = [other for other in family if other is not source and not other.digest.is_unclaimed]
        if source.digest.is_unclaimed:
            for facts in (other.digest.facts for other in reversed(siblings)):
                if facts.proof or not (facts.voices.guessed or source.has_reward):
                    return read_again_as(facts.trainer, source)
        elif parser := source.digest.renumbered([other.digest for other in siblings], self._catalog):
            return read_again_as(source.digest.facts.trainer, source, parser=parser)
        return None

    def _trainer_of(self, source: Source) -> str | None:
        return source.facts.trainer if source.facts.trainer in self._catalog else None

    def _apply(self, source: Source, reply: Message) -> Update:
        if source.settled_for and self.is_outdated(source) and ("error" in reply or "rewritten" in reply):
            return Update(source)  # the old reading is all that is left of this job's file
        if "error" in reply:
            return Update(replace(source, error=reply["error"], missing=reply["missing"], caught_up=True))
        if "rewritten" in reply:
            return _after_rewrite(source, self._trainer_of(source))
        if self.is_outdated(source):
            # What is left in an emptied file may not say whose it is.
            return read_again_as(self._trainer_of(source) if source.start.points else None, source)
        try:
            if source.search:
                return second_look.update_after_search(source, reply, self._catalog)
            if not source.count and _is_a_log(reply.get("head", ""), self._catalog):
                return read_again_as(None, replace(source, true_kind="log"))
            if "packed_rows" in reply:
                reply["rows"] = unpack_rows(reply.pop("packed_rows"))
            return take_rows(source, reply, self._catalog) if "rows" in reply else self._take_lines(source, reply)
        except PatternTooSlow as error:
            return Update(replace(source, error=str(error), missing=False, caught_up=True))
        except Exception as fault:  # a user's parser must not take the other runs down with it
            if source.digest.facts.trainer in (None, GENERIC, *BUILT_IN):
                raise
            return Update(replace(source, error=f"its parser raised {fault!r}", missing=False, caught_up=True))

    def _take_lines(self, source: Source, reply: Message) -> Update:
        pieces = reply["pieces"]
        tail = (reply["offset"], reply["tail"])
        catalog = self._catalog
        found = identify([*pieces, tail], catalog) if source.digest.is_unclaimed else None
        if found and found.trainer != source.digest.facts.trainer:
            return read_again_as(found.trainer, source, found.voices)
        digest = source.digest.copy()
        records = digest.read(pieces, reply["mtime"], catalog)
        if found := digest.corrected(pieces, catalog):
            return read_again_as(found.trainer, source, found.voices)
        if parser := digest.revised(catalog):
            return read_again_as(source.digest.facts.trainer if source.start.points else None, source, parser=parser)
        if not (reply["more"] or source.caught_up) or records:
            not_before = (source.modified or 0) if source.caught_up else 0
            digest.backdate(reply["timed"], reply["mtime"], not_before, catalog)
        source = replace(source, skimmed_to=reply["skimmed_to"] or source.skimmed_to, picks=digest.picks(catalog))
        facts, provisional = digest.preview(tail, reply["mtime"], catalog)
        if facts.last_step == source.facts.last_step and source.facts.step_at is not None and not records:
            facts.step_at = source.facts.step_at  # chatter after a provisional step does not make it newer
        return update_after_read(source, reply, digest, facts, records, provisional, catalog)


def _is_a_log(head: str, catalog: Catalog) -> bool:
    """Whether a file that is named like a table begins with steps that a trainer's own parser reads."""
    found = identify([(0, head)], readers_of_tables(catalog)) if head else None
    return found is not None and bool(ParseState(found).read([(0, head)], 0, catalog))


def _picks(source: Source, reply: Message, keys: set[str], trainer: Trainer | None) -> Picks:
    picks = source.picks
    if reply["offset"] <= picks.made_at:
        return picks
    if trainer is None:
        picks = picks.with_reward(keys)
    if source.kind != "tensorboard":
        picks = picks.with_step(keys, reply["rows"], trainer, table=source.kind in TABLES)
    return picks


def take_rows(source: Source, reply: Message, catalog: Catalog) -> Update:
    name = source.digest.facts.trainer
    trainer = None if name == GENERIC else catalog.get(name or "")
    rows = [*reply["rows"], *reply.get("unfinished", ())]
    found: set[str] = set(source.keys).union(*(values for step, _, values in rows if step is not None))
    keys = {key for key in found if not key.startswith("_")}
    if trainer is None and (trainer := recognise_keys(keys, catalog)):
        if source.cursor.offset:
            return read_again_as(trainer.name, source)
        name = trainer.name
    picks = _picks(source, reply, keys, trainer)
    if picks.names != source.picks.names and source.count > source.start.points:  # a better one has turned up
        again = read_again_as(name, source)
        return replace(again, source=replace(again.source, picks=replace(picks, made_at=reply["offset"])))
    source = replace(source, picks=picks)
    digest = source.digest.copy()
    has_metrics = any(picks.names) if source.kind in TABLES else bool(keys)  # any data can be a table
    digest.facts.trainer = name or (GENERIC if has_metrics else None)
    digest.facts.skipped += reply["damaged"]
    if source.kind == "tensorboard":
        return _take_events(source, reply, digest, keys, catalog)
    records = RowReader(digest.facts, trainer, picks, source.kind, reply["mtime"]).read(reply["rows"])
    if source.start.after_other_runs:
        source = _without_earlier_runs(source, records, digest.facts.first_step or 0)
    ahead = digest.copy().facts
    provisional = RowReader(ahead, trainer, picks, source.kind, reply["mtime"]).read(reply.get("unfinished", ()))
    return update_after_read(source, reply, digest, ahead, records, provisional, catalog)


def _without_earlier_runs(source: Source, records: Sequence[Record], first_step: int) -> Source:
    """Where the steps start again near the table's first, the rows before were another run's."""
    previous = source.digest.facts.last_step or 0
    for seq, record in enumerate(records, source.count):
        if record.trained:
            if record.step < previous and record.step <= 2 * max(1, first_step):
                source = replace(source, purges=(Purge(0, seq),))
            previous = record.step
    return source


def _take_events(source: Source, reply: Message, digest: ParseState, tags: set[str], catalog: Catalog) -> Update:
    trainer = None if digest.facts.trainer == GENERIC else catalog.get(digest.facts.trainer or "")
    axes = source.axes.copy()
    declared = (key for key in (trainer.reward_keys if trainer else ()) if key in tags or key == axes.reward)
    axes.reward = source.picks.reward or next(declared, None)
    if source.axes.reward_step is not None and axes.reward != source.axes.reward:  # a better one has turned up
        again = read_again_as(digest.facts.trainer, source)
        return replace(again, source=replace(again.source, axes=StepAxes(axes.reward)))
    reader = EventReader(digest.facts, axes, reply["mtime"])
    offset = trainer.tag_step_offset if trainer else 0
    purges = list(source.purges)
    for step, time, values in reply["rows"]:
        if values.pop(PURGE, None):
            purges.append(Purge(step + offset, source.count + len(reader.records)))
        reader.read(step + offset, time, values)
    source = replace(source, axes=axes, purges=tuple(purges[-MAX_RESTARTS:]))
    facts = digest.copy().facts
    ahead = EventReader(facts, axes.copy(), reply["mtime"])
    for step, time, values in reply.get("unfinished", ()):
        values.pop(PURGE, None)
        ahead.read(step + offset, time, values)
    return update_after_read(source, reply, digest, facts, reader.records, ahead.records, catalog, reader.restarts)


def read_again_as(
    trainer: str | None, source: Source, voices: Voices | None = None, parser: Parser | None = None
) -> Update:
    """Back to the source's start. Points from before it stay, since the file no longer holds them."""
    start = source.start
    known = vars(parser) if parser else {}
    fresh = Source(
        source.owner, source.path, source.id, source.revision, start.cursor, start=start, true_kind=source.true_kind
    )
    if not start.points:
        return Update(
            replace(fresh, digest=ParseState(Facts(trainer, voices=voices or Voices()), known)), start_over=True
        )
    facts = source.facts.for_next_life(trainer)
    facts.voices = voices or facts.voices
    fresh = replace(fresh, digest=ParseState(facts, known), facts=facts, count=start.points, restarts=start.restarts)
    fresh = replace(fresh, keys=source.keys, lasting_keys=len(source.keys), has_reward=source.has_reward)
    fresh = replace(fresh, reward_key=source.reward_key)
    return Update(fresh, start_over=True)


def _after_rewrite(source: Source, trainer: str | None) -> Update:
    """A requeue empties a job's log, and its earlier steps still count. Any other file is now another file."""
    if not source.owner:
        return read_again_as(None, source)
    start = Start(points=source.count + len(source.provisional), restarts=source.restarts)
    return read_again_as(trainer, replace(source, start=start))
