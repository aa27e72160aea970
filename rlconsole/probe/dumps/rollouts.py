"""One page of a step's rollouts. They are sorted and searched here, so that nothing else crosses the wire."""

import json
import os
import re
import threading
import time
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Tuple

from rlconsole.probe.dumps.conversations import DumpedRollout, Turn, text_of
from rlconsole.probe.dumps.dump_files import DumpPiece, Search, modified, trials_by_step
from rlconsole.probe.dumps.dump_rows import is_parquet, rows
from rlconsole.probe.dumps.trials import is_trial, read_trial
from rlconsole.probe.files import each, real_path
from rlconsole.probe.wire import Message

MAX_ROLLOUTS = 200_000
MAX_TRIALS = 2000
PREVIEW = 400
MAX_REST_OF_WORD = 500
HEAD = 60_000
TAIL = 20_000
MARGIN = 1 << 15
"""Sent beyond each cut, so that a secret which the cut divides is still recognised. The console does not show it."""
MAX_CONVERSATION = 1_000_000
MAX_TURNS = 2000
MAX_PAGE = 2_000_000
SECONDS_TO_GO_BACK = 10


class Entry(NamedTuple):
    """What is kept of a rollout to sort it by, and to find it again."""

    number: int
    reward: Optional[float]
    length: int
    group: int
    piece: DumpPiece
    place: int
    """Among the rollouts of its row."""
    kept: Optional[DumpedRollout]
    """If reading it again would mean reading its whole file."""


class StepIndex:
    """The rollouts of one step. Their texts stay in their files."""

    def __init__(self, pieces: List[DumpPiece], kind: Message, deadline: float) -> None:
        self.entries: List[Entry] = []
        self.groups: Dict[int, List[Entry]] = {}
        self.troubles: List[str] = []
        self.reward_parts: Dict[str, None] = {}
        self.damaged = 0
        self._kind = kind
        self._last_row: Tuple[Optional[DumpPiece], List[DumpedRollout]] = (None, [])
        self._last_search: Tuple[str, List[Entry]] = ("", [])
        most = MAX_TRIALS if kind["trials"] else MAX_ROLLOUTS
        for piece, place, rollout in self._read(pieces):
            if len(self.entries) == most or (self.entries and time.monotonic() > deadline):
                which = "newest" if kind["trials"] else "first"
                self.troubles.append("Only the {} {:,} were read.".format(which, len(self.entries)))
                break
            number = len(self.entries) + 1
            group = hash(rollout.task or rollout.prompt or number)
            kept = rollout if is_parquet(piece.path) or piece.span[0] == piece.span[1] else None
            self.entries.append(Entry(number, rollout.reward, len(rollout.response), group, piece, place, kept))
            self.groups.setdefault(group, []).append(self.entries[-1])
            self.reward_parts.update(dict.fromkeys(rollout.reward_parts))
            self.damaged += int(bool(rollout.problem))

    def _read(self, pieces: List[DumpPiece]) -> Iterator[Tuple[DumpPiece, int, DumpedRollout]]:
        for piece in pieces:
            if not self._kind["trials"]:
                for row in rows(piece.path, piece.span):
                    for place, rollout in enumerate(row.rollouts(self._kind)):
                        yield DumpPiece(piece.path, span=row.span), place, rollout
            elif is_trial(piece.path):
                yield piece, 0, read_trial(piece.path)

    def load(self, entry: Entry) -> DumpedRollout:
        if entry.kept:
            return entry.kept
        piece, found = self._last_row
        if piece != entry.piece:
            found = [rollout for _, _, rollout in self._read([entry.piece])]
            self._last_row = (entry.piece, found)
        return found[entry.place] if entry.place < len(found) else DumpedRollout(problem="its file has changed")

    def holding(self, text: str) -> List[Entry]:
        if not text:
            return self.entries
        last = self._last_search
        if last[0] != text:
            last = self._last_search = (text, [entry for entry in self.entries if self.load(entry).holds(text.lower())])
        return last[1]

    def best_and_worst(self, entry: Entry) -> List[Entry]:
        rewarded = _sorted([other for other in self.groups[entry.group] if other.reward is not None], "reward", False)
        return [rewarded[0], rewarded[-1]] if len(rewarded) > 1 else []


def _found(search: Search, where: Message) -> Tuple[int, Dict[str, List[DumpPiece]]]:
    """The first kind of which there are any, and its pieces by place."""
    kinds = where["kinds"]
    for number, kind in enumerate(kinds):
        by_place = {place: search.by_name(place, kind, where["is_given"]) for place in kind["places"]}
        if any(by_place.values()):
            return number, by_place
    places = dict.fromkeys(place for kind in kinds for place in kind["places"] if where["is_given"])
    alike = {place: search.by_fields(place, kinds) for place in places}
    first = min((number for number, pieces in alike.values() if pieces), default=0)
    return first, {place: pieces for place, (number, pieces) in alike.items() if number == first}


class Dump:
    """All that one run has dumped of one kind, and the index of the step that was last read."""

    def __init__(self, where: Message, deadline: float) -> None:
        search = Search(deadline)
        self.kind_number, by_place = _found(search, where)
        self.kind = kind = where["kinds"][self.kind_number]
        self.places = [place for place, pieces in by_place.items() if pieces]
        self.troubles = search.troubles
        self._last: Tuple[Any, Optional[StepIndex]] = (None, None)
        self.steps: Dict[Optional[int], List[DumpPiece]] = {}
        if kind["trials"]:
            trials = {piece.path: piece for pieces in by_place.values() for piece in pieces}
            self.steps = trials_by_step(list(trials.values()), where["step_ends"])
        else:
            for pieces in {pieces[0].path: pieces for pieces in by_place.values() if pieces}.values():
                self.steps.update(search.by_step(pieces, kind))  # a later job's step replaces an earlier one's
        if None in self.steps and len(self.steps) > 1:
            self.troubles.append("{} states no step, and is left out.".format(self.steps.pop(None)[0].path))

    def index(self, step: Optional[int], deadline: float) -> StepIndex:
        search = Search(deadline)
        pieces = [file for piece in self.steps[step] for file in search.files(piece, self.kind)]
        paths = [] if self.kind["trials"] else sorted({piece.path for piece in pieces})
        state = (step, [_file_state(path) for path in paths])
        known, index = self._last
        if index is None or known != state:
            self._last = (None, None)
            index = StepIndex(pieces, self.kind, deadline)
            index.troubles += search.troubles
            self._last = (state, index)
        return index


def _file_state(path: str) -> Tuple[str, float, int]:
    try:
        info = os.stat(real_path(path))
    except OSError:
        return path, 0, 0
    return path, info.st_mtime, info.st_size


_known: Dict[str, Dump] = {}
_knowing = threading.Lock()


def _dump(where: Message, is_fresh: bool, deadline: float) -> Dump:
    key = json.dumps(where, sort_keys=True)
    dump = None if is_fresh else _known.get(key)
    dump = dump or Dump(where, deadline)
    with _knowing:
        _known.clear()
        _known[key] = dump
    return dump


def _sorted(entries: List[Entry], by: str, reverse: bool) -> List[Entry]:
    """Highest first. What has no reward comes last either way."""
    if not by:
        return entries[::-1] if reverse else entries
    known = [entry for entry in entries if getattr(entry, by) is not None]
    known.sort(key=lambda entry: getattr(entry, by), reverse=not reverse)
    return known + [entry for entry in entries if getattr(entry, by) is None]


def _clipped(text: str) -> List[Any]:
    """The whole text, or its start, how many characters are not to be shown, and its end."""
    if len(text) <= HEAD + TAIL + 2 * MARGIN:
        return [text]
    return [text[: HEAD + MARGIN], len(text) - HEAD - TAIL, text[-TAIL - MARGIN :]]


def _preview(text: str) -> str:
    """With the rest of its last word, which may be a secret. The console masks it, and then cuts it."""
    rest = text[PREVIEW : PREVIEW + MAX_REST_OF_WORD]
    return text[: PREVIEW + 1] + re.split(r"[^!-~]", rest[1:], maxsplit=1)[0]


def _conversation(turns: List[Turn], room: int) -> List[Any]:
    """As many turns from each end as there is room for."""
    kept = {}
    for count in range(min(len(turns), MAX_TURNS)):
        index = len(turns) - 1 - count // 2 if count % 2 else count // 2
        role, text = turns[index]
        kept[index] = [role, _clipped(text)]
        room -= min(len(text), HEAD + TAIL + 2 * MARGIN)
        if room < 0:
            break
    if len(kept) < len(turns):
        kept[(len(kept) + 1) // 2] = ["clipped", ["{:,} turns are left out.".format(len(turns) - len(kept))]]
    return [kept[index] for index in sorted(kept)]


def _described(index: StepIndex, entry: Entry, detail: str) -> Message:
    rollout = index.load(entry)
    asked = rollout.prompt_turns()
    about: Message = {
        "number": entry.number,
        "reward": entry.reward,
        "length": entry.length,
        "problem": rollout.problem,
        "answers": len(index.groups[entry.group]),
        "file": entry.piece.path,
    }
    if detail == "preview":
        question = next((text for role, text in reversed(asked) if role == "user"), rollout.prompt)
        return dict(
            about, previews={"prompt": _preview(rollout.task or question), "response": _preview(rollout.response)}
        )
    details = [[name[:100], _preview(text_of(value))] for name, value in rollout.details]
    about.update(verifier=_clipped(rollout.verifier), details=details)
    if detail == "texts":
        return dict(about, prompt=_clipped(rollout.prompt), response=_clipped(rollout.response))
    answered = _conversation(rollout.response_turns(), MAX_CONVERSATION)
    return dict(about, asked=_conversation(asked, MAX_CONVERSATION // 4), answered=answered)


def _chosen(index: StepIndex, query: Message) -> List[Entry]:
    if not query["number"]:
        return _sorted(index.holding(query["search"]), query["sort"], query["reverse"])
    found = index.entries[query["number"] - 1 : query["number"]]
    return index.best_and_worst(found[0]) if found and query["pair"] else found


def _page(dump: Dump, query: Message, deadline: float) -> Message:
    steps = sorted(step for step in dump.steps if step is not None)
    troubles = list(dump.troubles)
    candidates: List[Optional[int]] = [*reversed(steps)] or [None]
    if query["step"] is not None and steps:
        candidates = [min(steps, key=lambda step: abs(step - query["step"]))]
    for step in candidates:  # the latest that has any, since a step's file may have just been opened
        index = dump.index(step, deadline)
        chosen = _chosen(index, query)
        if chosen or (index.entries and query["number"]):
            break
        if time.monotonic() > deadline:
            troubles.append("There was no time to search the steps before {}.".format(step))
            break
    if not chosen and not query["number"]:
        step = candidates[0]
        index = dump.index(step, time.monotonic() + SECONDS_TO_GO_BACK)
    page = []
    room = MAX_PAGE
    for entry in chosen[query["start"] : query["start"] + query["count"]]:
        page.append(_described(index, entry, query["detail"]))
        room -= len(json.dumps(page[-1]))
        if room < 0 and not query["pair"]:
            break
    rewards = [entry.reward for entry in index.entries if entry.reward is not None]
    return {
        "kind": dump.kind_number,
        "places": dump.places,
        "steps": steps,
        "step": step,
        "written": modified(dump.steps[step][0].path),
        "total": len(index.entries),
        "matching": len(chosen),
        "damaged": index.damaged,
        "mean": sum(rewards) / len(rewards) if rewards else None,
        "reward_parts": list(index.reward_parts)[:20],
        "troubles": troubles + index.troubles,
        "rollouts": page,
    }


def rollouts(seconds: float, where: Message, query: Message, is_fresh: bool) -> Optional[Message]:
    """`where` has the kinds of dump to look for, each with its places. The first that is found is read."""
    deadline = time.monotonic() + seconds / 2

    def work(item: Message) -> Message:
        dump = _dump(where, is_fresh, deadline - seconds / 4)
        return _page(dump, query, deadline) if dump.steps else {"troubles": dump.troubles}

    return each(work, [{"path": where["kinds"][0]["places"][0] + "/"}], seconds)[0]
