"""The console beside its peers and an empty Textual app, with 40 running jobs."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tests.bench.tools import peers
from tests.bench.tools.data import LAST_LINE, gigabyte_log
from tests.bench.tools.terminal import Program, count_slurm_calls, drain
from tests.support.sites.lab import Cluster
from tests.support.texts import logs

RUNS = 7
JOBS = 40
IDLE_SECONDS = 120
STEP_SECONDS = 30
RLCONSOLE = [str(Path(sys.executable).with_name("rlconsole"))]
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("first frame")
Empty().run()
"""


def cold(argv, **variables):
    shutil.rmtree(os.environ["XDG_STATE_HOME"], ignore_errors=True)
    return Program(argv, **variables)


def in_turns(*programs, **variables):
    """Each one's median time to draw its text."""
    waits = [[] for _ in programs]
    for _ in range(RUNS):
        for own, (argv, text) in zip(waits, programs, strict=True):
            with cold(argv, **variables) as program:
                own.append(program.seconds_until(text))
    return map(statistics.median, waits)


def first_row(turm):
    empty = [sys.executable, "-c", EMPTY_APP]
    frame, row, theirs = in_turns((empty, "first frame"), (RLCONSOLE, "run-"), ([turm], "run-"))
    figure = f"{row:.2f} s, {row / frame:.2f} times an empty Textual app's {frame:.2f} s; turm {theirs:.3f} s"
    yield "First row, cold", figure, "2 times", row <= 2 * frame


def over_ssh(work, history):
    cluster = Cluster(work / "lab", "beta", "asyncssh")
    home = work / "laptop"
    cluster.wait_for([cluster.submit(f"run-{index}", prints=history) for index in range(JOBS)][-1], "RUNNING")
    (home / ".ssh").mkdir(parents=True)
    shutil.copy(work / "lab" / "ssh_config", home / ".ssh" / "config")
    shutil.copy(work / "lab" / "known_hosts", home / ".ssh")
    (home / "cluster_configs").mkdir()
    (home / "cluster_configs" / "beta.yaml").write_text(f"host: beta\nssh_config: {home}/.ssh/config\n")
    (home / "hub.toml").write_text('[profiles.beta]\nhost = "beta"\n')
    slurmhub = [peers.install(work, peers.SLURMHUB), "--config", str(home / "hub.toml")]
    ours, theirs = in_turns(([*RLCONSOLE, "--config", str(home)], "run-"), (slurmhub, "run-"), HOME=str(home))
    figure = f"{ours:.2f} s, {ours / theirs:.2f} of slurmhub's {theirs:.2f} s"
    yield "First row over SSH, cold", figure, "half", ours <= theirs / 2
    cluster.clear()


def idle_cost(calls, argv, text, count=1, settle=5):
    """The first program's CPU share and memory, and the Slurm calls a minute of them all."""
    with contextlib.ExitStack() as stack:
        programs = [stack.enter_context((Program if number else cold)(argv)) for number in range(count)]
        for program in programs:
            program.seconds_until(text)
        drain(programs, settle)
        (before, _), counted = programs[0].usage(), len(calls.read_text().split())
        drain(programs, IDLE_SECONDS)
        after, memory = programs[0].usage()
    return 100 * (after - before) / IDLE_SECONDS, memory, 60 * (len(calls.read_text().split()) - counted) / IDLE_SECONDS


def idle(calls, turm):
    cpu, memory, rate = idle_cost(calls, RLCONSOLE, "verified")
    their_cpu, their_memory, their_rate = idle_cost(calls, [turm], "run-")
    yield "Idle CPU", f"{cpu:.2f}%; turm {their_cpu:.2f}%", "1%", cpu <= 1
    yield "Idle memory", f"{memory:.0f} MB; turm {their_memory:.0f} MB", "90 MB", memory <= 90
    yield "Slurm calls a minute", f"{rate:.1f}; turm {their_rate:.1f}", "a tenth", rate <= their_rate / 10
    shared = idle_cost(calls, RLCONSOLE, "verified", 5)[2]
    yield "Slurm calls a minute, five consoles", f"{shared:.1f}", "as one", shared <= rate + 60 / IDLE_SECONDS


def quick_commands():
    for word, expected in (("--help", "commands"), ("status", f"{JOBS} running")):
        waits = []
        for _ in range(3 * RUNS):
            started = time.monotonic()
            said = subprocess.run([*RLCONSOLE, word], capture_output=True, text=True).stdout
            waits.append(1000 * (time.monotonic() - started))
        assert expected in said
        yield f"`rlconsole {word}`", f"{statistics.median(waits):.0f} ms", "100 ms", statistics.median(waits) <= 100


def last_line(cluster, work, turm):
    """From the keys that select the job. rlconsole is still reading that log's metrics by then."""
    cluster.wait_for(cluster.submit("above", then="exit 1"), "FAILED")
    cluster.submit("small")
    job = cluster.submit("huge", "-o", gigabyte_log(work), "--open-mode=append", prints=f"{LAST_LINE}\n")
    cluster.wait_for(job, "RUNNING")
    rivals = (RLCONSOLE, "/huge\r"), ([turm, "--name", "small,huge", "--sort", "i"], "j")
    found = [[], []]
    for _ in range(RUNS):
        for own, (argv, keys) in zip(found, rivals, strict=True):
            with cold(argv) as program:
                program.seconds_until("huge")
                wait = program.seconds_until(LAST_LINE, keys=keys)
                at_once = program.usage()[1]
                program.wait(3)
                own.append((wait, max(at_once, program.usage()[1])))
    (wait, memory), (their_wait, their_memory) = (map(statistics.median, zip(*own, strict=True)) for own in found)
    figure = f"{wait:.2f} s, {their_wait / wait:.1f} times sooner than turm's {their_wait:.2f} s"
    yield "Last line of a 1 GB log", figure, "5 times", wait <= their_wait / 5
    figure = f"{memory:.0f} MB, 1/{their_memory / memory:.0f} of turm's {their_memory:,.0f} MB"
    yield "Memory meanwhile", figure, "1/20", memory <= their_memory / 20


def measure(work):
    os.environ["SLURM_CONF"] = str(work / "lab" / "alpha" / "slurm.conf")
    cluster = Cluster(work / "lab", "alpha", "local")
    step = cluster.file(logs.mirror(0, 0.5, **{"timing/step": STEP_SECONDS}).replace("step=0", "step=%d"))
    training = (
        f'for ((step = 51; ; )); do sleep {STEP_SECONDS}; [ -e go ] && printf "$(cat {step})\\n" $((step++)); done'
    )
    history = logs.skyrl([index / 50 for index in range(50)])
    jobs = [
        cluster.submit(f"run-{index}", prints=history, then=f"sleep {index % STEP_SECONDS}; {training}")
        for index in range(JOBS)
    ]
    cluster.wait_for(jobs[-1], "RUNNING")
    turm = peers.install(work, peers.TURM)
    yield from first_row(turm)
    yield from over_ssh(work, history)
    path = os.environ["PATH"]
    calls = count_slurm_calls(work)
    yield from idle(calls, turm)
    (cluster.folder / "go").touch()
    cpu = idle_cost(calls, RLCONSOLE, "verified")[0]
    yield f"Idle CPU, each job stepping every {STEP_SECONDS} s", f"{cpu:.2f}%", "1%", cpu <= 1
    os.environ["PATH"] = path
    yield from quick_commands()
    yield from last_line(cluster, work, turm)
    cluster.clear()
