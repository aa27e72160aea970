"""Runs programs from argument lists, in an environment that cannot hide or redirect jobs."""

import contextlib
import errno
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from typing import Dict, List, Set

from rlconsole.probe.wire import Message, to_bytes, to_text

_FILTERS = ("SQUEUE_", "SACCT_", "SCANCEL_", "SCONTROL_", "SINFO_", "SLURM_CLUSTERS")
_OF_A_JOB = re.compile(r"SLURM_(?!CONF|JWT)")
_running: Set[int] = set()


def _environment() -> Dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)}
    if "SLURM_JOB_ID" in kept:  # as under scrontab. What it submits would inherit this job's memory and CPUs.
        kept = {name: value for name, value in kept.items() if not _OF_A_JOB.match(name)}
    return dict(kept, SLURM_TIME_FORMAT="%s", SLURM_BITSTR_LEN="0")


def _kill(group: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)


def kill_all() -> None:
    for group in list(_running):
        _kill(group)


def run(seconds: float, argv: List[str]) -> Message:
    process = subprocess.Popen(
        [to_bytes(word) for word in argv],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=_environment(),
        start_new_session=True,
    )
    _running.add(process.pid)
    try:
        out, err = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        _kill(process.pid)
        process.wait()
        raise OSError(errno.ETIMEDOUT, "{} gave no answer in time".format(argv[0])) from None
    finally:
        _running.discard(process.pid)
    return {"status": process.returncode, "out": to_text(out), "err": to_text(err), "now": time.time()}


def state_folder() -> str:
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "rlconsole")


def hello(seconds: float, needs: str) -> Message:
    """Many sites put their programs on PATH only in a login shell, so ask one if `needs` is absent."""
    if needs and not shutil.which(needs):
        script = r'printf "\0%s\0%s\0" "$PATH" "$SLURM_CONF"'
        with contextlib.suppress(OSError, ValueError):
            _, path, conf, _ = run(seconds / 2, [shutil.which("bash") or "sh", "-lc", script])["out"].split("\0")
            os.environ["PATH"] = os.environ.get("PATH", "") + os.pathsep + path
            if conf:
                os.environ.setdefault("SLURM_CONF", conf)
    about = {"python": sys.version.split()[0], "host": os.uname().nodename, "pid": os.getpid()}
    return dict(about, home=os.path.expanduser("~"), state=state_folder(), uid=os.getuid())
