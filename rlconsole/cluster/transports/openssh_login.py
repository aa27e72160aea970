"""Logging in with the system's ssh, whose prompts become the console's questions."""

import re
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from rlconsole.cluster.transports.base import LOGIN_SECONDS, Ask, LoginQuestion, ask_in_thread
from rlconsole.cluster.transports.hidden_terminal import HiddenTerminal
from rlconsole.cluster.transports.transcript import Transcript
from rlconsole.errors import Unreachable

TICK_SECONDS = 0.02
# How long ssh has to be silent before its last words are taken for a prompt, or for a notice.
PROMPT_SECONDS = 0.15
NOTICE_SECONDS = 1
_END_OF_INPUT = "\x04"


def _question(host: str, text: str, *, echoes: bool) -> LoginQuestion:
    last_line = text.rpartition("\n")[2]
    if echoes and "continue connecting (yes/no" in last_line:
        title = "Unknown host key" if "can't be established" in text else "Host key"
        return LoginQuestion(host, title, re.sub(r" \(yes/no[^)]*\)", "", text), "yes_no")
    if last_line.startswith("Enter passphrase for"):
        return LoginQuestion(host, "Passphrase", text, "secret")
    return LoginQuestion(host, "Login", text, "open" if echoes else "secret")


def _is_from_server(question: LoginQuestion) -> bool:
    """ssh puts `(user@host)` before a server's own prompt. Other open prompts are a ProxyCommand's."""
    return question.title == "Login" and (
        question.kind == "secret" or bool(re.search(r"^\(\S+@\S+\) ", question.text, re.MULTILINE))
    )


class OpensshLogin:
    """Follows one ssh until it is in. A wrong code is not asked again, because sites count failures."""

    def __init__(self, terminal: HiddenTerminal, host: str, ask: Ask, seconds: float) -> None:
        self._terminal = terminal
        self._host = host
        self._ask = ask
        self._seconds = seconds
        self._transcript = Transcript()
        self._heard_at = time.monotonic()
        self._echoes = True
        self._deadline = self._heard_at + seconds
        self._shown: LoginQuestion | None = None
        self._shown_for = ""
        self._reply: Future[str | None] = Future()
        self._last_answered = ""
        self._asked = False
        self._declined = False

    def follow(self, is_in: Callable[[], bool], cancelled: threading.Event) -> None:
        """Raises Unreachable, having ended the ssh."""
        try:
            while not is_in():
                ended = self._terminal.process.poll() is not None
                heard = self._listen()
                if cancelled.is_set() or (ended and not heard and not is_in()):
                    raise self._failure()
                if time.monotonic() > self._deadline:
                    raise self._failure(f"no answer in {self._seconds:g} s")
                if not heard:
                    self._converse()
        except BaseException:
            # Not gently: an ssh whose prompt is cut short sends an empty answer.
            self._terminal.end(signal.SIGKILL)
            raise
        finally:
            self._withdraw()
            self._terminal.stop_reading()

    def _failure(self, cause: str = "") -> Unreachable:
        return self._transcript.failure(self._host, asked=self._asked, cause=cause)

    def _listen(self) -> bool:
        output = self._terminal.read(TICK_SECONDS)
        if output is None:
            time.sleep(TICK_SECONDS)
        elif output:
            self._transcript.add(output)
            self._heard_at = time.monotonic()
        return bool(output)

    def _converse(self) -> None:
        echoes = self._terminal.echoes
        if echoes != self._echoes:  # ssh turns the echo off first, and then prints its prompt
            self._echoes = echoes
            self._heard_at = time.monotonic()
        silence = time.monotonic() - self._heard_at
        if silence < PROMPT_SECONDS:
            return
        prompt = self._transcript.prompt(echoes=echoes)
        text = prompt or self._transcript.notice()
        if text != self._shown_for:
            self._withdraw()
            if prompt:
                self._put(_question(self._host, prompt, echoes=echoes), prompt)
            elif text and silence > NOTICE_SECONDS:
                self._show(LoginQuestion(self._host, "Login", text, "notice"), text)
        elif self._shown and self._shown.kind != "notice" and self._reply.done():
            self._answer(self._shown, self._reply.result())

    def _put(self, question: LoginQuestion, prompt: str) -> None:
        if self._transcript.is_second_try(prompt.rpartition("\n")[2]):
            raise self._failure()
        if self._declined:
            self._answer(question, None)
        elif question.title == "Passphrase" and prompt == self._last_answered:
            self._show(LoginQuestion(self._host, question.title, f"That was not it. {prompt}", "secret"), prompt)
        else:
            self._show(question, prompt)

    def _show(self, question: LoginQuestion, text: str) -> None:
        self._shown = question
        self._shown_for = text
        self._asked = True
        self._reply = ask_in_thread(self._ask, question)
        self._deadline = time.monotonic() + max(LOGIN_SECONDS, self._seconds)

    def _withdraw(self) -> None:
        if self._shown:
            self._shown.closed.set()
        self._shown = None
        self._shown_for = ""

    def _answer(self, question: LoginQuestion, answer: str | None) -> None:
        from_server = _is_from_server(question)
        if answer is None and from_server:
            raise self._failure()
        self._last_answered = self._shown_for
        self._withdraw()
        self._transcript.answered(
            echoed=answer is not None and question.kind != "secret",
            secret_prompt=question.text.rpartition("\n")[2] if from_server else "",
        )
        if answer is None:  # ssh goes on without it, as to the next key
            self._declined = True
            self._deadline = time.monotonic() + self._seconds
            self._terminal.type(_END_OF_INPUT)
        else:  # the next step may be a push to a phone
            self._deadline = time.monotonic() + max(LOGIN_SECONDS, self._seconds)
            self._terminal.type(f"{answer}\n")
