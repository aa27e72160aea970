"""Counts the folders that a real probe lists, by Python's own audit events in its process."""

import sys

_PYTHON = """#!{python}
import os, sys
log = os.open({log!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
def note(event, args):
    if event in ("os.scandir", "os.listdir") and os.fsdecode(args[0] or "").startswith({below!r}):
        os.write(log, b".")
sys.addaudithook(note)
start = sys.argv.index("-ISc")
code, sys.argv = sys.argv[start + 1], ["-c", *sys.argv[start + 2:]]
exec(code)
"""


class ListingCounter:
    """Give `python` as the cluster's. Only listings at or below one folder count."""

    def __init__(self, folder, below):
        self.python = folder / "counting-python"
        self._log = folder / "listings"
        self._log.touch()
        self.python.write_text(_PYTHON.format(python=sys.executable, log=str(self._log), below=str(below)))
        self.python.chmod(0o755)

    def during(self, work):
        before = self._log.stat().st_size
        work()
        return self._log.stat().st_size - before
