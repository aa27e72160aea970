"""Connects the fleet's threads to the screen."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from textual import events

from rlconsole.cluster.transports.base import LoginQuestion
from rlconsole.config.files import explain
from rlconsole.config.schema import Invalid, check_choice
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.login_prompts import Questions
from rlconsole.launch.retry import Retries
from rlconsole.oncall.channels import headline
from rlconsole.oncall.incidents import Incident
from rlconsole.oncall.service import OnCall
from rlconsole.ui import upkeep
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.keymap import configured
from rlconsole.ui.main.screen import MainScreen
from rlconsole.ui.preferences import load_choices
from rlconsole.ui.table.columns import COLUMNS, DEFAULT_COLUMNS

if TYPE_CHECKING:
    from rlconsole.ui.dialogs.base import Dialog


class ConsoleApp(ThemedApp[None]):
    TITLE = "rlconsole"

    def __init__(self, fleet: Fleet, questions: Questions, oncall: OnCall) -> None:
        config, choices = fleet.config, load_choices(fleet.config)
        super().__init__(config, choices.theme)
        try:
            actions = configured(config.settings, read_only=config.read_only)
            for name in config.settings.columns:
                check_choice("columns", name, COLUMNS)
        except Invalid as error:
            raise explain(config.folder / "config.yaml", error) from None
        self.main = MainScreen(fleet, oncall, actions, choices)
        columns = tuple(name for name in choices.columns if name in COLUMNS)
        self.main.table.columns = columns or config.settings.columns or DEFAULT_COLUMNS
        self._fleet, self._questions = fleet, questions
        self._asking: tuple[LoginQuestion, Dialog[Any]] | None = None
        self._reload_due = False
        self._shown: list[ClusterView] = []

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        self._fleet.listeners.append(self._fleet_changed)
        self._questions.on_change = lambda: self.soon(self._show_question)
        self.main.oncall.on_change = lambda news: self.soon(lambda: self._tell(news))
        self.main.oncall.duty = Retries(self._fleet)
        self.main.oncall.start()
        self.set_interval(upkeep.TIDY_SECONDS, upkeep.give_memory_back)
        self._fleet_changed()
        self._questions.on_change()

    def _fleet_changed(self) -> None:
        if not self._reload_due:
            self._reload_due = True
            self.soon(self._reload)

    def _reload(self) -> None:
        self._reload_due = False
        # Each poll turns `complete` off and on again, and nothing on the screen shows it.
        shown = [replace(view, complete=False) for view in self._fleet.views.values()]
        if shown != self._shown:
            self._shown = shown
            self.main.reload()

    def _tell(self, news: list[tuple[str, Incident]]) -> None:
        bad = [pair for pair in news if pair[0] != "cleared"]
        if bad and self.config.settings.alerts.bell:
            self.bell()
        if news:
            event, incident = (bad or news)[0]
            more = f"{len(news)} alerts. " * (len(news) > 1)
            self.main.flash(more + headline(incident, event), "warning" if bad else "success")
        self.main.reload()  # an acknowledgement changes the row of a run that has ended

    def _show_question(self) -> None:
        question = self._questions.current
        if self._asking and self._asking[0] is not question:
            self._asking[1].close()
            self._asking = None
        if question is None or self._asking:
            return
        from rlconsole.ui.dialogs.base import Confirm, Notice, Prompt, paragraphs

        title = f"{question.host}: {question.title}"
        dialog: Dialog[Any]
        if question.kind == "yes_no":
            dialog = Confirm(title, paragraphs(question.text), "Trust it")
            dialog.then = lambda agreed: self._questions.answer(question, "yes" if agreed else None)
        else:
            if question.kind == "notice":
                dialog = Notice(title, paragraphs(question.text))
            else:
                dialog = Prompt(title, question.text, secret=question.kind == "secret")
            dialog.then = lambda answer: self._questions.answer(question, answer)
        self._asking = question, dialog
        self.push_screen(dialog)

    def take_key(self, event: events.Key) -> bool:
        if self.screen is not self.main:
            return super().take_key(event)
        self.main.take_key(event.key, event.character if event.is_printable else None)
        return True
