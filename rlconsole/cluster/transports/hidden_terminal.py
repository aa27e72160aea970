"""A program on a terminal that nobody sees, so that it can prompt while the console has the real one."""

import contextlib
import os
import select
import signal
import subprocess
import termios
import threading
from collections.abc import Sequence

# A session's leader takes the first terminal that it opens as its /dev/tty.
_TAKE_TERMINAL = 'exec 0<>"$0" >&0 2>&0; exec "$@"'
_OUTPUT_FLAGS = 1
_LOCAL_FLAGS = 3


class HiddenTerminal:
    """The program is hung up on when this process ends, however it ends, unless it is `lasting`."""

    def __init__(self, argv: Sequence[str], *, lasting: bool) -> None:
        script = f"trap '' HUP; {_TAKE_TERMINAL}" if lasting else _TAKE_TERMINAL
        self._ours, theirs = os.openpty()
        try:
            modes = termios.tcgetattr(theirs)
            modes[_OUTPUT_FLAGS] &= ~termios.OPOST  # line ends arrive as they were written
            termios.tcsetattr(theirs, termios.TCSANOW, modes)
            command = ["/bin/sh", "-c", script, os.ttyname(theirs), *argv]
            self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        except BaseException:
            os.close(self._ours)
            raise
        finally:
            os.close(theirs)

    def read(self, seconds: float) -> bytes | None:
        """What it prints within this time. None once nothing has the terminal open."""
        if not select.select([self._ours], [], [], seconds)[0]:
            return b""
        try:
            return os.read(self._ours, 1 << 16) or None
        except OSError:
            return None

    @property
    def echoes(self) -> bool:
        """A program turns this off to read a secret."""
        with contextlib.suppress(termios.error):
            return bool(termios.tcgetattr(self._ours)[_LOCAL_FLAGS] & termios.ECHO)
        return False

    def type(self, text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self._ours, text.encode(errors="replace"))

    def stop_reading(self) -> None:
        """Discards what it prints from now on, and frees the terminal when it ends."""

        def discard() -> None:
            while self.read(3600) is not None:
                pass
            os.close(self._ours)
            self.process.wait()

        threading.Thread(target=discard, daemon=True).start()

    def end(self, number: int = signal.SIGTERM) -> None:
        """Signals its children too, such as the ssh to a jump host."""
        if self.process.poll() is None:
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, number)
