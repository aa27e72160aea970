"""`scan`."""

import json
import os
import stat
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from rlconsole.cli.output import print_json, say, warn
from rlconsole.errors import BAD, GOOD, USAGE, UserError
from rlconsole.redaction.redactor import Redactor, is_verbatim
from rlconsole.redaction.trufflehog import real_path
from rlconsole.text import plural


@dataclass
class _Tree:
    files: list[Path] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def scan(args: Namespace) -> int:
    tree = _walk([str(path) for path in args.path])
    redactor = Redactor()
    redactor.learn([path for path in tree.files if not is_verbatim(path.name)])
    scanned = 0
    unplaced = []
    for path in tree.files:
        redactor.name(str(path))
        before = redactor.count
        try:
            (redactor.check if is_verbatim(path.name) else redactor.scan)(path, str(path))
            scanned += 1
        except UserError as error:
            tree.errors.append(str(error))
        if redactor.reported and redactor.count == before and (found := redactor.reported.get(real_path(path))):
            unplaced.append(replace(found, location=redactor.hide(str(path))))

    findings = redactor.findings + unplaced
    count = redactor.count + len(unplaced)
    skipped, errors = ([redactor.hide(text) for text in texts] for texts in (tree.skipped, tree.errors))
    record = {
        "version": 1,
        "findings": [asdict(finding) for finding in findings],
        "count": count,
        "files": scanned,
        "scanners": redactor.scanners,
        "skipped": skipped,
        "errors": errors,
    }
    if args.record:
        _write(Path(args.record), record)
    for name in skipped:
        warn(f"{name}: skipped, as it is a pipe, socket or device")
    for message in errors:
        warn(f"rlconsole: {message}")
    if args.json:
        print_json(**record, **{"error": errors[0]} if errors else {})
    else:
        for finding in findings:
            say(f"{finding.location}:{finding.line}: [{finding.shape}] {finding.context}")
        shown = f", {len(findings)} shown" if len(findings) < count else ""
        unread = f"; {len(errors)} could not be read" if errors else ""
        say(f"{plural(count, 'finding') if count else 'No findings'} in {plural(scanned, 'file')}{shown}{unread}.")
    return USAGE if errors else BAD if count else GOOD


def _walk(roots: Sequence[str]) -> _Tree:
    """Follows links, as a staging folder is made of them, and enters each folder once."""
    for root in roots:
        if not os.path.isfile(root) and not os.path.isdir(root):
            cause = "is not a file or folder" if os.path.exists(root) else "does not exist or cannot be reached"
            raise UserError(root, cause, "Check the path.")
    tree = _Tree()
    seen = set()
    waiting = list(dict.fromkeys(roots))[::-1]
    while waiting:
        path = waiting.pop()
        try:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                tree.files.append(Path(path))
            elif not stat.S_ISDIR(status.st_mode):
                tree.skipped.append(path)
            elif (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                waiting += [os.path.join(path, name) for name in sorted(os.listdir(path), reverse=True)]
        except OSError as error:
            tree.errors.append(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.")
    return tree


def _write(path: Path, record: dict[str, Any]) -> None:
    try:
        path.write_text(json.dumps(record, indent=2) + "\n")
    except OSError as error:
        raise UserError(str(path), f"cannot be written ({error.strerror})", "Give --record another file.") from None
