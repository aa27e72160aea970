"""The staging folder. Weights are linked, all else is a redacted copy, and no file leaves it unscanned."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any

from rlconsole import __version__
from rlconsole.cleanup.checks import weights
from rlconsole.cleanup.hubs.base import FileHash, LocalFile, digest_of
from rlconsole.cleanup.state.journal import Journal
from rlconsole.cleanup.state.lease import Lease
from rlconsole.cleanup.steps import launch_secrets
from rlconsole.config.paths import make_private, stamp
from rlconsole.errors import Refused
from rlconsole.probe.disk.weights import SAFETENSORS
from rlconsole.redaction.redactor import FoundSecrets, Redactor, SecretFinding, is_verbatim
from rlconsole.redaction.secret_values import Keeping, stored_values

OWN = ".rlconsole"
PROOFS = "proofs.json"
PROVES = "secrets, finite"
"""What a proof stands for. One that was made with fewer checks is made again."""


def is_ours(folder: Path, cleanup: str) -> bool:
    return not folder.is_symlink() and (folder / OWN / cleanup).is_dir()


def is_free(folder: Path, cleanup: str) -> bool:
    """Also if a kill came between making the folder and marking it."""
    if is_ours(folder, cleanup) or not os.path.lexists(folder):
        return True
    return not folder.is_symlink() and folder.is_dir() and not any(path != folder / OWN for path in folder.glob("**/*"))


class Staging:
    """The folder from which files are published, once they have been scanned."""

    def __init__(self, folder: Path, journal: Journal, lease: Lease, weight_suffixes: tuple[str, ...]) -> None:
        self._weight_suffixes = weight_suffixes
        self.folder = folder
        self.work = folder / OWN / journal.folder.name
        self.redactor = Redactor()
        self._secrets_checksum = ""
        self.found: dict[str, FoundSecrets] = {}
        """For each file that was added, or refused."""
        self._journal = journal
        self._lease = lease
        self._proofs: dict[str, Any] = journal.load(PROOFS).get("proofs", {})

    def open(self) -> None:
        make_private(self.work)

    def is_verbatim(self, name: str) -> bool:
        """Whether a changed byte would break the file, which is then linked and never redacted."""
        return is_verbatim(name) or name.endswith(self._weight_suffixes)

    def set_secrets(self, secrets: Sequence[str], keeping: Keeping) -> None:
        self.redactor = Redactor(secrets, keeping)
        self._secrets_checksum = launch_secrets.checksum(secrets)

    def _keeps_the_same(self, result: dict[str, Any]) -> bool:
        """False also for a result from before values were noted."""
        if "keeping" not in result:
            return False
        return self.redactor.keeping.changes_nothing(result["keeping"], stored_values(result["values"]))

    def _once(self, target: Path, source: Path, work: Callable[[], Any]) -> Any:
        """Skips work whose files, and whose scanners, are just as it left them."""

        def state() -> list[Any]:
            checks = [self.redactor.scanners, self._secrets_checksum, __version__, PROVES]
            return [self.redactor.hide(str(source)), stamp(source), stamp(target), *checks]

        if (
            (proof := self._proofs.get(str(target)))
            and proof["state"] == state()
            and self._keeps_the_same(proof["result"])
        ):
            self._lease.advance(stamp(source)[0])
            return proof["result"]
        before = stamp(source)
        result = work()
        if stamp(source) != before:
            raise Refused(str(source), "it changed while it was being read", "Wait until nothing writes to it.")
        self._proofs[str(target)] = {"state": state(), "result": result}
        self._journal.save(PROOFS, proofs=self._proofs)
        return result

    def link(self, name: str, source: Path) -> None:
        target = self.folder / name
        if not (target.is_symlink() and target.readlink() == source):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            target.symlink_to(source)

    def _check(self, name: str, source: Path) -> None:
        done = [0]

        def progress(total: int) -> None:
            self._lease.advance((total - done[0]) // 2)
            done[0] = total

        if found := self.redactor.check(source, name, progress):
            self.found[name] = self.redactor.take()
            cause = f"line {found[0].line} holds a secret ({found[0].shape}), and a changed byte would break the model"
            fix = "Revoke the key, and export the checkpoint without it. If it is harmless, put it in a --keep-file."
            raise Refused(str(source), cause, fix)

    def _digest(self, name: str, path: Path) -> FileHash:
        def advance(amount: int) -> None:
            self._lease.advance(amount // 2)

        if name.endswith(SAFETENSORS):
            return weights.checked_digest(name, path, advance)
        return digest_of(path, advance)

    def renamed(self, sources: dict[str, Path]) -> dict[str, Path]:
        """Under names that hold no secret. Those that differed only in one are numbered."""
        public = {name: self.redactor.name(name) for name in sources}
        self.found[f"the names of {', '.join(sources)}"] = self.redactor.take()
        taken = {name for name in sources if public[name] == name}
        for name in sorted(sources.keys() - taken):
            # A shard's name is in the index too, and a file that lost its suffix would be changed.
            if name.endswith(SAFETENSORS) or self.is_verbatim(name) != self.is_verbatim(public[name]):
                cause = "its name holds a secret, and another name would break the model"
                raise Refused(str(sources[name]), cause, "Revoke the key, and export the checkpoint without it.")
            wanted = PurePosixPath(public[name])
            number = 1
            while public[name] in taken:
                number += 1
                public[name] = str(wanted.with_stem(f"{wanted.stem}.{number}"))
            taken.add(public[name])
        return {public[name]: source for name, source in sources.items()}

    def add(self, name: str, source: Path, root: Path | None = None) -> LocalFile:
        """Scans a file, and gives what may be published under this name."""
        target = (root or self.folder) / name
        redactor = self.redactor

        def scan() -> dict[str, Any]:
            if self.is_verbatim(name):
                digest = self._digest(name, source)  # first, since bad weights end the reading early
                self._check(name, source)
                self.link(name, source)
            else:
                redactor.copy(source, target, name)
                self._lease.advance(source.stat().st_size // 2)
                digest = self._digest(name, target)
            return {"digest": asdict(digest), "keeping": asdict(redactor.keeping), **asdict(redactor.take())}

        result = self._once(target, source, scan)
        findings = tuple(SecretFinding(**finding) for finding in result["findings"])
        self.found[f"{name} from {source}"] = FoundSecrets(findings, result["count"], stored_values(result["values"]))
        return LocalFile(target, FileHash(**result["digest"]))

    def draft(self, name: str, text: str) -> Path:
        """Unscanned text, which waits where nothing is published from."""
        path = self.work / "drafts" / name
        data = text.encode(errors="surrogateescape")
        make_private(path.parent)
        if not path.exists() or path.read_bytes() != data:
            path.write_bytes(data)
        return path
