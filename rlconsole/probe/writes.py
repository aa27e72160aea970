"""Replaces files one after another, each atomically, and only if none has changed since it was read."""

import contextlib
import errno
import fcntl
import os
import time
from typing import Iterator, List, Optional

from rlconsole.probe.files import real_path
from rlconsole.probe.wire import Message, to_bytes, to_text


def digest(text: Optional[str]) -> Optional[str]:
    import hashlib  # here, because it loads OpenSSL, which most probes never need

    return None if text is None else hashlib.sha256(to_bytes(text)).hexdigest()


def _digest_of(path: bytes) -> Optional[str]:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        return digest(to_text(file.read()))
    return None


@contextlib.contextmanager
def _locked(path: bytes, deadline: float) -> Iterator[None]:
    """The file itself is the lock, so nothing is left in the folder. It may be replaced while we wait."""
    while os.path.exists(path):
        with open(path, "r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise OSError(errno.EBUSY, "Another writer holds it") from None
                time.sleep(0.02)
                continue
            except OSError:
                pass  # a file system without locks still gets the comparison
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                yield
                return
    yield


def _draft(path: bytes, text: str) -> bytes:
    folder, name = os.path.split(path)
    draft = os.path.join(folder, b"." + name + b".rlconsole-draft")
    os.makedirs(folder, exist_ok=True)
    with open(draft, "wb") as file:
        file.write(to_bytes(text))
        file.flush()
        os.fsync(file.fileno())
    if os.path.exists(path):
        info = os.stat(path)
        os.chmod(draft, info.st_mode & 0o7777)
        with contextlib.suppress(OSError):
            os.chown(draft, info.st_uid if os.geteuid() == 0 else -1, info.st_gid)
    return draft


def rewrite(seconds: float, lock: str, files: List[Message]) -> Message:
    """Each file has `path`, `was` (its digest, or None if it did not exist) and `text` (None to leave it).

    Every draft is written before any file is replaced, so a full disk or a read-only folder changes nothing.
    """
    paths = [os.path.realpath(real_path(file["path"])) for file in files]
    drafts = []
    current = lock
    try:
        with _locked(real_path(lock), time.monotonic() + seconds / 2):
            try:
                for path, file in zip(paths, files):
                    current = file["path"]
                    if _digest_of(path) != file["was"]:
                        return {"changed": current}
                    if file["text"] is not None:
                        if os.path.exists(path) and not os.access(path, os.W_OK):
                            raise OSError(errno.EACCES, "Permission denied")
                        drafts.append((_draft(path, file["text"]), path))
                while drafts:
                    os.replace(*drafts[0])
                    del drafts[0]
            finally:
                for draft, _ in drafts:
                    os.unlink(draft)
    except OSError as error:
        return {"refused": current, "cause": error.strerror}
    return {}
