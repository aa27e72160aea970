"""The rows of a file of rollouts, which is JSON lines or Parquet. A row that cannot be read says why."""

import json
import re
import time
from typing import BinaryIO, Dict, Iterator, List, NamedTuple, Optional, Tuple

from rlconsole.probe.dumps.conversations import DumpedRollout, rollouts_of, step_of
from rlconsole.probe.dumps.parquet import UnreadableRows, parquet_rows
from rlconsole.probe.files import opened
from rlconsole.probe.wire import Message

MAX_LINE = 32 << 20
SHOWN_OF_DAMAGE = 2000
BUFFER = 1 << 20
WHOLE = (0, 1 << 62)
Span = Tuple[int, int]
"""From one byte of JSON lines to another, or from one row of Parquet to another."""


class DumpRow(NamedTuple):
    """One line or row, and where it lies."""

    span: Span
    fields: Optional[Message]
    problem: str = ""
    start: str = ""
    """How a line begins that cannot be read."""

    def rollouts(self, kind: Message) -> List[DumpedRollout]:
        if self.fields is None:
            return [DumpedRollout("", [("as written", self.start)], self.problem)]
        try:
            return rollouts_of(self.fields, kind)
        except RecursionError:
            return [DumpedRollout(problem="it is nested too deeply")]


def is_parquet(path: str) -> bool:
    return path.endswith(".parquet")


def without_half_a_word(text: str) -> str:
    """For the start of a longer text. Half a secret is no longer recognised."""
    return text.rstrip("".join(map(chr, range(33, 127))))


def _lines(file: BinaryIO, span: Span) -> Iterator[Tuple[Span, bytes]]:
    """Of a line that is too long, only the start."""
    end = file.seek(span[0])
    while end < span[1]:
        line = rest = file.readline(MAX_LINE)
        if not line:
            return
        start = end
        end += len(line)
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(BUFFER)
            end += len(rest)
        if not line.isspace():
            yield (start, end), line


def _parsed(span: Span, line: bytes) -> DumpRow:
    if span[1] - span[0] > MAX_LINE:
        problem = "its line is over {} MB, too large to read".format(MAX_LINE >> 20)
    else:
        problem = "its line is not a JSON object" if line.endswith(b"\n") else "its line is not finished"
        try:
            fields = json.loads(line.decode("utf-8-sig", "replace").lstrip("\0"), strict=False)
        except (ValueError, RecursionError):
            fields = None
        if isinstance(fields, dict):
            return DumpRow(span, fields)
    start = line[:SHOWN_OF_DAMAGE].decode("utf-8", "replace")
    return DumpRow(span, None, problem, without_half_a_word(start))


def rows(path: str, span: Span = WHOLE) -> Iterator[DumpRow]:
    done = 0
    try:
        with opened(path) as (descriptor, info):
            if is_parquet(path):
                for fields in parquet_rows(descriptor, info.st_size):
                    if span[0] <= done < span[1]:
                        yield DumpRow((done, done + 1), fields)
                    done += 1
            else:
                with open(descriptor, "rb", BUFFER, closefd=False) as file:
                    yield from (_parsed(*line) for line in _lines(file, span))
    except (UnreadableRows, OSError) as error:
        what = "the rest of " if done else ""
        cause = getattr(error, "strerror", error)
        yield DumpRow((done, done), None, "{}{} cannot be read: {}".format(what, path.rpartition("/")[2], cause))


def _steps_of_lines(path: str, kind: Message) -> Iterator[Tuple[Span, Optional[int]]]:
    """Only a line that leaves a doubt is parsed."""
    names = "|".join(re.escape(name.rpartition(".")[2]) for name in kind["step"])
    stated = re.compile(r'"(?:{})": ?\[?"?(\d{{1,15}}(?=[,"\]}}]))?'.format(names).encode())
    with opened(path) as (descriptor, _), open(descriptor, "rb", BUFFER, closefd=False) as file:
        for span, line in _lines(file, WHOLE):
            found = stated.findall(line)
            if len(found) == 1 and found[0]:
                yield span, int(found[0]) + kind["offset"]
            else:
                yield span, step_of(_parsed(span, line).fields, kind) if found else None


def spans_by_step(path: str, kind: Message, deadline: float) -> Tuple[Dict[Optional[int], List[Span]], bool]:
    """For a file whose name has no step, and whether there was time for all of it.

    A row that states no step goes with the one before.
    """
    if is_parquet(path):
        steps: Iterator[Tuple[Span, Optional[int]]] = ((row.span, step_of(row.fields, kind)) for row in rows(path))
    else:
        steps = _steps_of_lines(path, kind)
    found: Dict[Optional[int], List[Span]] = {}
    current = None
    for span, step in steps:
        if step is not None and current is None and None in found:
            found[step] = found.pop(None)
            current = step
        if current in found and step in (None, current):
            found[current][-1] = (found[current][-1][0], span[1])
        else:
            current = step
            found.setdefault(step, []).append(span)
        if time.monotonic() > deadline:
            return found, False
    return found, True
