"""What the keys do to the clusters, and the questions of a login."""

import subprocess
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from rlconsole.cluster.scheduler import Capacity
from rlconsole.cluster.transports.base import LoginQuestion
from rlconsole.errors import Refused, Unreachable
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.login_prompts import Questions
from rlconsole.oncall import nodes
from rlconsole.text import duration, plural, visible
from rlconsole.ui import terminal
from rlconsole.ui.clusters.nodes_screen import NodesDialog
from rlconsole.ui.dialogs.base import Dialog, Notice
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.widgets.lines import Line, fit, labelled, paragraphs
from rlconsole.ui.workers import worker

CAPACITY_COLUMNS = {"CLUSTER": 14, "PARTITION": 18, "GPU": 26}


def _state(view: ClusterView, route: str) -> list[tuple[str, str, str]]:
    polled = f"polled {duration(time.time() - view.polled_at)} ago" if view.polled_at else "never polled"
    way = "on this machine" if route == "local" else route and f"over {route}"
    runs = plural(len(view.listed), "run") if view.polled_at or view.listed else ""
    state = ", ".join(filter(None, [runs, polled, way]))
    return [(view.name, state, ""), ("", str(view.error or ""), "error"), ("", view.warning, "warning")]


def _cells(*texts: str) -> str:
    sizes = CAPACITY_COLUMNS.values()
    return " " + "".join(fit(visible(text), size - 1) + " " for text, size in zip(texts, sizes, strict=True))


def _capacity(found: Mapping[str, list[Capacity] | Unreachable], width: int) -> list[Line]:
    lines: list[Line] = [[(_cells(*CAPACITY_COLUMNS) + "FREE", "muted bold")]]
    for cluster, answer in found.items():
        if isinstance(answer, Unreachable) or not answer:
            lines += labelled(
                [(cluster, answer.cause if isinstance(answer, Unreachable) else "no GPUs", "warning")], width
            )
            continue
        for gpus in answer:
            free = ("?" if gpus.free is None else str(gpus.free), "success bold" if gpus.free else "muted")
            lines.append([(_cells(cluster, gpus.partition, gpus.gpu), ""), free, (f" of {gpus.total}", "muted")])
    return lines


def _dialog_for(question: LoginQuestion) -> Dialog[Any]:
    title = f"{question.host}: {question.title}"
    if question.kind == "yes_no":
        return Confirm(title, paragraphs(question.text), "Trust it")
    if question.kind == "notice":
        return Notice(title, paragraphs(question.text))
    return Prompt(title, question.text, secret=question.kind == "secret")


def _log_in_on_terminal(cluster: str, argv: list[str]) -> None:
    print(f"Logging in to {visible(cluster)}", flush=True)
    if subprocess.call(argv):
        input("The login failed. Press Enter to go back.")


class ClusterActions(Feature):
    """Shows the clusters' state, and asks what their logins ask."""

    SCOPE = "clusters"

    def __init__(self, watched: Watched, questions: Questions) -> None:
        super().__init__(watched)
        self._questions = questions
        self._asked: LoginQuestion | None = None
        self._dialog: Dialog[Any] | None = None

    def on_mount(self) -> None:
        self._questions.on_change = lambda: self.app.call_later(self._show_question)
        self._questions.on_change()

    def _show_question(self) -> None:
        question = self._questions.current
        if question is self._asked:
            return
        if self._dialog:
            self._dialog.close()
        self._asked = question
        self._dialog = _dialog_for(question) if question else None
        if question and self._dialog:
            self.app.push_screen(self._dialog, partial(self._answer, question))

    def _answer(self, question: LoginQuestion, answer: Any) -> None:
        if question.kind == "yes_no":
            answer = "yes" if answer else None
        self._questions.answer(question, answer)

    def _states(self, width: int) -> list[Line]:
        items = []
        for view in self.fleet.views.values():
            items += _state(view, self.fleet.watchers[view.name].connection.route)
        return labelled(items, width)

    def action_clusters(self) -> None:
        self.app.push_screen(Notice("Clusters", self._states))

    def action_refresh(self) -> None:
        for name in self.fleet.watchers:
            self.fleet.poll_now(name)
        self.app.flash("Polling…")

    def action_login(self) -> None:
        names = [view.name for view in self.fleet.views.values() if view.needs_user]
        if not names:
            raise Refused("login", "no cluster needs one")
        for name in names:
            self._log_in(name)

    @worker
    async def _log_in(self, cluster: str) -> None:
        argv = await self.app.off_loop(self.fleet.watchers[cluster].connection.login_command)
        if argv:
            terminal.hand_over(self.app, partial(_log_in_on_terminal, cluster, argv))
        self.fleet.poll_now(cluster, login=argv is None)

    @worker
    async def action_capacity(self) -> None:
        self.app.flash("Asking the clusters…")
        found = await self.app.off_loop(self.fleet.capacity)
        self.app.flash("")
        await self.app.ask(Notice("Free GPUs", partial(_capacity, found)))

    @worker
    async def action_faulty_nodes(self) -> None:
        views = list(self.fleet.views.values())
        found = await self.app.off_loop(lambda: [faulty for view in views for faulty in nodes.of_view(view)])
        unknown = [f"{view.name} is not known: {view.trouble}." for view in views if not view.ok]
        await self.app.ask(
            NodesDialog(found) if found else Notice("Faulty nodes", paragraphs(" ".join([nodes.NONE_FOUND, *unknown])))
        )
