"""The entry point. It imports only what Python has built in or loaded already, as Ctrl-C can come in any import."""

import atexit
import os
import sys

INTERRUPTED = 130


def main(argv: list[str] | None = None) -> int:
    """Without `argv` it is the whole program, and takes charge of Ctrl-C."""
    try:
        import gc  # noqa: PLC0415
        import signal  # noqa: PLC0415

        in_charge = argv is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler

        def leave_at_once(wanted: bool) -> None:
            """Before and after a command there is nothing to undo, and an exception could be caught or printed."""
            if in_charge:
                signal.signal(
                    signal.SIGINT, (lambda *_: os._exit(INTERRUPTED)) if wanted else signal.default_int_handler
                )

        def on_started() -> None:
            leave_at_once(False)
            if argv is None:
                gc.freeze()  # modules are never garbage, and searching them takes 60 ms, an eighth of a short command

        leave_at_once(True)
        if argv is None:
            # At Python's 700, a console of 10,000 rows stops for a full collection of 0.25 s three times in each poll.
            gc.set_threshold(10_000)
            # A key waits for a busy thread some 15 times, so Python's 5 ms added 75 ms to each.
            sys.setswitchinterval(0.0005)
        from rlconsole.cli import dispatch  # noqa: PLC0415

        try:
            return dispatch.run(list(sys.argv[1:] if argv is None else argv), on_started)
        finally:
            leave_at_once(True)
    except KeyboardInterrupt:
        return INTERRUPTED


def program() -> None:
    """The installed command. It ends without Python's finalisation, which aborts if a thread is then inside RE2."""
    status = 1

    def leave() -> None:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)

    atexit.register(leave)  # first, so that it runs after every other
    try:
        status = main()
    except SystemExit as leaving:
        status = int(leaving.code or 0)
    raise SystemExit(status)
