"""Puts the main screen and the features together, and connects the fleet's threads to them."""

from dataclasses import replace

from textual.message import Message

from rlconsole.config.formats.files import explain
from rlconsole.config.formats.schema import Invalid, check_choice
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.login_prompts import Questions
from rlconsole.oncall.service import OnCall
from rlconsole.ui.base_app import Flash, ThemedApp
from rlconsole.ui.feature import Watched
from rlconsole.ui.keymap import OWN, textual_keys
from rlconsole.ui.main.screen import MainScreen
from rlconsole.ui.preferences import load_preferences
from rlconsole.ui.table.columns import COLUMNS
from rlconsole.ui.table.model import TableModel


class FleetChanged(Message):
    """A cluster's thread has published a view."""

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, FleetChanged)


class ConsoleApp(ThemedApp[None]):
    """The console."""

    TITLE = "rlconsole"

    def __init__(self, fleet: Fleet, questions: Questions, oncall: OnCall) -> None:
        config = fleet.config
        preferences = load_preferences(config)
        super().__init__(config, preferences.theme)
        try:
            for name in config.settings.columns:
                check_choice("columns", name, COLUMNS)
        except Invalid as error:
            raise explain(config.folder / "config.yaml", error) from None
        self.watched = Watched(fleet, oncall, TableModel())
        self.main = MainScreen(self.watched, preferences)
        self._questions = questions
        self._shown: list[ClusterView] = []

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        for name, action in self.keymap.actions.items():
            if name.startswith(OWN):
                self.bind(textual_keys(action.keys), f"screen.perform({name!r})")
        self.watched.fleet.listeners.append(self._fleet_changed)
        self._fleet_changed()

    async def get_ready_for_keys(self) -> None:
        await self.main.wait_for_refresh()
        # The features take 0.13 s of CPU to import, which is half an empty Textual app. The first rows need none.
        from rlconsole.ui.features import all_features  # noqa: PLC0415

        await self.main.add_features(all_features(self.watched, self._questions))

    def _fleet_changed(self) -> None:
        self.post_message(FleetChanged())

    def on_fleet_changed(self) -> None:
        # Each poll turns `complete` off and on again, and nothing on the screen shows it.
        shown = [replace(view, complete=False) for view in list(self.watched.fleet.views.values())]
        if shown != self._shown:
            self._shown = shown
            self.main.reload()

    def on_flash(self, message: Flash) -> None:
        if message.is_news:
            self.main.announce(message.text, message.roles)
        else:
            self.main.flash(message.text, message.roles)
