"""Answers each request in a thread of its own, and exits when its input closes."""

import importlib
import json
import os
import signal
import threading
import time
from typing import Any, List

from rlconsole.probe.commands import kill_all
from rlconsole.probe.files import describe
from rlconsole.probe.heap import keep_heap_small
from rlconsole.probe.wire import Message, Unpacker, pack, to_text, widen

OPERATIONS = {
    "commands": ("hello", "run"),
    "disk.job_needs": ("needs",),
    "disk.removal": ("discard",),
    "disk.sizes": ("contents", "total", "links_below"),
    "disk.weights": ("soundness",),
    "dumps.rollouts": ("rollouts",),
    "files": ("read", "listing", "space", "tensors"),
    "hostruns": ("runs", "start", "adopt", "kill"),
    "logs.pages": ("page",),
    "logs.scan": ("scan",),
    "metrics.survey": ("survey", "first_lines"),
    "pieces": ("tree", "checksum", "pieces"),
    "results": ("wandb_about",),
    "server": ("several",),
    "streams": ("spawn", "connect", "receive", "send", "hang_up"),
    "writes": ("rewrite",),
}
"""The functions that a request may name, by their module."""
_MODULE_OF = {name: module for module, names in OPERATIONS.items() for name in names}
MAX_REPLY = 4 << 20
MAX_REQUESTS = 64
SEVERAL_SECONDS = 5
WATCHDOG_SECONDS = 30


def _operation(name: str) -> Any:
    """Its module is compiled at its first use. Compiling them all takes 0.15 s of CPU, and most go unused."""
    return getattr(importlib.import_module("rlconsole.probe." + _MODULE_OF[name]), name)


def _attempt(request: Message, seconds: float) -> Message:
    try:
        return {"result": _operation(request["op"])(seconds, **request["args"])}
    except Exception as error:
        return describe(error)


def several(seconds: float, requests: List[Message]) -> List[Message]:
    """Answers the first requests, and at least one, for as long as time and room last."""
    deadline = time.monotonic() + min(SEVERAL_SECONDS, seconds / 4)
    room = MAX_REPLY
    replies = []
    for request in requests:
        replies.append(_attempt(request, seconds * 3 / 4))
        room -= len(json.dumps(replies[-1], default=to_text))
        if room <= 0 or time.monotonic() > deadline:
            break
    return replies


def _keep_alarm_away() -> None:
    # A runaway regular expression stops every thread. The alarm then ends the probe, with no help from Python.
    while True:
        signal.alarm(WATCHDOG_SECONDS)
        time.sleep(WATCHDOG_SECONDS / 3)


def serve(marker: bytes) -> None:
    keep_heap_small()
    writing = threading.Lock()
    slots = threading.Semaphore(MAX_REQUESTS)

    def reply(message: Message, is_local: bool = False) -> None:
        frame = memoryview(pack(marker, message, is_local))
        with writing:
            while frame:
                frame = frame[os.write(1, frame) :]

    def answer(request: Message) -> None:
        message = _attempt(request, request["seconds"])
        slots.release()
        reply(dict(message, id=request["id"], at=time.time()), is_local=request.get("local", False))

    threading.Thread(target=_keep_alarm_away, daemon=True).start()
    widen(1)
    unpacker = Unpacker(marker)
    try:
        for data in iter(lambda: os.read(0, 1 << 16), b""):
            for request in unpacker.feed(data):
                if slots.acquire(blocking=False):
                    threading.Thread(target=answer, args=(request,), daemon=True).start()
                else:
                    reply({"id": request["id"], "error": "Too many reads are hanging", "missing": False})
    finally:
        kill_all()
        os._exit(0)
