"""Starts the console, a probe or Slurm's stand-in under the soak's clock: `shim.py FOLDER ROLE ARGUMENTS...`.

It is copied where the lab's account can read it, so only the console's role may import anything of ours.
"""

import mmap
import os
import struct
import sys
import time

CLOCK = struct.Struct("dd")
"""The seconds that have been skipped for everyone, and how wrong the console's own clock is."""


def set_clock(folder, is_console):
    with open(f"{folder}/clock", "rb") as file:
        shared = mmap.mmap(file.fileno(), CLOCK.size, access=mmap.ACCESS_READ)
    wall = time.time
    steady = time.monotonic
    time.time = lambda: wall() + sum(CLOCK.unpack(shared)[: 1 + is_console])
    if is_console:
        time.monotonic = lambda: steady() + CLOCK.unpack(shared)[0]


def probe(folder, _flags, loader, *words):
    real_open = os.open

    def slow_open(path, *rest, **more):
        while os.path.exists(os.path.dirname(os.fsdecode(path)) + "/hangs"):
            time.sleep(0.05)
        return real_open(path, *rest, **more)

    set_clock(folder, False)
    open(f"{folder}/probes/{os.getpid()}", "w").close()
    os.open = slow_open
    sys.argv = ["-c", *words]
    exec(loader, {})


def slurm(folder, script, *words):
    set_clock(folder, False)
    sys.argv = [script, *words]
    with open(script) as file:
        exec(file.read(), {"__name__": "__main__"})


def console(folder, kept_seconds, log_bytes):
    import json

    from rlconsole.cli.main import main
    from rlconsole.control import audit_log
    from rlconsole.fleet import launch_records, path_targets
    from rlconsole.fleet.fleet import Fleet
    from rlconsole.oncall import incidents
    from rlconsole.oncall.policies import engine

    set_clock(folder, True)
    # These are months, megabytes and hundreds of files, which no soak would reach.
    path_targets.KEEP_FILES = 10
    incidents.KEEP_SECONDS = launch_records.KEPT_SECONDS = engine.KEPT_SECONDS = float(kept_seconds)
    audit_log.MAX_LOG_BYTES = int(log_bytes)
    publish = Fleet._publish
    pipes = {}

    def tell(fleet, view):
        if view != fleet.views[view.name]:
            runs = [(run.name, run.lead.state, run.has_ended, run.urgency.name) for run in view.runs]
            said = {"runs": runs, "trouble": view.trouble, "complete": view.complete, "polled_at": view.polled_at}
            if view.name not in pipes:
                pipes[view.name] = os.fdopen(os.open(f"{folder}/{view.name}.views", os.O_WRONLY), "w")
            print(json.dumps(said), file=pipes[view.name], flush=True)
        publish(fleet, view)

    Fleet._publish = tell
    sys.exit(main([]))


if __name__ == "__main__":
    {"probe": probe, "slurm": slurm, "console": console}[sys.argv[2]](sys.argv[1], *sys.argv[3:])
