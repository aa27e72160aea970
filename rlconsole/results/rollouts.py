"""What a policy wrote, a page at a time. Every text that leaves here has had its secrets masked."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

from rlconsole import secrets
from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import Refused, UserError
from rlconsole.fleet import targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.targets import Target
from rlconsole.probe.dumps.rollouts import HEAD, PREVIEW, TAIL
from rlconsole.probe.wire import Message
from rlconsole.results import references, rollout_places
from rlconsole.results.rollout_places import FOR_EVER, Places
from rlconsole.text import listed, number
from rlconsole.trainers.layouts.dumps import Dumps

SECONDS = 120
SLACK_SECONDS = 300
DUMP_SUFFIXES = (".jsonl", ".parquet")
DESCRIBE_THEM = "Describe its dumps under 'rollouts' in trainers/NAME.yaml: docs/rollouts.md has an example."


class NoRollouts(Refused):
    """None were found. Its fix says how to make the trainer write some."""


@dataclass(frozen=True)
class Query:
    """Which rollouts to give, and how much of each."""

    step: int | None = None
    """The nearest one that was dumped is read. None is the latest that has any to give."""
    search: str = ""
    sort: str = ""
    """`reward` or `length`, highest first. Otherwise they are in the order written."""
    reverse: bool = False
    start: int = 0
    count: int = 50
    detail: Literal["preview", "texts", "conversation"] = "preview"
    number: int = 0
    """Only this one."""
    pair: bool = False
    """Instead of that one, the best and the worst answer to its prompt."""


@dataclass(frozen=True)
class Turn:
    """A part of a conversation."""

    role: str
    text: str


@dataclass(frozen=True)
class Rollout:
    """One answer to one prompt. It has either its two texts or its turns, as the query's `detail` asked."""

    number: int
    """Its place in its step, from 1."""
    reward: float | None
    length: int
    """The characters of the whole response."""
    problem: str
    answers: int
    """How many rollouts of the step have this prompt."""
    file: str
    prompt: str = ""
    response: str = ""
    asked: Sequence[Turn] = ()
    answered: Sequence[Turn] = ()
    verifier: str = ""
    details: dict[str, str] = field(default_factory=dict)
    is_clipped: bool = False

    def sections(self, *, with_prompt: bool = True) -> list[tuple[str, str]]:
        """Its conversation and all else that is known of it, each part under its label."""
        turns = [*self.asked, *self.answered] if with_prompt else self.answered
        details = "\n".join(f"{name}: {value}" for name, value in self.details.items())
        parts = [("problem", self.problem), *((turn.role, turn.text) for turn in turns)]
        return [part for part in (*parts, ("verifier", self.verifier), ("details", details)) if part[1]]


@dataclass(frozen=True)
class RolloutPage:
    """Some of one step's rollouts, and what is known of all."""

    title: str
    steps: Sequence[int]
    step: int | None
    """None if they state no step."""
    total: int
    matching: int
    damaged: int
    mean: float | None
    notes: Sequence[str]
    rollouts: Sequence[Rollout]

    @property
    def summary(self) -> str:
        count = f"{self.total:,}" if self.matching == self.total else f"{self.matching:,} of {self.total:,}"
        parts = [f"{count} {self.title}", f"mean reward {number(self.mean)}"]
        if self.damaged:
            parts.append(f"{self.damaged:,} with a problem")
        return f"{'No step is stated' if self.step is None else f'Step {self.step}'}: {', '.join(parts)}"


class RolloutReader:
    """Reads the rollouts in the first of some places that has any. The cluster sorts and searches them."""

    def __init__(
        self,
        name: str,
        connection: Connection,
        guesses: Callable[[], Iterable[Places]],
        target: Callable[[], Target | None],
    ) -> None:
        self.name = name
        self._connection = connection
        self._guesses = guesses
        self._target = target
        self._places: Places | None = None

    @cached_property
    def _finder(self) -> secrets.SecretFinder:
        return secrets.bulk_finder(secrets.in_environment())

    def _masked(self, text: str, start: int = 0, end: int | None = None) -> str:
        data = secrets.encode(text)
        first = len(secrets.encode(text[:start]))
        last = len(secrets.encode(text[:end]))
        return secrets.decode(secrets.part_without(data, self._finder.spans(data), first, last))

    def _text(self, parts: Sequence[Any]) -> str:
        if len(parts) == 1:
            return self._masked(parts[0])
        head, left_out, tail = parts
        return f"{self._masked(head, end=HEAD)}\n[{left_out:,} characters are left out]\n{self._masked(tail, -TAIL)}"

    def _preview(self, text: str, label: str = "") -> str:
        """A field's name, as the `label`, may be what shows its value to be a secret."""
        shown = self._masked(label + text, len(label), len(label) + PREVIEW)
        return f"{shown}…" if len(text) > PREVIEW else shown

    def _turns(self, sent: Sequence[Any]) -> list[Turn]:
        return [Turn(self._masked(role), self._text(parts)) for role, parts in sent]

    def _rollout(self, sent: Message) -> Rollout:
        texts = {name: sent[name] for name in ("prompt", "response", "verifier") if name in sent}
        turns = {name: sent[name] for name in ("asked", "answered") if name in sent}
        every_text = [*texts.values(), *(parts for side in turns.values() for _, parts in side)]
        details = {self._masked(name): self._preview(value, f"{name}: ") for name, value in sent.get("details", ())}
        values: Message = {
            **{name: value for name, value in sent.items() if name != "previews"},
            **{name: self._preview(text) for name, text in sent.get("previews", {}).items()},
            **{name: self._text(parts) for name, parts in texts.items()},
            **{name: self._turns(side) for name, side in turns.items()},
            "details": details,
            "problem": self._masked(sent["problem"]),
        }
        return Rollout(**values, is_clipped=any(len(parts) > 1 for parts in every_text))

    def _ask(self, places: Places, query: Query, *, is_fresh: bool) -> Message:
        reply: Message | None = self._connection.call(
            "rollouts", seconds=SECONDS, where=places.for_probe(), query=asdict(query), is_fresh=is_fresh
        )
        if reply is None or "error" in reply:
            raise ProbeError(self.name, reply or {"error": "The file system does not answer", "missing": False})
        return reply

    def _nothing(self, troubles: Sequence[str]) -> UserError:
        if troubles:
            return UserError(self.name, f"no rollouts could be read: {troubles[0]}", "Check the folder's permissions.")
        target = self._target()
        if target and not all(source.caught_up for source in target.sources if source.kind == "log"):
            return NoRollouts(
                self.name, "its log, which may say where they are, is still being read", "Look again soon."
            )
        trainers = rollout_places.known_trainers(target) if target else []
        settings = [kind.setting for trainer in trainers for kind in trainer.rollouts if kind.setting]
        if settings:
            fix = " ".join([*settings, "If it wrote some, give their folder to 'rlconsole rollouts'."])
            return NoRollouts(self.name, "no rollouts were found", fix)
        if target and target.run and not trainers and target.last_step is None:
            return NoRollouts(self.name, "no rollouts were found, and no step has been read yet", "Look again later.")
        cause = f"no dumps of {trainers[-1].name} are known" if trainers else "no rollouts of a known shape were found"
        return NoRollouts(self.name, cause, DESCRIBE_THEM)

    def _find(self, query: Query) -> tuple[Places, Message]:
        troubles = []
        for places in self._guesses():
            reply = self._ask(places, query, is_fresh=True)
            if places.is_one_of and len(found := reply.get("places", ())) > 1:
                names = listed([posixpath.basename(place) for place in found], 10)
                raise UserError(self.name, f"holds the rollouts of {len(found)} runs: {names}", "Name one.")
            if "steps" in reply and not (places.is_shared and self._doubt(reply["written"])):
                return places, reply
            troubles += reply["troubles"]
        raise self._nothing(troubles)

    def _notes(self, kind: Dumps, reply: Message) -> Iterator[str]:
        yield from dict.fromkeys(reply["troubles"])
        if len(reply["reward_parts"]) > 1:
            yield f"The reward is {' + '.join(reply['reward_parts'])}, without the trainer's weights."
        if kind.trials and reply["step"] is not None:
            yield "Trials state no step, so each has the one that ran at about the time when it ended."
        if doubt := self._doubt(reply["written"]):
            yield doubt

    def _doubt(self, written: float) -> str:
        target = self._target()
        if target and (run := target.run) and written:
            if written < run.jobs[0].first_submitted - SLACK_SECONDS:
                return "These were written before this run was submitted, and may be an earlier run's."
            if run.has_ended and written > max(job.ended or FOR_EVER for job in run.jobs) + SLACK_SECONDS:
                return "These were written after this run ended, and may be a later run's."
        return ""

    def page(self, query: Query, *, is_fresh: bool = False) -> RolloutPage:
        """New steps and trials are seen only when it `is_fresh`."""
        places = None if is_fresh else self._places
        reply = self._ask(places, query, is_fresh=False) if places else {}
        if places is None or "steps" not in reply:
            places, reply = self._find(query)
            self._places = places
        kind = places.kinds[reply["kind"]][0]
        return RolloutPage(
            title=kind.title,
            steps=reply["steps"],
            step=reply["step"],
            total=reply["total"],
            matching=reply["matching"],
            damaged=reply["damaged"],
            mean=reply["mean"],
            notes=list(self._notes(kind, reply)),
            rollouts=[self._rollout(sent) for sent in reply["rollouts"]],
        )

    def rest_of(self, first: RolloutPage, query: Query) -> Iterator[Rollout]:
        """The query's rollouts, of which one reply holds only so many."""
        page = first
        given = 0
        while page.rollouts:
            yield from page.rollouts
            given += len(page.rollouts)
            if given >= min(query.count, page.matching - query.start):
                return
            page = self.page(replace(query, step=first.step, start=query.start + given, count=query.count - given))


def of_run(fleet: Fleet, run: Run) -> RolloutReader:
    """Each fresh page goes by what the run's logs have said by then."""
    target = partial(targets.as_it_is_now, fleet, run)
    return RolloutReader(run.long_name, target().connection, lambda: rollout_places.of_run(target()), target)


def _of_path(fleet: Fleet, word: str, cluster: str, path: str) -> RolloutReader:
    """A dump, a folder that has some, or else a run's log or folder."""
    connection = fleet.watchers[cluster].connection if cluster else fleet.here
    path = posixpath.normpath(connection.expand(path))
    read: list[Target] = []

    def guesses() -> Iterator[Places]:
        yield rollout_places.at_path(fleet.catalog, path)
        if path.endswith(DUMP_SUFFIXES):
            if not folders.texts(connection, [path], 0, strict=True):
                raise UserError(word, "no such file", "Check the path.")
        else:
            runs = references.find(fleet, word)
            if len(runs) == 1:
                read[:] = [runs[0].target]
                yield from rollout_places.of_run(runs[0].target)
            yield from rollout_places.below(fleet.catalog, connection, path)

    return RolloutReader(word, connection, guesses, lambda: next(iter(read), None))


def find(fleet: Fleet, word: str) -> RolloutReader:
    """For a run, or for a folder or file that is here or is given as CLUSTER:/PATH."""
    cluster, _, rest = word.partition(":")
    if cluster in fleet.watchers and rest.startswith(("/", "~/")):
        return _of_path(fleet, word, cluster, rest)
    path = os.path.abspath(os.path.expanduser(word))
    if word and (targets.is_path(fleet, word) or (os.path.isdir(path) and not targets.names_a_run(fleet, word))):
        return _of_path(fleet, word, "", path)
    target = references.find_one(fleet, word).target
    return RolloutReader(target.name, target.connection, lambda: rollout_places.of_run(target), lambda: target)
