"""Exporting a whole run's trials."""

import json
import random
import shutil
import subprocess
import sys
import time

from rlconsole.demo.trials import write_trial

TRIALS = 40_000
TRIAL_BYTES = 50_000
TURNS = 12
# VmHWM, because ru_maxrss starts at the size of the parent.
EXPORT = """
import json, pathlib, re, sys
from rlconsole.cleanup import traces
root = pathlib.Path(sys.argv[1])
folder, out, work = root / "trials", root / "out", root / "work"
trials = traces.list_trials(folder)
shards = [traces.export_shard(folder, trials, index, out, work) for index in range(traces.shard_count(trials))]
peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
print(json.dumps([sum(shard.written for shard in shards), sum(shard.finding_count for shard in shards), peak]))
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


def export(root):
    started = time.monotonic()
    out = subprocess.run([sys.executable, "-c", EXPORT, root], check=True, stdout=subprocess.PIPE).stdout
    return time.monotonic() - started, *json.loads(out)


def measure(work, count=TRIALS):
    root = work / "traces"
    make_trials(root / "trials", count)
    seconds, written, findings, peak = export(root)
    assert written == count and findings >= count // 100
    what = f"{count:,} trials of {size(root / 'trials') / 1e9:.1f} GB"
    yield f"Peak memory exporting {what}", f"{peak:.0f} MB", "400 MB", peak <= 400
    yield "Their export, redaction included", f"{seconds:.0f} s", "", True
    yield "Proving that they are already exported", f"{export(root)[0]:.1f} s", "", True
    shutil.rmtree(root)
