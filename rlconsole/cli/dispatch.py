"""Runs a command line. A command's module is imported only when it runs, which keeps start-up short."""

import contextlib
import gc
import importlib
import sys
from collections.abc import Callable, Iterator

from rlconsole.cli import streams
from rlconsole.cli.output import print_json, report, warn
from rlconsole.cli.parser import make_parser
from rlconsole.errors import USAGE, UserError


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Importing makes no garbage, and looking for it takes a tenth of the start-up."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def run(words: list[str], on_started: Callable[[], object]) -> int:
    """`on_started` is called once the command is imported, and before it has done anything."""
    streams.guard()
    try:
        return _with_output(_outcome(words, on_started))
    except SystemExit as leaving:  # after --help, or a list that broke off
        raise SystemExit(_with_output(int(leaving.code or 0))) from None


def _outcome(words: list[str], on_started: Callable[[], object]) -> int:
    try:
        args = make_parser(bare=not words).parse_args(words)
        module, function = args.handler.rsplit(".", 1)
        with without_collection():
            handler = getattr(importlib.import_module(f"rlconsole.cli.{module}"), function)
        on_started()
        status: int = handler(args)
    except UserError as error:
        report(error, as_json="--json" in words)
        return error.exit_code
    except Exception as fault:
        if _comes_of_interrupt(fault):
            raise KeyboardInterrupt from None
        from rlconsole import faults

        print(said := faults.report(fault), file=sys.stderr)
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
