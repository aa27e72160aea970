"""Puts a launch's code on the cluster. Nothing that someone else has changed is overwritten."""

import base64
import os
import posixpath
import tempfile

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.writes import write_new
from rlconsole.errors import Refused
from rlconsole.fleet.launch_records import SAME, compare_code, hashes_there
from rlconsole.launch.planning import trees
from rlconsole.launch.planning.plan import CodeUpload
from rlconsole.text import byte_size

CHUNK = 3 << 20
MAX_ARCHIVE = 500 << 20
UNPACK_SECONDS = 600
_UNPACK = 'cd "$1" && cat "$2"/* | base64 -d | tar -xzmf - --no-same-owner; status=$?; rm -r "$2"; exit $status'


def _refuse_dirty(connection: Connection, folder: str, tree: trees.Tree, names: list[str]) -> None:
    git = ["git", "--literal-pathspecs", "-C", folder, "status", "--porcelain", "-z", "--ignored", "-uall"]
    reply = connection.call("run", argv=[*git, "--no-renames", "--", *names])
    where = f"{connection.config.name}:{folder}"
    if reply["status"]:
        raise Refused(where, f"git cannot read it ({reply['err'].strip()[:200]})", "Check workspace=.")
    dirty = [entry[3:] for entry in reply["out"].split("\0") if entry[3:] in names]
    here = tree.hashes(dirty)
    there = hashes_there(connection, folder, dirty)
    if other := [name for name in dirty if here.get(name) != there[name]]:
        fix = "Commit or move them there, or leave them out with files=."
        raise Refused(where, f"it has changes of its own in {', '.join(other[:3])}, so nothing was sent", fix)


def sync(connection: Connection, code: CodeUpload) -> None:
    folder = connection.expand(code.sync_to)
    name = connection.config.name
    if code.shared:
        for prefix, (tree, names) in code.trees.items():
            if gone := [path for path in names if not os.path.lexists(os.path.join(tree.path, path))]:
                raise Refused(
                    gone[0], "it is deleted here, and a launch deletes nothing there", "Leave it out of files=."
                )
            if names:
                _refuse_dirty(connection, posixpath.join(folder, prefix), tree, names)
    elif any(not connection.call("run", argv=["test", "-e", f"{folder}/{prefix}"])["status"] for prefix in code.trees):
        fix = "Name a new folder, or pass shared=yes to send only the changed files into it."
        raise Refused(f"{name}:{folder}", "it already holds code, so it is no isolated workspace", fix)
    with tempfile.TemporaryFile() as file:
        trees.archive(file, code.trees, whole=not code.shared)
        if file.tell() > MAX_ARCHIVE:
            raise Refused("launch", f"the code packs to {byte_size(file.tell())}", "Keep data out of the checkouts.")
        file.seek(0)
        parts = f".rlconsole-upload-{os.urandom(4).hex()}"
        for number, chunk in enumerate(iter(lambda: file.read(CHUNK), b"")):
            write_new(connection, f"{folder}/{parts}/{number:05}", base64.b64encode(chunk).decode())
    reply = connection.call(
        "run", argv=["sh", "-c", _UNPACK, "sh", folder, parts], repeatable=False, seconds=UNPACK_SECONDS
    )
    if reply["status"]:
        raise Refused(
            f"{name}:{folder}", f"the code was not unpacked ({reply['err'].strip()[-200:]})", "Check the quota."
        )
    if (found := compare_code(connection, folder, ["."], code.hashes)) != SAME:
        raise Refused(name, f"after the sync it has {found}", "Did they change here meanwhile? Launch again.")
