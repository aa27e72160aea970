"""Reading many metrics, each beside its baseline, and the memory that a million steps take."""

import json
import os
import statistics
import subprocess
import sys
import time

from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from tests.bench.console import RLCONSOLE, RUNS
from tests.bench.curves import forget, peak_memory
from tests.bench.tools import peers, stopwatch
from tests.bench.tools.data import event_file, verl_log
from tests.bench.tools.terminal import tree_usage
from tests.support.sites.lab import Cluster
from tests.support.texts.trainer_logs import write_wandb

EVENT_STEPS = 10_000
TAGS = 50
VERL_STEPS = 20_000
METRICS = 82
WANDB_METRICS = 20
MILLION = 1_000_000
PLAIN_LOOP = """
import sys

def read(path):
    curves = {}
    for line in open(path):
        for pair in line.split(" - ")[1:]:
            key, value = pair.split(":")
            curves.setdefault(key, []).append(float(value))
    return curves

print(len(read(sys.argv[1])["critic/score/mean"]))
"""


def timed(work, *argv):
    """Its seconds and its CPU seconds, and the JSON that it printed."""
    said = subprocess.run([sys.executable, stopwatch.__file__, work / "output", *argv], check=True, capture_output=True)
    return tuple(map(float, said.stdout.split())), json.loads((work / "output").read_text())


def cold_metrics(work, path, steps, keys):
    forget()
    times, answer = timed(work, *RLCONSOLE, "metrics", "--json", path)
    assert (len(answer["points"]), len(answer["keys"]), answer["skipped"]) == (steps, 1 + keys, 0), answer["keys"]
    return times


def rust_reader(server, folder):
    """With TensorBoard's own settings, from its start until it says that it has loaded the folder."""
    argv = [server, "--logdir", folder, "--host", "127.0.0.1", "--port", "0", "--die-after-stdin", "--verbose"]
    started = time.monotonic()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert any(b"Finished load cycle" in line for line in process.stderr)
        times = time.monotonic() - started, tree_usage(process.pid)[0]
        process.stdin.close()
        process.wait()
    return times


def beside(measure, rival, limit, pairs):
    """`pairs` are our times and the rival's, turn by turn."""
    ours, theirs = (tuple(map(statistics.median, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
    figure = (
        f"{ours[0]:.2f} s, {ours[0] / theirs[0]:.1f} times {rival} {theirs[0]:.2f} s; "
        f"in CPU {ours[1]:.2f} s, {ours[1] / theirs[1]:.1f} times {theirs[1]:.2f} s"
    )
    return measure, figure, f"{limit} times" if limit else "", not limit or ours[0] <= limit * theirs[0]


def events(work):
    os.environ.pop("SLURM_CONF", None)
    server = peers.rust_reader(work)
    path = event_file(work / "run", EVENT_STEPS, TAGS)
    pairs = [(cold_metrics(work, path, EVENT_STEPS, TAGS), rust_reader(server, path.parent)) for _ in range(RUNS)]
    yield beside(f"Metrics of an event file of {EVENT_STEPS:,} steps and {TAGS} tags", "the Rust reader's", 2, pairs)


def wandb_file(work):
    os.environ.pop("SLURM_CONF", None)
    names = ["reward", *(f"metric_{index}" for index in range(1, WANDB_METRICS))]
    path = write_wandb(work, [dict.fromkeys(names, step / EVENT_STEPS) for step in range(EVENT_STEPS)])
    offline = ["env", f"HOME={work}", "WANDB_MODE=offline", "WANDB_ERROR_REPORTING=false"]
    leet = [sys.executable, "-m", "wandb", "leet", "history", "--keys", "reward", "--limit", str(EVENT_STEPS), path]
    pairs = []
    for _ in range(RUNS):
        times, answer = timed(work, *offline, *leet)
        assert len(answer["rows"]) == EVENT_STEPS
        pairs.append((cold_metrics(work, path, EVENT_STEPS, WANDB_METRICS - 1), times))
    yield beside(f"Metrics of a W&B file of {EVENT_STEPS:,} steps and {WANDB_METRICS} metrics", "LEET's", None, pairs)


def seconds_until_reward(config, last_step):
    forget()
    started = time.monotonic()
    with Fleet(load_config(config)) as fleet:
        fleet.start()
        while not any(run.step == last_step and run.trend.reward is not None for run in fleet.views["beta"].runs):
            assert time.monotonic() < started + 60
            time.sleep(0.01)
        return time.monotonic() - started


def reward_first(work):
    cluster = Cluster(work / "lab", "beta", "local")
    cluster.configure(work / "laptop")
    job = cluster.submit("quiet", prints=f"Saving tensorboard log to {work / 'run'}\n")
    cluster.wait_for(job, "RUNNING")
    path = event_file(work / "run", EVENT_STEPS, TAGS)  # an older file would be another job's
    waits = [statistics.median(seconds_until_reward(work / "laptop", EVENT_STEPS - 1) for _ in range(RUNS))]
    # Writing ten times the steps would take minutes, so the run restarts nine times, and then goes one step further.
    steps = path.read_bytes()
    with path.open("ab") as file:
        file.writelines([steps] * 9)
        file.write(event_file(work / "end", 1, TAGS, first_step=EVENT_STEPS).read_bytes())
    waits.append(statistics.median(seconds_until_reward(work / "laptop", EVENT_STEPS) for _ in range(RUNS)))
    cluster.clear()
    measure = "The table's newest reward from that file, and from one ten times as long"
    yield measure, f"{waits[0]:.2f} s and {waits[1]:.2f} s", "flat", waits[1] < 1.5 * waits[0]


def verl(work):
    os.environ.pop("SLURM_CONF", None)
    path = verl_log(work / "verl.out", VERL_STEPS, METRICS)
    pairs = []
    for _ in range(RUNS):
        loop, steps = timed(work, sys.executable, "-c", PLAIN_LOOP, path)
        assert steps == VERL_STEPS
        pairs.append((cold_metrics(work, path, VERL_STEPS, METRICS), loop))
    yield beside(f"Metrics of a verl log of {VERL_STEPS:,} steps and {METRICS} metrics", "a plain loop's", 3, pairs)


def million(work):
    os.environ.pop("SLURM_CONF", None)
    files = {"an event file": event_file(work / "run", MILLION, 1), "a log": verl_log(work / "verl.out", MILLION, 2)}
    for name, path in files.items():
        peaks = []
        for flags, last_words in ((["--json"], b'"step": 999999,'), ([], b"800000")):
            forget()
            with (work / "output").open("wb") as output:
                peak, status = peak_memory([*RLCONSOLE, "metrics", path, *flags], output)
            assert status == 0 and last_words in (work / "output").read_bytes()[-1000:]
            peaks.append(peak)
        figure = f"{peaks[0]:.0f} MB as JSON, {peaks[1]:.0f} MB drawn"
        yield f"Peak memory for a million steps of {name}", figure, "150 MB", max(peaks) <= 150
