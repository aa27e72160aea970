"""Runs a command, and prints its seconds and the CPU seconds of every process that it started."""

import contextlib
import ctypes
import os
import resource
import subprocess
import sys
import time

ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER. The probe ends after the command does.

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(ADOPT_ORPHANS, 1, 0, 0, 0)
    with open(sys.argv[1], "wb") as output:
        started = time.monotonic()
        subprocess.run(sys.argv[2:], stdout=output, check=True)
        seconds = time.monotonic() - started
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    print(seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
