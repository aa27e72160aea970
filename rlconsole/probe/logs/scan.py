"""Returns only the lines and blocks around given markers, so the bulk of a log stays where it is.

A marker has `text`, and may have `pattern` (a regular expression that its line must also match), `lines`
(how many following lines belong to it), `until` (a pattern that ends the block sooner), `width` (how much of
a line to keep on each side) and `last` (it is sought only in that many bytes at the end of each block).
`bulk` markers are sought everywhere, `edge` markers near the two ends only.
A piece that begins inside a line gets that line's Ray prefix, since who printed it decides what it proves.
"""

import codecs
import errno
import functools
import os
import re
import threading
import time
import zlib
from typing import Any, Dict, List, Optional, Tuple

from rlconsole.probe.files import each, opened
from rlconsole.probe.metrics.records import READERS, pack_rows, read_events
from rlconsole.probe.metrics.tables import FORMATS, is_waiting, read_table
from rlconsole.probe.wire import Message, to_bytes, to_text

BLOCK = 512 << 10
RECORD_BLOCK = 1 << 20
EVENT_BLOCK = 4 << 20
EVENT_EDGE = 256 << 10
"""How much of an event file's end is read for its newest rows."""
EDGE = 2 << 20
MAX_REPLY = 4 << 20
ROW_COST = 200
"""The least that a row or a line counts for in a reply, so that many short ones do not fill the memory."""
MAX_LINE = 256 << 10
SLICE_SECONDS = 0.5
LAST_BYTES = 4096
LAST_SPEAKERS = 3
MAX_HEAD = 300
CLOCK_SLACK = 120
_TIME = re.compile(rb"\d\d-\d\d[ T]\d\d:\d\d:\d\d")
_SPEAKER = re.compile(rb"\((?:[^()\s]{1,200}(?:\([^()]{0,200}\))? ){0,4}(pid=\d+)(?:, ip=[\w.:]+)?\)(?:\x1b\[0m)? ")


@functools.lru_cache(maxsize=None)
def _strstr() -> Any:
    try:
        import ctypes  # here, because some Pythons are built without it

        function = ctypes.CDLL(None).strstr
    except (ImportError, OSError, AttributeError):
        return None
    function.argtypes = [ctypes.c_char_p] * 2
    function.restype = ctypes.c_void_p
    return function


def _worth_seeking(data: bytes, markers: List[Message]) -> List[Message]:
    """Most blocks of a large log hold no marker, and libc finds that out several times as fast as Python.

    An engine's chatter often lacks even one of a marker's bytes, which is several times as fast again to find out.
    """
    if len(data) < BLOCK:
        return markers
    has_byte = functools.lru_cache(maxsize=None)(data.__contains__)
    possible = [marker for marker in markers if all(map(has_byte, to_bytes(marker["text"])))]
    search = _strstr() if possible and not has_byte(0) else None  # it would stop at a zero byte
    return [marker for marker in possible if not search or search(data, to_bytes(marker["text"]))]


def fingerprint(descriptor: int, offset: int) -> int:
    """Changes if the file was emptied and has grown past `offset` again."""
    span = min(offset, 1024)
    return zlib.crc32(os.pread(descriptor, span, 0) + os.pread(descriptor, span, offset - span))


def _after_last_break(data: bytes, start: int, end: int) -> int:
    newline = data.rfind(b"\n", start, end)
    return max(newline, data.rfind(b"\r", max(newline, start), end), start - 1) + 1


def _after_next_break(data: bytes, start: int, end: int) -> int:
    end = data.find(b"\n", start, end) + 1 or end
    return data.find(b"\r", start, end) + 1 or end


def _prefixes(data: bytes, position: int) -> List[bytes]:
    """The Ray prefixes between the start of a line and a position in it."""
    start = data.rfind(b"\n", 0, position) + 1
    if data.find(b"pid=", start, position) < 0:
        return []
    return [found.group(0) for found in _SPEAKER.finditer(data, start, position)]


def _lost_prefix(descriptor: int, data: bytes, offset: int, start: int) -> bytes:
    """What says whose text data[start:] is, if that lies before it. `data` is what the file holds at `offset`."""
    if offset and data.rfind(b"\n", 0, start) < 0 and os.pread(descriptor, 1, offset - 1) != b"\n":
        before = os.pread(descriptor, min(offset, MAX_LINE), max(0, offset - MAX_LINE))
        data = before + data[:start]
        start = len(before) + start
    found = _prefixes(data, start)
    return b"\r".join(found[:1] + found[1:][-1:])


def _speaker(data: bytes, position: int) -> str:
    return to_text(b"".join(_prefixes(data, position)[-1:]))


def _block_end(data: bytes, start: int, end: int, block: str, lines: int, carry: Dict[str, int]) -> int:
    """Where a block ends. If that is beyond `end`, the lines that it is still owed go into `carry`.

    `block` is its `until`, and after a newline the prefix of its first line: another actor's line does not close it.
    """
    until, _, opener = block.partition("\n")
    closings = re.compile(to_bytes(until)).finditer(data, start, end) if until else iter(())
    closing = next((found for found in closings if _speaker(data, found.start()) in (opener, "")), None)
    if closing and data.count(b"\n", start, closing.start()) < lines:
        return _after_next_break(data, closing.start(), end)
    for owed in range(lines, 0, -1):
        start = data.find(b"\n", start, end) + 1
        if not start:
            carry[block] = max(owed, carry.get(block, 0))
            return end
    return start


def select(data: bytes, end: int, markers: List[Message], carry: Dict[str, int]) -> List[List[int]]:
    """The spans of data[:end] to return, in order. `carry` holds the blocks that are open, and is updated."""
    open_blocks = list(carry.items())
    carry.clear()
    spans = {(0, _block_end(data, 0, end, block, lines, carry)) for block, lines in open_blocks}
    for marker in _worth_seeking(data, markers):
        text = to_bytes(marker["text"])
        width = marker.get("width", MAX_LINE)
        until = marker.get("until", "")
        lines = marker.get("lines", 0)
        hit = data.find(text, max(0, end - marker.get("last", end)), end)
        while hit >= 0:
            start = _after_last_break(data, max(0, hit - width), hit)
            stop = _after_next_break(data, hit, min(end, hit + width))
            adds = lines or (start, stop) not in spans
            if adds and ("pattern" not in marker or re.search(to_bytes(marker["pattern"]), data[start:stop])):
                last = _block_end(data, stop, end, until + "\n" + _speaker(data, hit), lines, carry) if lines else stop
                spans.add((start, last))
            hit = data.find(text, stop, end)
    merged: List[List[int]] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(stop, merged[-1][1])
        elif stop > start:
            merged.append([start, stop])
    return merged


def _timed_lines(descriptor: int, offset: int, modified: float) -> List[Tuple[str, bool]]:
    """For each of the last speakers, its last line up to the time in it, and whether that is the file's own time."""
    start = max(0, offset - LAST_BYTES)
    lines = os.pread(descriptor, offset - start, start).split(b"\n")[1 if start else 0 :]
    near = range(int(modified) - CLOCK_SLACK, int(modified) + CLOCK_SLACK + 1, 60)
    minutes = {to_bytes(time.strftime("%m-%d %H:%M", time.localtime(moment))) for moment in near}
    latest: Dict[bytes, Tuple[str, bool]] = {}
    for line in reversed(lines):
        found = _TIME.search(line, 0, MAX_HEAD)
        if found and len(latest) < LAST_SPEAKERS:
            timed = to_text(line[: found.end()]), found.group(0)[:11].replace(b"T", b" ") in minutes
            latest.setdefault(b"".join(_prefixes(line, found.start())), timed)
    return list(latest.values())


def _read_lines(descriptor: int, size: int, item: Message, markers: Message, room: int, deadline: float) -> Message:
    offset = item["offset"]
    carry = dict(item["carry"])
    enough = offset * 5 // 4 if item["cautious"] else size
    pieces: List[Tuple[int, bytes]] = []
    tail = b""
    more = False
    skimmed_to = 0
    if not offset and os.pread(descriptor, 2, 0) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise OSError(errno.EINVAL, "It is UTF-16, and must be saved as UTF-8")
    while offset < size and not more:
        at_edge = offset < EDGE or size - offset <= EDGE
        data = os.pread(descriptor, min(BLOCK, size - offset), offset)
        end = _after_last_break(data, 0, len(data))
        if not end and len(data) < BLOCK:
            tail = _lost_prefix(descriptor, data, offset, max(0, len(data) - MAX_LINE)) + data[-MAX_LINE:]
            break
        end = end or len(data)
        for start, last in select(data, end, markers["bulk"] + (markers["edge"] if at_edge else []), carry):
            prefix = _lost_prefix(descriptor, data, offset, start)
            pieces.append((offset + start - len(prefix), prefix + data[start:last]))
            room -= max(last - start, ROW_COST * data.count(b"\n", start, last))
        unread = offset + len(data) < size
        offset = offset + end
        skimmed_to = skimmed_to if at_edge else offset
        more = unread and (room <= 0 or (offset >= enough and bool(pieces)) or time.monotonic() > deadline)
    sent = sum(len(text) for _, text in pieces)
    return {
        "timed": [] if more else _timed_lines(descriptor, offset, os.fstat(descriptor).st_mtime),
        "skimmed_to": skimmed_to,
        "pieces": pieces,
        "tail": to_text(tail),
        "more": more,
        "offset": offset,
        "carry": carry,
        "sent": sent,
    }


def _read_records(descriptor: int, size: int, item: Message) -> Message:
    data = os.pread(descriptor, min(RECORD_BLOCK, size - item["offset"]), item["offset"])
    rows, used, damaged = READERS[item["format"]](data, item["offset"], size)
    more = bool(used) and item["offset"] + len(data) < size
    return {"rows": rows, "damaged": damaged, "more": more, "offset": item["offset"] + used, "sent": used}


def _read_events(descriptor: int, size: int, item: Message) -> Message:
    """If `newest` is asked for and the file is not read to its end, its last rows are given as unfinished ones."""
    offset = item["offset"]
    block = EVENT_BLOCK if offset else RECORD_BLOCK  # so that the first answer comes soon
    rows, used, damaged = read_events(os.pread(descriptor, min(block, size - offset), offset), offset, size)
    packed = pack_rows(rows)
    more = bool(used) and offset + used < size
    sent = len(packed["numbers"]) + ROW_COST * len(rows)
    reply = {"packed_rows": packed, "damaged": damaged, "more": more, "offset": offset + used, "sent": sent}
    if more and item.get("newest"):
        start = max(offset + used, size - EVENT_EDGE)
        reply["unfinished"] = read_events(os.pread(descriptor, size - start, start), start, size)[0]
        reply["sent"] = sent + size - start
    return reply


def _scan_file(item: Message, markers: List[Message], room: int, deadline: float) -> Message:
    with opened(item["path"]) as (descriptor, info):
        size = info.st_size
        offset = item["offset"]
        if item["seen"] == [size, info.st_mtime] and not is_waiting(item):
            return {"unchanged": True}
        is_rewritten = bool(offset) and (size < offset or fingerprint(descriptor, offset) != item["fingerprint"])
        if is_rewritten and item.get("format") not in FORMATS:
            return {"rewritten": True}
        if item.get("search"):  # a second pass over what has been read, from an offset of its own
            return _read_lines(
                descriptor, offset, dict(item, **item["search"]), markers[item["markers"]], room, deadline
            )
        if item.get("format") in FORMATS:
            result = read_table(descriptor, info, item, is_rewritten)
            if "rewritten" in result:
                return result
        elif item.get("format") == "tensorboard":
            result = _read_events(descriptor, size, item)
        elif item.get("format") in READERS:
            result = _read_records(descriptor, size, item)
        else:
            result = _read_lines(descriptor, size, item, markers[item["markers"]], room, deadline)
        return dict(result, size=size, mtime=info.st_mtime, fingerprint=fingerprint(descriptor, result["offset"]))


def scan(seconds: float, files: List[Message], marker_sets: List[Message]) -> List[Optional[Message]]:
    """Reads on from each file's offset, for a slice of time. `more`, or None, asks to be called again."""
    deadline = time.monotonic() + min(SLICE_SECONDS, seconds / 4)
    room = MAX_REPLY
    counting = threading.Lock()

    def read_on(item: Message) -> Any:
        nonlocal room
        if room <= 0:
            return None
        result = _scan_file(item, marker_sets, room, deadline)
        with counting:
            room -= result.pop("sent", 0)
        return result

    return each(read_on, files, seconds)
