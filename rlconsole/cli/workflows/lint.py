"""`lint demo-buffer`, `lint script` and `lint overrides`."""

import difflib
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rlconsole.cli.configured import configuration
from rlconsole.cli.context import confirmed
from rlconsole.cli.output import print_json, say, warn
from rlconsole.cli.workflows.lint_files import Files, files_at
from rlconsole.config.formats.files import MAX_BYTES, parse_yaml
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
    with files_at(args, args.folder) as (place, folder):
        return _check_buffer(args, place, folder)


def _check_buffer(args: Namespace, place: Files, folder: Path) -> int:
    where = place.shown(folder)
    before = _read_buffer(place, folder)
    metadata, index, files = before
    findings = buffer_rules.check(*before, ranks=args.ranks, min_size=args.min_size)
    texts = repair(*before) if findings else {}
    if not args.fix:
        if texts and not args.json:
            warn("--fix offers a repair.")
        return _report(args, where, findings, diff="", fixed=False)

    old = {METADATA: metadata, INDEX: index}
    diff = "".join(_diff(folder / name, old[name], text) for name, text in texts.items())
    for line in diff.splitlines():
        (warn if args.json else say)(line.expandtabs())
    fixed = bool(texts) and (args.yes or confirmed(f"Write {plural(len(texts), 'file')}?"))
    if fixed:
        if _read_buffer(place, folder) != (metadata, index, files):
            raise Refused(where, "changed since it was read, so nothing was written", "Run the command again.")
        for name, text in texts.items():
            place.replace(folder / name, old[name], text)
        findings = buffer_rules.check(*_read_buffer(place, folder), ranks=args.ranks, min_size=args.min_size)
    elif texts:
        warn("Not confirmed, so nothing was written. Answer y in a terminal, or pass --yes.")
    elif findings:
        warn("No repair follows safely from these files, so nothing was written.")
    return _report(args, where, findings, diff=diff, fixed=fixed)


def _read(args: Namespace, most: int) -> tuple[str, bytes]:
    """The file's name as it is shown, and its content."""
    with files_at(args, args.file) as (place, path):
        return place.shown(path), place.read(path, most)


def script(args: Namespace) -> int:
    path, data = _read(args, MOST_SCRIPT_BYTES)
    if b"\0" in data:
        raise UserError(path, "is binary or UTF-16, not a shell script", "Check the path, or save it as UTF-8.")
    if not data.strip():
        raise UserError(path, "is empty", "Check the path.")
    return _report(args, path, script_rules.check(data.decode(errors="replace")))


def overrides(args: Namespace) -> int:
    path, content = _read(args, MAX_BYTES)
    data = parse_yaml(content, path)
    if not isinstance(data, dict):
        raise UserError(path, "holds no keys", "Give the base YAML that Hydra loads.")
    for word in args.overrides:
        if not override_rules.is_override(word):
            raise UserError(f"'{word}'", "is not an override", "Write KEY=VALUE, with no spaces around the '='.")
    return _report(args, path, override_rules.check(data, args.overrides))


def _report(args: Namespace, path: str, findings: Sequence[Finding], **fields: Any) -> int:
    if args.json:
        print_json(findings=[asdict(finding) for finding in findings], **fields)
    else:
        for finding in findings:
            say(f"{path}{f':{finding.line}' if finding.line else ''}: {finding.rule}: {finding.message}")
        if not findings:
            say(f"{path}: no findings")
    return BAD if findings else GOOD


def _read_buffer(place: Files, folder: Path) -> tuple[str | None, str | None, set[str]]:
    files = place.names_in(folder, f"Give the folder that holds {METADATA}.")
    metadata, index = (_read_json(place, folder / name) if name in files else None for name in (METADATA, INDEX))
    return metadata, index, files


def _read_json(place: Files, path: Path) -> str:
    try:
        return place.read(path, buffer_rules.MAX_BYTES).decode()
    except UnicodeDecodeError:
        raise UserError(
            place.shown(path), "is not UTF-8 text", "Save it as UTF-8, or convert the demos again."
        ) from None


def _diff(path: Path, old: str | None, new: str) -> str:
    names = "/dev/null" if old is None else str(path), str(path)
    lines = difflib.unified_diff((old or "").splitlines(), new.splitlines(), *names, lineterm="")
    return "".join(f"{line}\n" for line in lines)
