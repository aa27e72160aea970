"""Writes a new file on a cluster, whole or not at all."""

import posixpath

from rlconsole.cluster.connection import Link
from rlconsole.errors import Refused


def write_new(link: Link, path: str, text: str, *, private: bool = False, fix: str = "") -> None:
    """If `private`, only the user can enter the folders that are made for it."""
    path = link.expand(path)
    if private:
        link.call("run", argv=["sh", "-c", 'umask 077; mkdir -p -- "$0"', posixpath.dirname(path)])
    if reply := link.call("rewrite", lock=path, files=[{"path": path, "was": None, "text": text}], repeatable=False):
        cause = f"cannot be written ({reply['cause']})" if "refused" in reply else "it is already there"
        raise Refused(f"{link.config.name}:{path}", cause, fix or "Check its folder, and the quota.")
