"""A checkout here: its branch, its changed files, and an archive of what is meant to be sent."""

import fnmatch
import hashlib
import io
import os
import subprocess
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import IO

from rlconsole.errors import Refused, UserError
from rlconsole.text import plural

MAX_COMPARED = 2000


@dataclass(frozen=True)
class Tree:
    """The state of a git checkout on this machine."""

    path: str
    problem: str = ""
    branch: str = ""
    commit: str = ""
    modified: tuple[str, ...] = ()
    untracked: tuple[str, ...] = ()
    last_commit: tuple[str, ...] = ()

    @property
    def state(self) -> str:
        counts = (("changed file", self.modified), ("untracked file", self.untracked))
        dirt = ", ".join(plural(len(names), noun) for noun, names in counts if names) or "clean"
        return self.problem or f"{self.branch} at {self.commit[:8]}, {dirt}"

    def intended(self, prefix: str, patterns: Iterable[str]) -> list[str]:
        """The uncommitted files that go along. With no patterns, those that git tracks."""
        if not (patterns := list(patterns)):
            return list(self.modified)
        dirty = (*self.modified, *self.untracked)
        return [name for name in dirty if matching([os.path.normpath(f"{prefix}/{name}"), name], patterns)]

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        found = {}
        for name in list(names)[:MAX_COMPARED]:
            path = os.path.join(self.path, name)
            try:
                if not os.path.lexists(path):
                    found[name] = ""
                elif os.path.isfile(path) and not os.path.islink(path):
                    with open(path, "rb") as file:
                        found[name] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise UserError(path, f"cannot be read ({error.strerror})", "Check its permissions.") from None
        return found


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    patterns = list(patterns)
    return [name for name in names if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)]


def _git(path: str, *words: str) -> bytes:
    argv = ["git", "--no-optional-locks", "-C", path, *words]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise OSError(None, "".join(done.stderr.decode(errors="replace").splitlines()[:1]).removeprefix("fatal: "))
    return done.stdout


def read(path: str) -> Tree:
    def names(*words: str) -> tuple[str, ...]:
        return tuple(filter(None, os.fsdecode(_git(path, *words)).split("\0")))

    if not os.path.isdir(path):
        return Tree(path, "no such folder")
    try:
        printed = _git(path, "rev-parse", "--show-prefix", "HEAD", "--abbrev-ref", "HEAD")
        inside, commit, branch = printed.split(b"\n")[:3]
        if inside:
            return Tree(path, "not the top of a git checkout")
        return Tree(
            path,
            branch=branch.decode(errors="replace").replace("HEAD", "detached"),
            commit=commit.decode(),
            modified=names("diff", "--name-only", "--no-renames", "--ignore-submodules", "-z", "HEAD"),
            untracked=names("ls-files", "--others", "--exclude-standard", "-z"),
            last_commit=names("diff-tree", "-r", "--root", "--no-commit-id", "--name-only", "-z", "HEAD"),
        )
    except OSError as error:
        return Tree(
            path, "not a git checkout" if "not a git" in str(error) else f"git cannot read it ({error.strerror})"
        )


def archive(file: IO[bytes], trees: Mapping[str, tuple[Tree, list[str]]], *, whole: bool) -> None:
    """Each tree's intended files, over its last commit if `whole`."""
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as out:
        for prefix, (tree, intended) in trees.items():
            try:
                if whole:
                    with tarfile.open(fileobj=io.BytesIO(_git(tree.path, "archive", tree.commit))) as committed:
                        for member in (entry for entry in committed if entry.name not in intended):
                            content = committed.extractfile(member) if member.isfile() else None
                            member.name = f"{prefix}/{member.name}"
                            member.pax_headers = {}
                            out.addfile(member, content)
                for name in intended:
                    if os.path.lexists(path := os.path.join(tree.path, name)):
                        out.add(path, f"{prefix}/{name}", recursive=False)
            except OSError as error:
                raise Refused(tree.path, f"cannot be packed ({error.strerror})", "Check the checkout.") from None
