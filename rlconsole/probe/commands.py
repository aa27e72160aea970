"""Runs programs from argument lists, in an environment that cannot hide or redirect jobs."""

import contextlib
import errno
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import time
from typing import Dict, List, Optional, Set, Tuple

from rlconsole.probe.wire import Message, to_bytes, to_text

_FILTERS = ("SQUEUE_", "SACCT_", "SCANCEL_", "SCONTROL_", "SINFO_", "SLURM_CLUSTERS")
_OF_A_JOB = re.compile(r"SLURM_(?!CONF|JWT)")
_running: Set[int] = set()


def environment() -> Dict[str, str]:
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


def _rows_with(text: str, delimiter: str, width: int, cells: List[Tuple[int, str]]) -> str:
    """The rows that have one of these values at its index. Text that makes no whole rows is left as it is."""
    parts = text.split(delimiter)[:-1]
    if len(parts) % width:
        return text
    wanted = {(index, value.lower()) for index, value in cells}
    indexes = {index for index, _ in wanted}
    rows = (parts[start : start + width] for start in range(0, len(parts), width))
    kept = (row for row in rows if any((index, row[index].lower()) in wanted for index in indexes))
    return "".join(delimiter.join(row) + delimiter for row in kept)


def run(seconds: float, argv: List[str], keep: Optional[Message] = None) -> Message:
    process = subprocess.Popen(
        [to_bytes(word) for word in argv],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment(),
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
    text = _rows_with(to_text(out), **keep) if keep else to_text(out)
    return {"status": process.returncode, "out": text, "err": to_text(err), "now": time.time()}


def state_folder() -> str:
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "rlconsole")


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container
        return str(os.getuid())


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
    return dict(about, home=os.path.expanduser("~"), state=state_folder(), uid=os.getuid(), user=user_name())
