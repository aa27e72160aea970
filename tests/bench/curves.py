"""Reading the metrics of a huge log, and drawing a huge curve."""

import json
import math
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from rlconsole.charts.figure import Figure
from rlconsole.charts.plot import draw
from rlconsole.charts.series import Series
from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from rlconsole.verdicts.learning.ema import ema
from tests.bench.console import RLCONSOLE, RUNS
from tests.bench.tools.data import gigabyte_log
from tests.bench.tools.terminal import tree_usage
from tests.support.sites.lab import Cluster
from tests.support.texts import logs

MARKERS = {"mirror": "WANDB_MIRROR", "block": "reward/avg_raw_reward", "plain": "reward/avg_raw_reward"}


def timed(argv):
    started = time.monotonic()
    out = subprocess.run(argv, check=True, capture_output=True).stdout
    return time.monotonic() - started, out


def forget():
    shutil.rmtree(os.environ["XDG_STATE_HOME"], ignore_errors=True)


def beside_grep(work, shape):
    path = gigabyte_log(work, shape)
    pairs = []
    for _ in range(RUNS):
        forget()
        ours, out = timed([*RLCONSOLE, "metrics", "--json", path])
        assert len(json.loads(out)["points"]) == 80
        pairs.append((ours, timed(["grep", "-F", MARKERS[shape], path])[0]))
    ours, grep = (statistics.median(column) for column in zip(*pairs, strict=True))
    figure = f"{ours:.2f} s, {ours / grep:.1f} times grep's {grep:.2f} s"
    yield f"Metrics of a 1 GB SkyRL log, {shape} shape", figure, "3 times", ours <= 3 * grep


def peak_memory(argv, output=subprocess.DEVNULL):
    """The peak MB of the whole process tree, and the exit code."""
    peak = 0
    with subprocess.Popen(argv, stdout=output) as process:
        while process.poll() is None:
            peak = max(peak, tree_usage(process.pid)[1])
            time.sleep(0.02)
    return peak, process.returncode


def cost(*words):
    """Seconds and peak MB of the whole process tree, for the quickest of three cold runs."""
    found = []
    for _ in range(3):
        forget()
        started = time.monotonic()
        peak, status = peak_memory([*RLCONSOLE, *map(str, words), "--json"])
        assert status == ("diff" in words)
        found.append((time.monotonic() - started, peak))
    return min(found)


def bytes_read(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])


def over_ssh(work):
    cluster = Cluster(work / "lab", "beta", "asyncssh")
    path = gigabyte_log(work)
    path.chmod(0o666)
    cluster.configure(work / "laptop")
    cluster.wait_for(cluster.submit("huge", "-o", path, "--open-mode=append"), "RUNNING")
    forget()
    with Fleet(load_config(work / "laptop")) as fleet:
        assert fleet.refresh()[0].runs[0].step == 80
        sent = fleet.watchers["beta"].connection.bytes_received
    share = sent / path.stat().st_size
    yield "Its bytes that cross SSH", f"{sent / 1000:.0f} kB, {share:.4%}", "1%", share <= 0.01
    size = path.stat().st_size
    with path.open("a") as file:
        file.write(logs.mirror(81, 0.5))
    with Fleet(load_config(work / "laptop")) as fleet:
        assert fleet.refresh()[0].runs[0].step == 81
        read = bytes_read(fleet.watchers["beta"].connection.about["pid"])
    os.truncate(path, size)
    yield (
        "Read on the cluster by a second look, Python's start included",
        f"{read / 1e6:.1f} MB",
        "only what is new",
        read < 1e7,
    )
    cluster.clear()


def redraw():
    rewards = [math.sin(step / 9e4) + math.sin(step * step) / 9 for step in range(1_000_000)]
    lines = [
        (Series(range(len(rewards)), values), role) for values, role in ((rewards, "muted"), (ema(rewards), "primary"))
    ]
    for width, height in ((120, 20), (200, 50)):
        waits = []
        for zoom in range(RUNS):
            started = time.monotonic()
            draw(Figure(lines=lines), width, height, span=(zoom * 1000, 1_000_000))
            waits.append(1000 * (time.monotonic() - started))
        wait = statistics.median(waits)
        yield f"Redrawing a million points and their EMA at {width}x{height}", f"{wait:.0f} ms", "100 ms", wait <= 100


def measure(work):
    os.environ.pop("SLURM_CONF", None)
    for shape in MARKERS:
        yield from beside_grep(work, shape)
    small, large = (cost("metrics", gigabyte_log(work, megabytes=size))[1] for size in (100, 1000))
    yield "Peak memory for 100 MB and for 1 GB", f"{small:.0f} MB and {large:.0f} MB", "flat", large < 1.2 * small
    yield from over_ssh(work)
    yield from redraw()
