"""Runs a command line, and turns whatever it raises into a message and an exit code."""

import importlib
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing

from rlconsole import faults
from rlconsole.cli import streams
from rlconsole.cli.output import print_json, report, warn
from rlconsole.cli.parser import make_parser
from rlconsole.errors import USAGE, UserError


def run(words: list[str], on_started: Callable[[], object]) -> int:
    """`on_started` is called once the command is imported, and before it has done anything."""
    streams.guard()
    try:
        return _with_output(_outcome(words, on_started))
    except SystemExit as leaving:  # after --help, or a list that broke off
        raise SystemExit(_with_output(int(leaving.code or 0))) from None


def _import_handler(name: str) -> Callable[[Namespace], int]:
    """Only the command that runs is imported. Most take 0.25 s of CPU to import, three times all of `status`."""
    module, function = name.rsplit(".", 1)
    handler: Callable[[Namespace], int] = getattr(importlib.import_module(f"rlconsole.cli.{module}"), function)
    return handler


def _carry_out(args: Namespace, on_started: Callable[[], object]) -> int:
    with ExitStack() as stack:
        if args.asks:
            from rlconsole.cli import head_start  # noqa: PLC0415 (`status` and `--help` need no connection)

            args.connections = stack.enter_context(closing(head_start.connect(args)))
        handler = _import_handler(args.handler)
        on_started()
        return handler(args)


def _outcome(words: list[str], on_started: Callable[[], object]) -> int:
    try:
        status = _carry_out(make_parser().parse_args(words), on_started)
    except UserError as error:
        report(error, as_json="--json" in words)
        return error.exit_code
    except Exception as fault:
        if _comes_of_interrupt(fault):
            raise KeyboardInterrupt from None
        said = faults.report(fault)
        print(said, file=sys.stderr)
        if "--json" in words:
            print_json(error=said)
        return faults.EXIT_CODE
    return status


def _comes_of_interrupt(fault: BaseException | None) -> bool:
    """An import that Ctrl-C breaks off can raise ImportError or RuntimeError in its place."""
    while fault and not isinstance(fault, KeyboardInterrupt):
        fault = fault.__context__ or fault.__cause__
    return fault is not None


def _with_output(status: int) -> int:
    """Lost output is no success, and does not replace a command's own bad news."""
    if not (error := streams.finish()):
        return status
    warn(
        f"rlconsole: standard output: cannot be written ({error.strerror}), so the output is incomplete. "
        "Whatever the command changed stays changed. Send the output elsewhere."
    )
    return status or USAGE
