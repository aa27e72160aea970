"""Writes a new file on a cluster, whole or not at all."""

import posixpath

from rlconsole.cluster.connection import Connection
from rlconsole.errors import Refused


def write_new(connection: Connection, path: str, text: str, *, private: bool = False, fix: str = "") -> None:
    """If `private`, only the user can enter the folders that are made for it."""
    path = connection.expand(path)
    if private:
        connection.call("run", argv=["sh", "-c", 'umask 077; mkdir -p -- "$0"', posixpath.dirname(path)])
    if reply := connection.call(
        "rewrite", lock=path, files=[{"path": path, "was": None, "text": text}], repeatable=False
    ):
        cause = f"cannot be written ({reply['cause']})" if "refused" in reply else "it is already there"
        raise Refused(f"{connection.config.name}:{path}", cause, fix or "Check its folder, and the quota.")
