"""Streams a log to the user's pager, as fast as the pager reads, with escapes and secrets taken out."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import threading

from rlconsole.cluster.connection import Connection
from rlconsole.errors import UserError
from rlconsole.logs.pages import Filter, LogFile, Rewritten
from rlconsole.text import byte_size, plain

# A pager keeps all that it has read, so a huge log starts this far before the place of interest.
LEAD_BYTES = 8 << 20


def _feed(log: LogFile, start: int, pager: subprocess.Popen[str]) -> None:
    assert pager.stdin
    with contextlib.suppress(OSError), pager.stdin as pipe:
        if start:
            pipe.write(f"[rlconsole: the first {byte_size(start)} are left out. Scroll there and reopen.]\n")
        try:
            for page in log.pages(start, sys.maxsize, forward=True, only=Filter()):
                pipe.writelines(plain(line.text) + "\n" for line in page.lines if line.start > start or not start)
        except (UserError, Rewritten) as error:
            pipe.write(plain(f"[rlconsole: stopped early. {str(error) or 'The file was rewritten.'}]") + "\n")


def page_through(connection: Connection, path: str, near: int) -> None:
    command = os.environ.get("PAGER") or ("less" if shutil.which("less") else "more")
    try:
        pager = subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE, encoding="utf-8", errors="replace")
    except (OSError, ValueError, IndexError) as error:
        raise UserError(command, f"the pager did not start ({error})", "Check $PAGER.") from None
    threading.Thread(
        target=_feed, args=(LogFile(connection, path), max(0, near - LEAD_BYTES), pager), daemon=True
    ).start()
    pager.wait()
