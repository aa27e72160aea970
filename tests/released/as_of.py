"""Python on another day and another host: `as_of.py -m MODULE ...`, `as_of.py SCRIPT ...` or `as_of.py -Ic CODE ...`.

Stored data expires and names its host, so a release's is opened at the time and place of its recording.
"""

import os
import runpy
import socket
import sys
import time

HOST = "login1"


def main(first, *rest):
    wall, behind, system = time.time, float(os.environ["SECONDS_BEHIND"]), os.uname()
    time.time = lambda: wall() - behind
    os.uname = lambda: os.uname_result((system.sysname, HOST, *system[2:]))
    socket.gethostname = lambda: HOST
    del sys.path[0]
    if first == "-m":
        sys.argv = list(rest)
        runpy.run_module(rest[0], run_name="__main__")
    elif first.startswith("-"):
        sys.argv = ["-c", *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.argv = [first, *rest]
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
