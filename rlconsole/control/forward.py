"""A port on this machine's loopback that leads to a port on a run's node.

A second probe runs on the node, as a job step, and connects from there. So the port may listen on the node's loopback,
and the site need allow neither ssh to its nodes nor ssh's own forwarding.
"""

import contextlib
import re
import socket
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

from rlconsole.cluster.connection import ProbeError
from rlconsole.cluster.job import Job
from rlconsole.cluster.probe_session import ProbeSession, SessionEnded
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.streams import Stream
from rlconsole.errors import Refused, Unreachable, UserError, suggest
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.threads import in_thread
from rlconsole.logs.pages import anyones_lines_like
from rlconsole.text import listed, strip_escapes

RAY = "ray"
RAY_PORT = 8265
LOOPBACK = "127.0.0.1"
NODES_TRIED = 8
MAX_CONNECTIONS = 24
"""Each may hold two of the requests that a probe answers at once."""
BLOCK = 1 << 18
# Only the port is taken from a log, so no line in it can lead to another machine.
_DASHBOARD = re.compile(
    r"(?:[Vv]iew the dashboard at |RAY_\w*ADDRESS='?http://)\S+:(\d{1,5})\b|--dashboard-port[= ](\d{1,5})\b"
)
_DASHBOARD_LINES = ("view the dashboard at", "RAY_[A-Z_]*ADDRESS=", "--dashboard-port")


def port_in(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and 0 < int(text[:9]) < 65536):
        raise UserError(
            repr(text[:40]), "not a port", f"Give a number from 1 to 65535, or '{RAY}' for Ray's dashboard."
        )
    return int(text)


def _ray_port(scheduler: Scheduler, run: Run, job: Job) -> int:
    """As its log says, or its script, or else Ray's default."""
    lines = [strip_escapes(text) for _, text in anyones_lines_like(scheduler.connection, run.attempt, _DASHBOARD_LINES)]
    # A requeued job may append to its log, so the last line counts.
    found = _DASHBOARD.findall("\n".join(lines)) or _DASHBOARD.findall(scheduler.submission(job)[1][0])
    return int("".join(found[-1])) if found else RAY_PORT


class _NodeProbe:
    """A probe on one of a job's nodes, reached through the cluster's."""

    def __init__(self, scheduler: Scheduler, job: Job, node: str) -> None:
        connection = scheduler.connection
        self.node = node
        self._seconds = connection.config.timeout_seconds
        shell = Stream(partial(connection.call, repeatable=False), "spawn", argv=scheduler.shell_on(job, node))
        self.session = ProbeSession(shell, connection.python, "")
        try:
            self.call("hello", needs="")
        except Unreachable:
            said = (shell.complaint().strip().splitlines() or ["no answer"])[0]
            fix = "It takes a job step, and Python 3.6 or later on the node."
            raise Unreachable(node, f"cannot run anything in job {job.id} ({said})", fix) from None

    def call(self, op: str, **args: Any) -> Any:
        try:
            reply = self.session.request(op, self._seconds, args)
        except (SessionEnded, TimeoutError):
            self.session.close()
            raise Unreachable(self.node, "the connection dropped") from None
        if "error" in reply:
            raise ProbeError(self.node, reply)
        return reply["result"]


def _where_it_listens(scheduler: Scheduler, job: Job, nodes: Sequence[str], port: int) -> _NodeProbe:
    for node in nodes[:NODES_TRIED]:
        probe = _NodeProbe(scheduler, job, node)
        try:
            Stream(probe.call, "connect", port=port).close()
        except ProbeError:
            probe.session.close()
        else:
            return probe
    fix = "Name another of its nodes with --node." if len(nodes) > NODES_TRIED else "Check the port, and that it is up."
    raise Refused(", ".join(nodes[:NODES_TRIED]), f"nothing listens on port {port}", fix)


class Forward:
    """One open forward. It lasts until it is closed, the job ends or the cluster is lost."""

    def __init__(self, listener: socket.socket, probe: _NodeProbe, port: int) -> None:
        self.node = probe.node
        self.port = port
        self.url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        self.closed = threading.Event()
        self._listener = listener
        self._probe = probe
        self._room = threading.Semaphore(MAX_CONNECTIONS)
        in_thread(self._accept)

    def _accept(self) -> None:
        self._listener.settimeout(0.5)
        with self._listener:
            while self._probe.session.alive:
                with contextlib.suppress(TimeoutError, ConnectionError):
                    client = self._listener.accept()[0]
                    if self._room.acquire(timeout=1):
                        in_thread(partial(self._serve, client))
                    else:
                        client.close()
        self.closed.set()

    def _upload(self, client: socket.socket, stream: Stream) -> None:
        try:
            while data := client.recv(BLOCK):
                stream.write(data)
            stream.write(b"")
        except OSError:
            stream.close()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError, Unreachable):
            with contextlib.closing(Stream(self._probe.call, "connect", port=self.port)) as stream:
                in_thread(partial(self._upload, client, stream))
                while data := stream.read():
                    client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)
        self._room.release()

    def close(self) -> None:
        self._probe.session.close()


def open_forward(scheduler: Scheduler, run: Run, wanted: str, *, node: str = "", local_port: int = 0) -> Forward:
    """`wanted` is a port, or `ray`. Without a `node`, it is the first of the job's on which something listens there."""
    job = run.lead
    job.check_own()
    if job.state != "RUNNING":
        raise Refused(run.name, f"it is {job.state}, so it has no ports", "Try again while it runs.")
    nodes = scheduler.nodes_of(job)
    if node and node not in nodes:
        raise UserError(node, f"job {job.id} runs on {listed(nodes, 5)}", suggest(node, nodes))
    port = _ray_port(scheduler, run, job) if wanted == RAY else port_in(wanted)
    probe = _where_it_listens(scheduler, job, [node] if node else nodes, port)
    try:
        listener = socket.create_server((LOOPBACK, local_port))
    except OSError as error:
        probe.session.close()
        cause = f"cannot listen there ({(error.strerror or '').partition(' (')[0]})"
        raise UserError(f"{LOOPBACK}:{local_port}", cause, "Choose another --local-port, or none.") from None
    return Forward(listener, probe, port)
