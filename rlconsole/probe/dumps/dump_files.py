"""Finds a run's rollouts by the names that a kind of dump gives them, and sorts them into steps."""

import bisect
import contextlib
import itertools
import os
import re
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from rlconsole.probe.dumps.conversations import fits, likeness
from rlconsole.probe.dumps.dump_rows import WHOLE, Span, is_parquet, rows, spans_by_step
from rlconsole.probe.dumps.trials import is_trial
from rlconsole.probe.files import real_path
from rlconsole.probe.wire import Message, to_text

STEP = "{step}"
MAX_ENTRIES = 200_000
MAX_LISTINGS = 500
SAMPLED_FILES = 5
SAMPLED_ROWS = 10
SAMPLED_TRIALS = 50


class DumpPiece(NamedTuple):
    """A file, some of its rows, a trial, or a step's folder with the names that are still to be matched in it."""

    path: str
    step: Optional[int] = None
    below: Sequence[str] = ()
    span: Span = WHOLE


def name_pattern(name: str) -> str:
    """For one level of a path, in which `*` is any text and `{step}` is captured."""
    pieces = re.split(r"(\*+|\{step\})", name)
    return "".join(r"([0-9]{1,15})" if text == STEP else ".*?" if "*" in text else re.escape(text) for text in pieces)


def modified(path: str) -> float:
    try:
        return os.stat(real_path(path)).st_mtime
    except OSError:
        return 0


class Search:
    """Lists each folder once, and only so many. `troubles` says what it could not see."""

    def __init__(self, deadline: float) -> None:
        self.troubles: List[str] = []
        self._deadline = deadline
        self._listed: Dict[str, List[str]] = {}
        self._samples: Dict[str, List[Message]] = {}

    def _names(self, folder: str) -> List[str]:
        if len(self._listed) == MAX_LISTINGS and folder not in self._listed:
            self.troubles.append("Only {} folders were searched.".format(MAX_LISTINGS))
        elif folder not in self._listed:
            try:
                with os.scandir(real_path(folder)) as entries:
                    self._listed[folder] = sorted(to_text(item.name) for item in itertools.islice(entries, MAX_ENTRIES))
                    if next(entries, None):
                        self.troubles.append("The listing of {} was cut at {:,} entries.".format(folder, MAX_ENTRIES))
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError as error:
                self.troubles.append("{} cannot be listed ({}).".format(folder, error.strerror))
        return self._listed.get(folder, [])

    def _matching(self, path: str, names: Sequence[str], step: Optional[int] = None) -> Iterator[DumpPiece]:
        """It stops at a step's folder, so that only the step which is read costs a listing."""
        if not names or step is not None:
            yield DumpPiece(path, step, names)
        elif "*" in names[0] or STEP in names[0]:
            pattern = re.compile(name_pattern(names[0]))
            for match in filter(None, map(pattern.fullmatch, self._names(path))):
                found = int(match.group(1)) if pattern.groups else None
                yield from self._matching(os.path.join(path, match.group(0)), names[1:], found)
        elif os.path.exists(real_path(os.path.join(path, names[0]))):
            yield from self._matching(os.path.normpath(os.path.join(path, names[0])), names[1:])

    def files(self, piece: DumpPiece, kind: Message) -> List[DumpPiece]:
        if not piece.below:
            return [piece]
        found = self._matching(piece.path, piece.below)
        return [file for file in found if os.path.basename(file.path) not in kind["ignore"]]

    def _readings(self, path: str, names: List[str]) -> Iterator[List[DumpPiece]]:
        """The path may be the run's folder, or lie anywhere along the names."""
        yield list(self._matching(path, names))
        levels = path.split("/")
        for depth in range(1, min(len(names), len(levels)) + 1):
            matches = [re.fullmatch(name_pattern(name), level) for name, level in zip(names, levels[-depth:])]
            if all(matches):
                steps = [int(match.group(1)) for match in matches if match and match.groups()]
                yield list(self._matching(path, names[depth:], steps[0] if steps else None))

    def _sample(self, pieces: List[DumpPiece], kind: Message) -> Iterator[Message]:
        files = (file for piece in pieces for file in self.files(piece, kind))
        paths = (file.path for file in files if os.path.isfile(real_path(file.path)))
        for path in itertools.islice(paths, SAMPLED_FILES):
            if path not in self._samples:
                self._samples[path] = [row.fields for row in itertools.islice(rows(path), SAMPLED_ROWS) if row.fields]
            yield from self._samples[path]

    def _likeness(self, pieces: List[DumpPiece], kind: Message) -> int:
        """0 if they are of another kind."""
        if kind["trials"]:
            return int(any(is_trial(piece.path) for piece in pieces[:SAMPLED_TRIALS]))
        return next((likeness(row, kind) for row in self._sample(pieces, kind) if fits(row, kind)), 0)

    def by_name(self, path: str, kind: Message, is_given: bool) -> List[DumpPiece]:
        """Those with the kind's own names. Nothing is sought outside a path that `is_given`."""
        for template in kind["files"]:
            names = template.split("/")
            if is_given and names[0] in ("", ".."):
                continue
            readings = self._readings(path, names) if names[0] else [list(self._matching("/", names[1:]))]
            for found in filter(None, readings):
                # Reading one row of Parquet means decompressing its pages, so there the name is enough.
                if (is_parquet(template) and STEP in template) or self._likeness(found, kind):
                    return found
                if not kind["trials"] and not any(self._sample(found, kind)):  # reading them will say why
                    return found
        return []

    def by_fields(self, path: str, kinds: List[Message]) -> Tuple[int, List[DumpPiece]]:
        """For a folder or file that has another name: which kind it is most like, and its pieces."""
        best: Tuple[int, List[DumpPiece]] = (0, [])
        highest = (0, True)
        for number, kind in enumerate(kinds):
            last_names = [template.split("/")[-1:] for template in kind["files"]]
            renamed = [found for names in last_names for found in self._readings(path, names) if found]
            for found in [*renamed, [DumpPiece(path)]] if path in kind["places"] else []:
                score = (self._likeness(found, kind), found[0].step is not None)
                if score > highest:
                    best = (number, found)
                    highest = score
        return best

    def by_step(self, pieces: List[DumpPiece], kind: Message) -> Dict[Optional[int], List[DumpPiece]]:
        steps: Dict[Optional[int], List[DumpPiece]] = {}
        for piece in pieces:
            if piece.step is not None:
                steps.setdefault(piece.step + kind["offset"], []).append(piece)
                continue
            spans: Dict[Optional[int], List[Span]] = {None: [WHOLE]}
            if kind["step"]:
                with contextlib.suppress(OSError):  # reading it will say why
                    spans, is_whole = spans_by_step(piece.path, kind, self._deadline)
                    if not is_whole:
                        self.troubles.append("There was time only for the start of {}.".format(piece.path))
            for step, own in spans.items():
                steps.setdefault(step, []).extend(piece._replace(span=span) for span in own)
        return steps


def trials_by_step(pieces: List[DumpPiece], step_ends: List[Tuple[float, int]]) -> Dict[Optional[int], List[DumpPiece]]:
    """A trial states no step, so it goes with the first that ended after it. The newest trials come first."""
    steps: Dict[Optional[int], List[DumpPiece]] = {}
    trials = sorted(((modified(piece.path), piece.path) for piece in pieces), reverse=True)
    times = [time for time, _ in step_ends]
    if len(times) < 2 or not trials or trials[-1][0] > times[-2]:  # none is older than a step: they were copied
        times = []
    for time, path in trials:
        step = step_ends[min(bisect.bisect_left(times, time), len(times) - 1)][1] if times else None
        steps.setdefault(step, []).append(DumpPiece(path))
    return steps
