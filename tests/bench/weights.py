"""Hashing weights and checking that they are finite, against `sha256sum`."""

import json
import os
import statistics
import struct
import subprocess
import sys
import time

import numpy

from tests.bench.console import RUNS

MEGABYTES = int(os.environ.get("RLCONSOLE_BENCH_WEIGHTS_MB", 2000))
TENSOR_BYTES = 10_000_000
# VmHWM, because ru_maxrss starts at the size of the parent.
CHECK = """
import pathlib, re, sys
from rlconsole.cleanup.checks.weights import checked_digest
digest = checked_digest("model.safetensors", pathlib.Path(sys.argv[1]))
print(digest.sha256, re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def write_shard(path, megabytes):
    """BF16 tensors of small normal numbers, as a trained model has."""
    floats = numpy.random.default_rng(0).normal(0, 0.02, TENSOR_BYTES // 2).astype("<f4")
    tensor = (floats.view("<u4") >> 16).astype("<u2").tobytes()
    starts = range(0, megabytes * 1_000_000, TENSOR_BYTES)
    shape = {"dtype": "BF16", "shape": [len(floats)]}
    header = json.dumps({f"w{start}": shape | {"data_offsets": [start, start + TENSOR_BYTES]} for start in starts})
    header += " " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header.encode())
        file.writelines(tensor for _ in starts)


def timed(*command):
    started = time.monotonic()
    out = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.monotonic() - started, *out.split()


def measure(work):
    path = work / "model.safetensors"
    write_shard(path, MEGABYTES // 10)
    small_peak = int(timed(sys.executable, "-c", CHECK, path)[2]) * 1024 / 1e6
    write_shard(path, MEGABYTES)
    sums = []
    checks = []
    peak = 0
    for _ in range(RUNS):
        seconds, expected, _ = timed("sha256sum", path)
        sums.append(seconds)
        seconds, digest, kilobytes = timed(sys.executable, "-c", CHECK, path)
        assert digest == expected
        checks.append(seconds)
        peak = max(peak, int(kilobytes) * 1024 / 1e6)
    path.unlink()
    plain = statistics.median(sums)
    checked = statistics.median(checks)
    yield (
        f"Hashing and checking {MEGABYTES / 1000:g} GB of weights",
        f"{checked:.2f} s, {checked / plain:.2f} times `sha256sum` ({plain:.2f} s)",
        "2 times",
        checked <= 2 * plain,
    )
    yield (
        f"Peak memory for {MEGABYTES // 10} MB of them, and for all",
        f"{small_peak:.0f} MB and {peak:.0f} MB",
        "flat",
        peak <= 1.1 * small_peak,
    )
