"""Carries a login's questions from a cluster's thread to whoever can answer them, one at a time."""

import threading
from collections.abc import Callable

from rlconsole.cluster.transports.base import LoginQuestion


class Questions:
    """The login question that waits for an answer, if there is one."""

    def __init__(self) -> None:
        self.current: LoginQuestion | None = None
        self.on_change: Callable[[], object] = lambda: None
        self._turn = threading.Lock()
        self._answer: str | None = None

    def ask(self, question: LoginQuestion) -> str | None:
        with self._turn:
            self.current = question
            self.on_change()
            question.closed.wait()
            answer = self._answer
            self._answer = None
            self.current = None
            self.on_change()
            return answer

    def answer(self, question: LoginQuestion, answer: str | None) -> None:
        if question is self.current and not question.closed.is_set():
            self._answer = answer
            question.closed.set()
