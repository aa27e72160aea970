"""Asks trufflehog 3 what it finds. Nothing is verified, as that would send each secret to its provider."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rlconsole.errors import UserError
from rlconsole.redaction.archives import Unpacking

OPTIONS = ("filesystem", "--json", "--no-verification", "--no-update")
MOST_ARGUMENT_BYTES = 400_000


class TrufflehogReport(NamedTuple):
    """One find of trufflehog's, with the values that it saw."""

    shape: str
    file: str
    line: int
    values: list[str]


def run(program: str, paths: Sequence[Path]) -> Iterator[TrufflehogReport]:
    """Version 3.60 fails on an empty file and on any archive, so it gets only ordinary files that hold something."""
    with Unpacking() as unpacking:
        origins = {
            str(file): str(path)
            for path in map(real_path, paths)
            for file in unpacking.contents(path)
            if not _is_empty(file)
        }
        for batch in _batches(list(origins)):
            for report in _scan(program, batch):
                yield report._replace(file=origins.get(report.file, report.file))


def _is_empty(path: Path) -> bool:
    try:
        return path.stat().st_size == 0
    except OSError:  # trufflehog will fail on it, as it should
        return False


def _scan(program: str, files: list[str]) -> list[TrufflehogReport]:
    try:
        done = subprocess.run([program, *OPTIONS, *files], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise _failure(program, f"cannot be run ({error.strerror})") from None
    lines = [line for line in done.stdout.splitlines() if line.strip()]
    # Its own words are not passed on, as they can quote a secret.
    if done.returncode and not (done.returncode == 1 and _has_finished(done.stderr, len(lines))):
        raise _failure(program, f"failed with status {done.returncode}")
    if re.search(rb'"level": ?"error"', done.stderr):
        raise _failure(program, "logged an error, so it may have skipped a file")
    try:
        return [_report(line) for line in lines]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise _failure(program, "printed something other than findings") from None


def _has_finished(log: bytes, printed: int) -> bool:
    """Version 3.60 sometimes exits 1 after a whole scan. Its last words are then a total of the findings printed."""
    try:
        last = json.loads(log.strip().rpartition(b"\n")[2])
        total = last["verified_secrets"] + last["unverified_secrets"]
        return bool(last["msg"] == "finished scanning" and total == printed)
    except (ValueError, KeyError, TypeError):
        return False


def _failure(program: str, cause: str) -> UserError:
    fix = f"Run 'trufflehog {' '.join(OPTIONS)} PATH' to see why. Install version 3, or take it off PATH."
    return UserError(program, cause, fix)


def _batches(files: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for file in files:
        batch.append(file)
        size += len(os.fsencode(file)) + 9
        if size > MOST_ARGUMENT_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def real_path(path: Path) -> Path:
    """trufflehog skips links."""
    return Path(os.path.realpath(path))


def _report(line: bytes) -> TrufflehogReport:
    found = json.loads(line)
    place = found["SourceMetadata"]["Data"]["Filesystem"]
    # For a credential in two parts, Raw is often only the id, and RawV2 is both run together.
    values = [found["Raw"], (found.get("RawV2") or "").replace(found["Raw"], "").strip(":;/ ")]
    shape = "trufflehog_" + re.sub(r"\W", "", found["DetectorName"].lower(), flags=re.ASCII)
    return TrufflehogReport(shape, place["file"], int(place.get("line", 0)), [value.strip() for value in values])
