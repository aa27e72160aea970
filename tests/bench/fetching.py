"""`sync` beside rsync, over the lab's SSH."""

import filecmp
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import references
from rlconsole.results.fetching import sync
from tests.support.servers.relay import Relay
from tests.support.sites.lab import Cluster

MEGABYTES = int(os.environ.get("RLCONSOLE_BENCH_SYNC_MB", "1000"))
SMALL_FILES = 2000
TRANSPORTS = ("openssh", "asyncssh")
ROUND_TRIP = 0.15
TARGET = 1.5
# VmHWM, because ru_maxrss starts at the size of the parent.
COMMAND = """
import pathlib, runpy
try:
    runpy.run_module("rlconsole", run_name="__main__")
finally:
    print(pathlib.Path("/proc/self/status").read_text())
"""


def one_file(folder, megabytes):
    folder.mkdir()
    chance = random.Random(0)
    with (folder / "model.pt").open("wb") as file:
        for _ in range(megabytes):
            file.write(chance.randbytes(1_000_000))
    return folder


def small_files(folder):
    folder.mkdir()
    chance = random.Random(0)
    for number in range(SMALL_FILES):
        (folder / f"{number}.bin").write_bytes(chance.randbytes(chance.randrange(1000, 40_000)))
    return folder


class Race:
    """Fetches a folder in each way. Every fetch logs in, and its copy is compared with the original."""

    def __init__(self, work, relay=None):
        self.work = work
        self.cluster = Cluster(work / "lab", "alpha", "auto")
        self.ssh_config = work / "ssh_config"
        text = (work / "lab" / "ssh_config").read_text()
        if relay:
            text = text.replace(f"Port {relay.target}", f"Port {relay.port}\n  HostKeyAlias lab")
            hosts = work / "known_hosts"
            key = (work / "lab" / "known_hosts").read_text().split()[1:3]
            hosts.write_text(f"lab,[lab]:{relay.port} {' '.join(key)}\n")
            text = text.replace(str(work / "lab" / "known_hosts"), str(hosts))
        self.ssh_config.write_text(text)
        for way in TRANSPORTS:
            transport = "auto" if way == "openssh" else way  # `auto` is OpenSSH, and keeps no master for the next run
            self.cluster.configure(work / way, transport=transport, ssh_config=str(self.ssh_config))
            (work / way / "config.yaml").write_text(f"results: {{folder: {self.copy(way)}, run_path: '{{run}}'}}\n")

    def copy(self, way):
        return self.work / f"{way}-copy"

    def _check(self, way, folder):
        names = os.listdir(folder)
        assert filecmp.cmpfiles(folder, self.copy(way) / folder.name, names, shallow=False)[0] == names
        shutil.rmtree(self.copy(way))

    def run(self, way, folder):
        """Its seconds, and rlconsole's peak memory."""
        argv = [sys.executable, "-c", COMMAND, "--config", self.work / way, "sync", f"alpha:{folder}"]
        if way == "rsync":
            argv = ["rsync", "-a", "-e", f"ssh -F {self.ssh_config}", f"alpha:{folder}", self.copy(way)]
        began = time.monotonic()
        printed = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
        seconds = time.monotonic() - began
        self._check(way, folder)
        peak = re.search(r"VmHWM:\s*(\d+)", printed)
        return seconds, peak and int(peak[1]) * 1024 / 1e6

    def in_console(self, way, folder):
        """On a line that is open, as for `y`. Its seconds, and the longest wait for the scheduler's queue meanwhile."""
        waits = [0]
        over = threading.Event()
        with Fleet(load_config(self.work / way)) as fleet:
            scheduler = fleet.watchers["alpha"].scheduler
            scheduler.queue()

            def poll():
                while not over.wait(0.5):
                    asked = time.monotonic()
                    scheduler.queue()
                    waits.append(time.monotonic() - asked)

            with ThreadPoolExecutor() as pool:
                polling = pool.submit(poll)
                began = time.monotonic()
                try:
                    plan = sync.of_run(fleet, references.find_one(fleet, f"alpha:{folder}"))
                    sync.fetch([plan], sync.SyncProgress(), threading.Event())
                finally:
                    over.set()
                seconds = time.monotonic() - began
                polling.result()
        self._check(way, folder)
        return seconds, max(waits)


def row(what, seconds, rsync):
    figures = "; ".join(f"{way} {seconds[way]:.1f} s, {seconds[way] / rsync:.2f} times" for way in TRANSPORTS)
    worst = max(seconds[way] for way in TRANSPORTS)
    return what, f"{figures} rsync's {rsync:.1f} s", f"{TARGET} times", worst <= TARGET * rsync


def in_turns(race, folder, rounds):
    runs = [{way: race.run(way, folder) for way in ("rsync", *TRANSPORTS)} for _ in range(rounds)]
    return {way: min(run[way][0] for run in runs) for way in runs[0]}, max(runs[0][way][1] for way in TRANSPORTS)


def many_small(race, where):
    folder = small_files(race.cluster.folder / "small")
    seconds, _ = in_turns(race, folder, 2)
    yield row(f"`sync` of {SMALL_FILES:,} small files{where}", seconds, seconds["rsync"])
    opened = {way: race.in_console(way, folder)[0] for way in TRANSPORTS}
    yield row("The same in an open console", opened, seconds["rsync"])


def polls(race, folder):
    longest = max(race.in_console(way, folder)[1] for way in TRANSPORTS)
    return "The slowest poll during a fetch", f"{longest:.2f} s", "2 s", 0 < longest <= 2


def near(work):
    race = Race(work)
    large = one_file(race.cluster.folder / "large", MEGABYTES)
    seconds, peak = in_turns(race, large, 2)
    yield row(f"`sync` of one file of {MEGABYTES:,} MB", seconds, seconds["rsync"])
    tenth = one_file(race.cluster.folder / "tenth", MEGABYTES // 10)
    less = max(race.run(way, tenth)[1] for way in TRANSPORTS)
    yield "Peak memory for a tenth of it, and for all", f"{less:.0f} MB and {peak:.0f} MB", "flat", peak <= 1.25 * less
    yield polls(race, large)
    yield from many_small(race, "")


def _lab_port(work):
    return int(re.search(r"Port (\d+)", (work / "lab" / "ssh_config").read_text())[1])


def far(work):
    """The three run at once, since each mostly waits: SSH's window holds rsync to 13 MB/s."""
    with Relay(_lab_port(work), ROUND_TRIP) as relay, ThreadPoolExecutor() as pool:
        race = Race(work, relay)
        large = one_file(race.cluster.folder / "large", MEGABYTES)
        runs = {way: pool.submit(race.run, way, large) for way in ("rsync", *TRANSPORTS)}
        seconds = {way: run.result()[0] for way, run in runs.items()}
        yield row(f"`sync` of one file of {MEGABYTES:,} MB at 150 ms", seconds, seconds["rsync"])


def far_small(work):
    with Relay(_lab_port(work), ROUND_TRIP) as relay:
        race = Race(work, relay)
        yield from many_small(race, " at 150 ms")
        yield polls(race, one_file(race.cluster.folder / "large", 50))
