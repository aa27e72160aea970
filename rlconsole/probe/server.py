"""Answers each request in a thread of its own, and exits when its input closes."""

import json
import os
import signal
import threading
import time
from typing import Any, Callable, Dict, List

from rlconsole.probe.commands import hello, kill_all, run
from rlconsole.probe.files import describe, listing, read, space, tensors
from rlconsole.probe.hostruns import adopt, kill, runs, start
from rlconsole.probe.job_needs import needs
from rlconsole.probe.pages import page
from rlconsole.probe.removal import discard
from rlconsole.probe.results import checksum, chunk, tree, wandb_about
from rlconsole.probe.rollouts import rollouts
from rlconsole.probe.scan import MAX_REPLY, scan
from rlconsole.probe.sizes import contents, links_below, total
from rlconsole.probe.streams import connect, hang_up, receive, send, spawn
from rlconsole.probe.survey import first_lines, survey
from rlconsole.probe.weights import soundness
from rlconsole.probe.wire import Message, Unpacker, pack, to_text
from rlconsole.probe.writes import rewrite

OPERATIONS: Dict[str, Callable[..., Any]] = {
    work.__name__: work
    for work in (
        hello,
        run,
        read,
        listing,
        space,
        tensors,
        scan,
        page,
        rewrite,
        runs,
        start,
        adopt,
        kill,
        tree,
        chunk,
        checksum,
        contents,
        total,
        links_below,
        needs,
        soundness,
        discard,
        wandb_about,
        survey,
        first_lines,
        spawn,
        connect,
        receive,
        send,
        hang_up,
        rollouts,
    )
}
MAX_REQUESTS = 64
SEVERAL_SECONDS = 5
WATCHDOG_SECONDS = 30


def _attempt(request: Message, seconds: float) -> Message:
    try:
        return {"result": OPERATIONS[request["op"]](seconds, **request["args"])}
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


OPERATIONS["several"] = several


def _keep_alarm_away() -> None:
    # A runaway regular expression stops every thread. The alarm then ends the probe, with no help from Python.
    while True:
        signal.alarm(WATCHDOG_SECONDS)
        time.sleep(WATCHDOG_SECONDS / 3)


def serve(marker: bytes) -> None:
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
