"""Many rows, many far-away logs, and ten times the usual of everything."""

import contextlib
import os
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import yaml

from rlconsole.cluster.probe_session import ProbeSession
from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from tests.bench.console import RLCONSOLE, cold
from tests.bench.curves import cost, forget
from tests.bench.tools.data import gigabyte_log
from tests.support import until
from tests.support.servers.relay import Relay
from tests.support.sites.lab import Cluster
from tests.support.texts import logs

ROWS = 10_000
LOGS = 400
CLUSTERS = 5
ROUND_TRIP = 0.15
KEYS = 600


def tenfold(what, small, large):
    figure = f"{small[0]:.2f} s to {large[0]:.2f} s; {small[1]:.0f} MB to {large[1]:.0f} MB"
    return (
        f"Ten times the {what}",
        figure,
        "at most linear",
        all(b <= 10 * a for a, b in zip(small, large, strict=True)),
    )


@contextlib.contextmanager
def repeating(seconds, work):
    over = threading.Event()

    def repeat():
        while not over.wait(seconds):
            work()

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def key_to_screen(what, config, rows, ready):
    """Each key moves the cursor, and counts as drawn when the row's number is."""
    with cold([*RLCONSOLE, "--config", str(config)]) as console:
        console.seconds_until(f"1/{rows}")
        console.wait(ready)
        waits = []
        for row in range(2, KEYS + 2):
            waits.append(1000 * console.seconds_until(f"{row}/{rows}", keys="j"))
            console.wait(0.08)
    slow = statistics.quantiles(waits, n=20)[-1]
    figure = f"{slow:.0f} ms at the 95th percentile; median {statistics.median(waits):.0f}, worst {max(waits):.0f}"
    return f"Key to screen, {what}", figure, "50 ms", slow <= 50


def files(work):
    def steps(count):
        (path := work / f"steps-{count}.out").write_text(logs.skyrl([0.5] * count))
        return cost("metrics", path)

    yield tenfold("log bytes, from 100 MB", *(cost("metrics", gigabyte_log(work, megabytes=n)) for n in (100, 1000)))
    yield tenfold("steps, from 10,000", steps(10_000), steps(100_000))


def far_away(work):
    """Five connections to one real cluster, each read as a cluster of its own."""
    cluster = Cluster(work / "lab", "beta", "asyncssh")
    config = work / "far"
    Cluster(work / "lab", "beta", "local").run("scontrol", "update", "PartitionName=gpu.24h", "OverSubscribe=FORCE:16")
    jobs = []
    while len(jobs) < LOGS:  # in batches, since the node drops launches that come all at once
        for _ in range(25):
            jobs.append(cluster.submit(f"far-{len(jobs)}", "--mem=1", prints=logs.skyrl([0.1]), then="exec sleep 3000"))
        until(lambda: all((cluster.folder / f"slurm-{job}.out").exists() for job in jobs))
    step = iter(range(2, 10**6))

    def grow():
        line = logs.mirror(next(step), 0.5)
        for job in jobs:
            with (cluster.folder / f"slurm-{job}.out").open("a") as log:
                log.write(line)

    ssh = (work / "lab" / "ssh_config").read_text()
    port = re.findall(r"Port (\d+)", ssh)[1]
    with Relay(int(port), ROUND_TRIP) as relay:
        (config / "cluster_configs").mkdir(parents=True)
        (config / "ssh").write_text(
            ssh.replace(f"Port {port}", f"Port {relay.port}\n  HostKeyAlias [127.0.0.1]:{port}")
        )
        for index in range(CLUSTERS):
            settings = {"host": "beta", "ssh_config": str(config / "ssh")}
            (config / "cluster_configs" / f"far{index}.yaml").write_text(yaml.safe_dump(settings))
        forget()
        with Fleet(load_config(config)) as fleet:
            rows = sum(len(view.runs) for view in fleet.refresh())
            grow()
            with mock.patch.object(ProbeSession, "request", autospec=True, side_effect=ProbeSession.request) as counted:
                started = time.monotonic()
                views = fleet.refresh()
                took = time.monotonic() - started
                trips = counted.call_count / CLUSTERS
        assert sum(run.step == 2 for view in views for run in view.runs) == CLUSTERS * LOGS
        what = f"{CLUSTERS} clusters of {LOGS} growing logs at {1000 * ROUND_TRIP:.0f} ms"
        yield f"A refresh of {what}", f"{trips:.0f} round trips each, {took:.1f} s in all", "a few", trips <= 8
        with repeating(10, grow):
            yield key_to_screen("meanwhile", config, rows, 20)
    cluster.clear()


def many_rows(work):
    cluster = Cluster(work / "lab", "alpha", "local")
    config = work / "many"
    cluster.configure(config, poll_seconds=5, log_seconds=10)
    jobs = []

    def hold(count):
        with ThreadPoolExecutor(3) as pool:
            submit = ("sbatch", "--parsable", "--hold", "--wrap=true", "-J")
            jobs.extend(pool.map(lambda index: cluster.run(*submit, f"held-{index}"), range(len(jobs), count)))
        (config / "running.md").write_text(
            "| Job | run_name | State |\n|---|---|---|\n"
            + "".join(f"| {job} | held-{index} | RUNNING |\n" for index, job in enumerate(jobs))
        )
        return cost("--config", config, "runs"), cost("--config", config, "ledger", "diff", "--ledger", config)

    small = hold(ROWS // 10)
    large = hold(ROWS)
    yield tenfold("jobs, from 1,000", small[0], large[0])
    yield tenfold("ledger rows and their jobs, from 1,000", small[1], large[1])
    with Fleet(load_config(config)) as fleet:
        rows = len(fleet.refresh()[0].runs)
    changed = iter(jobs)
    with repeating(2, lambda: cluster.run("scontrol", "update", f"JobId={next(changed)}", "TimeLimit=60")):
        yield key_to_screen(f"{ROWS:,} rows and a changed poll every 5 s", config, rows, 10)
    cluster.run("scancel", "--state=PENDING")


def measure(work):
    os.environ.pop("SLURM_CONF", None)
    yield from files(work)
    yield from far_away(work)
    yield from many_rows(work)
