"""`lint demo-buffer`, `lint script` and `lint overrides`."""

import difflib
import os
import shutil
import stat
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from rlconsole.cli.context import configuration, confirmed
from rlconsole.cli.output import print_json, say, warn
from rlconsole.config.drafts import replacing
from rlconsole.config.files import read_file, read_yaml
from rlconsole.errors import BAD, GOOD, Refused, UserError
from rlconsole.lint import demo_buffer as buffer_rules
from rlconsole.lint import overrides as override_rules
from rlconsole.lint import script as script_rules
from rlconsole.lint.demo_buffer import INDEX, METADATA
from rlconsole.lint.demo_repair import repair
from rlconsole.lint.finding import Finding
from rlconsole.text import plural

# Slurm's default limit on a batch script.
MOST_SCRIPT_BYTES = 4 * 2**20


def demo_buffer(args: Namespace) -> int:
    if args.ranks < 1:
        raise UserError("--ranks", "must be at least 1", "Give the number of actor ranks.")
    if args.fix and configuration(args).read_only:
        raise Refused("--fix", "read-only mode is on", "Run it without --read-only or 'read_only: true'.")
    folder = Path(args.folder)
    before = _read_buffer(folder)
    metadata, index, files = before
    findings = buffer_rules.check(*before, ranks=args.ranks, min_size=args.min_size)
    texts = repair(*before) if findings else {}
    if not args.fix:
        if texts and not args.json:
            warn("--fix offers a repair.")
        return _report(args, folder, findings, diff="", fixed=False)

    old = {METADATA: metadata, INDEX: index}
    diff = "".join(_diff(folder / name, old[name], text) for name, text in texts.items())
    for line in diff.splitlines():
        (warn if args.json else say)(line.expandtabs())
    fixed = bool(texts) and (args.yes or confirmed(f"Write {plural(len(texts), 'file')}?"))
    if fixed:
        if _read_buffer(folder) != (metadata, index, files):
            raise Refused(str(folder), "changed since it was read, so nothing was written", "Run the command again.")
        for name, text in texts.items():
            _replace(folder / name, text)
        findings = buffer_rules.check(*_read_buffer(folder), ranks=args.ranks, min_size=args.min_size)
    elif texts:
        warn("Not confirmed, so nothing was written. Answer y in a terminal, or pass --yes.")
    elif findings:
        warn("No repair follows safely from these files, so nothing was written.")
    return _report(args, folder, findings, diff=diff, fixed=fixed)


def script(args: Namespace) -> int:
    path = Path(args.file)
    data = read_file(path, MOST_SCRIPT_BYTES)
    if b"\0" in data:
        raise UserError(str(path), "is binary or UTF-16, not a shell script", "Check the path, or save it as UTF-8.")
    if not data.strip():
        raise UserError(str(path), "is empty", "Check the path.")
    return _report(args, path, script_rules.check(data.decode(errors="replace")))


def overrides(args: Namespace) -> int:
    path = Path(args.file)
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise UserError(str(path), "holds no keys", "Give the base YAML that Hydra loads.")
    for word in args.overrides:
        if not override_rules.is_override(word):
            raise UserError(f"'{word}'", "is not an override", "Write KEY=VALUE, with no spaces around the '='.")
    return _report(args, path, override_rules.check(data, args.overrides))


def _report(args: Namespace, path: Path, findings: Sequence[Finding], **fields: Any) -> int:
    if args.json:
        print_json(findings=[asdict(finding) for finding in findings], **fields)
    else:
        for finding in findings:
            say(f"{path}{f':{finding.line}' if finding.line else ''}: {finding.rule}: {finding.message}")
        if not findings:
            say(f"{path}: no findings")
    return BAD if findings else GOOD


def _read_buffer(folder: Path) -> tuple[str | None, str | None, set[str]]:
    try:
        files = {path.name for path in folder.iterdir() if path.is_file()}
    except OSError as error:
        fix = f"Give the folder that holds {METADATA}."
        raise UserError(str(folder), f"cannot be listed ({error.strerror})", fix) from None
    metadata, index = (_read_json(folder / name) if name in files else None for name in (METADATA, INDEX))
    return metadata, index, files


def _read_json(path: Path) -> str:
    try:
        return read_file(path, buffer_rules.MAX_BYTES).decode()
    except UnicodeDecodeError:
        raise UserError(str(path), "is not UTF-8 text", "Save it as UTF-8, or convert the demos again.") from None


def _diff(path: Path, old: str | None, new: str) -> str:
    names = "/dev/null" if old is None else str(path), str(path)
    lines = difflib.unified_diff((old or "").splitlines(), new.splitlines(), *names, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _replace(path: Path, text: str) -> None:
    note = ""
    try:
        with replacing(path, durable=True) as file:
            file.write(text.encode())
            file.flush()  # a full disk then leaves no backup behind
            if path.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
                note = f" The old one is {_back_up(path).name}."
    except OSError as error:
        fix = "Check the folder's permissions and your quota."
        raise UserError(str(path), f"cannot be written ({error.strerror})", fix) from None
    warn(f"Wrote {path}.{note}")


def _back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.bak{f'.{number}' if number else ''}") for number in count())
    backup = next(name for name in names if not os.path.lexists(name))
    with backup.open("xb") as file:
        shutil.copymode(path, backup)
        file.write(path.read_bytes())
    return backup
