"""Lines before or after any byte of a file, optionally only those that match. Serves paging and search."""

import os
import re
import time
from typing import Any, Iterator, List, Optional, Tuple

from rlconsole.probe.files import each, opened
from rlconsole.probe.logs.limited import run_limited
from rlconsole.probe.logs.scan import fingerprint
from rlconsole.probe.wire import Message, to_bytes, to_text

BLOCK = 256 << 10
MAX_SHOWN = 16 << 10
MAX_REPLY = 1 << 20
MAX_EXCERPTS = 4 << 20
SLICE_SECONDS = 0.5
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
# A line's start and end, the start and end of the part to show, and whether that part is cut short.
Place = Tuple[int, int, int, int, bool]


def _blocks(descriptor: int, offset: int, size: int, forward: bool) -> Iterator[Tuple[int, bytes]]:
    """Runs of whole lines. A line longer than a block comes in parts."""
    while offset < size if forward else offset > 0:
        if forward:
            data = os.pread(descriptor, min(BLOCK, size - offset), offset)
            if offset + len(data) < size:
                data = data[: data.rfind(b"\n") + 1 or None]
            start = offset
            offset = offset + len(data)
        else:
            start = max(0, offset - BLOCK)
            data = os.pread(descriptor, offset - start, start)
            cut = data.find(b"\n", 0, -1) + 1 if start else 0
            start += cut
            offset = start
            data = data[cut:]
        if not data:
            return
        yield start, data


def _lines(start: int, data: bytes) -> List[Tuple[int, int, bytes]]:
    lines = []
    limit = start + len(data)
    for line in data.split(b"\n"):
        if start < limit:
            lines.append((start, min(limit, start + len(line) + 1), line))
        start += len(line) + 1
    return lines


def _as_drawn(line: bytes) -> Tuple[int, bytes]:
    """A carriage return starts the line again, as a progress bar means it to. Gives where, and what is left."""
    end = len(line)
    for part in reversed(line.rsplit(b"\r", 4)):
        if _COLOUR.sub(b"", part).strip():
            drawn = part[part.rfind(b"\r") + 1 :]
            return end - len(drawn), drawn
        end -= len(part) + 1
    return 0, b""


def _select(
    blocks: Iterator[Tuple[int, bytes]], query: Message, reached: int, deadline: float
) -> Tuple[List[Place], int]:
    forward = query["forward"]
    room = MAX_REPLY
    show, hide = ([re.compile(to_bytes(pattern), re.MULTILINE) for pattern in query[key]] for key in ("show", "hide"))
    found: List[Place] = []
    for first, data in blocks:
        bare = _COLOUR.sub(b"", data).replace(b"\r", b"\n") if show else b""
        lines = _lines(first, data) if all(pattern.search(bare) for pattern in show) else []
        for start, end, raw in lines if forward else reversed(lines):
            skipped, line = _as_drawn(raw) if b"\r" in raw else (0, raw)
            bare = _COLOUR.sub(b"", line) if show or hide else line
            if all(pattern.search(bare) for pattern in show) and not any(pattern.search(bare) for pattern in hide):
                shown = min(len(line), MAX_SHOWN)
                found.append((start, end, start + skipped, start + skipped + shown, shown < len(line)))
                room -= shown
                if len(found) >= query["count"] or room <= 0:
                    return found, end if forward else start
        reached = first + len(data) if forward else first
        if time.monotonic() > deadline:
            break
    return found, reached


def _runs(places: List[Place], gap: int) -> Iterator[List[Place]]:
    """Neighbours that are at most `gap` apart, in the order given, which may be backwards."""
    run: List[Place] = []
    for place in places:
        if run and (max(place[2] - run[-1][3], run[-1][2] - place[3]) > gap or abs(place[2] - run[0][2]) > BLOCK):
            yield run
            run = []
        run.append(place)
    if run:
        yield run


def _around(descriptor: int, run: List[Place], reach: int) -> Tuple[int, bytes]:
    start = max(0, min(run[0][2], run[-1][2]) - reach)
    return start, os.pread(descriptor, max(run[0][3], run[-1][3]) + reach - start, start)


def _needs_far(run: List[Place], offset: int, data: bytes, wanted: Message) -> bool:
    """If a line is shown only in part, or the sign is within reach."""
    for start, _, _, _, is_cut in run:
        if is_cut or (start > offset and not data.startswith(b"\n", start - offset - 1)):
            return True
    return to_bytes(wanted["far_sign"]) in re.sub(to_bytes(wanted["escapes"]), b"", data)


def _excerpts(
    descriptor: int, places: List[Place], wanted: Optional[Message]
) -> Iterator[Tuple[List[Place], int, bytes]]:
    near, far = (wanted["near"], wanted["far"]) if wanted else (1, 1)
    for run in _runs(places, 2 * far):
        offset, data = _around(descriptor, run, far)
        if not wanted or _needs_far(run, offset, data, wanted):
            yield run, offset, data
        else:
            for close in _runs(run, 2 * near):
                start, text = _around(descriptor, close, near)
                yield close, start, text


def page(seconds: float, **query: Any) -> Optional[Message]:
    """Up to `count` lines of `path`, going `forward` or not from `offset`.

    They come in file order, as `excerpts` of the file, each with its `offset`, its `text` and its `lines` as places.
    `surroundings` asks for `near` bytes on each side of a line, or for `far` bytes where those hold `far_sign` once
    their `escapes` are taken out.

    An offset of None is the file's end. A line must match every `show` pattern and no `hide` pattern.
    In the reply, `reached` is where to go on from, and `whole` is where the last finished line ends.
    Passing its `anchor` back tells whether the file has been rewritten since.
    """
    deadline = time.monotonic() + min(SLICE_SECONDS, seconds / 2)

    def read_page(query: Message) -> Message:
        with opened(query["path"]) as (descriptor, info):
            size = info.st_size
            anchor = query["anchor"]
            forward = query["forward"]
            if anchor and (size < anchor[0] or fingerprint(descriptor, anchor[0]) != anchor[1]):
                return {"rewritten": True}
            offset = size if query["offset"] is None else min(query["offset"], size)
            blocks = _blocks(descriptor, offset, size, forward)
            patterns = [*query["show"], *query["hide"]]
            found, reached = run_limited(patterns, lambda: _select(blocks, query, offset, deadline))
            excerpts = []
            room = MAX_EXCERPTS
            for run, start, data in _excerpts(descriptor, found, query["surroundings"]):
                if room <= 0:
                    reached = run[0][0] if forward else run[0][1]
                    break
                excerpts.append({"offset": start, "text": to_text(data), "lines": sorted(run)})
                room -= len(data)
            start = max(0, size - MAX_SHOWN)
            last_break = os.pread(descriptor, size - start, start).rfind(b"\n")
            return {
                "excerpts": excerpts if forward else excerpts[::-1],
                "reached": reached,
                "size": size,
                "whole": start + last_break + 1,
                "anchor": [size, fingerprint(descriptor, size)],
            }

    return each(read_page, [query], seconds)[0]
