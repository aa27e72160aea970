"""Exporting a whole run's trials."""

import json
import random
import select
import shutil
import subprocess
import sys
import time

from rlconsole.cleanup.traces.processes import cores_given
from rlconsole.demo.trials import write_trial
from tests.bench.tools.terminal import tree_usage

TRIALS = 40_000
TRIAL_BYTES = 50_000
TURNS = 12
EXPORT = """
import json, pathlib, sys
from rlconsole.cleanup.traces import job_array, trial_list
root = pathlib.Path(sys.argv[1])
trials = trial_list.list_trials(root / "trials")
task = job_array.ExportTask(f"{root}/trials", trials, f"{root}/out", f"{root}/work")
shards = list(task.export_each(range(task.count)))
print(json.dumps([sum(shard.written for shard in shards), sum(shard.finding_count for shard in shards)]))
"""
PARSE = """
import json, os, sys
for trial in os.scandir(f"{sys.argv[1]}/trials"):
    for name in ("result.json", "agent/trajectory.json"):
        with open(f"{trial.path}/{name}", "rb") as file:
            json.loads(file.read())
print([])
"""


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def make_trials(folder, count):
    """One in a hundred holds a key."""
    chance = random.Random(0)
    words = "src/app/main.py:41: warning error in the test passed token = None sha256 Downloading key tasks ok".split()
    lines = (" ".join([*chance.choices(words, k=9), chance.randbytes(6).hex()]) for _ in range(60_000))
    screen = "\n".join(lines)
    room = TRIAL_BYTES - size(write_trial(folder, 0, turns=TURNS))
    for number in range(count):
        start = chance.randrange(len(screen) - room)
        key = f"\nhf_{'aB3d' * 9}" * (number % 100 == 0)
        write_trial(folder, number, turns=TURNS, reward=float(number % 2), says=screen[start : start + room] + key)


def timed(program, root):
    """Its seconds, the peak memory of all its processes, and what it prints."""
    started = time.monotonic()
    peak = 0
    with subprocess.Popen([sys.executable, "-c", program, root], stdout=subprocess.PIPE) as process:
        while not select.select([process.stdout], [], [], 0.25)[0]:
            peak = max(peak, tree_usage(process.pid)[1])
        printed = process.stdout.read()
    return time.monotonic() - started, peak, *json.loads(printed)


def measure(work, count=TRIALS):
    root = work / "traces"
    make_trials(root / "trials", count)
    parsing = min(timed(PARSE, root)[0] for _ in range(2))
    seconds, peak, written, findings = timed(EXPORT, root)
    assert written == count and findings >= count // 100
    what = f"{count:,} trials of {size(root / 'trials') / 1e9:.1f} GB"
    cores = cores_given()
    yield f"Peak memory exporting {what} on {cores} cores", f"{peak:.0f} MB", "400 MB", peak <= 400
    figure = f"{seconds:.0f} s, {seconds / parsing:.1f} times a loop that only parses them ({parsing:.1f} s)"
    yield "Their export, redaction included", figure, "3 times", seconds <= 3 * parsing
    yield "Proving that they are already exported", f"{timed(EXPORT, root)[0]:.1f} s", "", True
    shutil.rmtree(root)
