"""The first run, with no cluster to show: add one, or open the demo."""

from typing import Any

from rlconsole.config.clusters import add_cluster, presets
from rlconsole.config.settings import Config
from rlconsole.errors import UserError
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.dialogs.base import Dialog, Notice, Pick, Prompt, paragraphs

OTHER = "+other"
ABOUT = "One screen for your RL runs on Slurm. No cluster is configured yet. Watching one installs nothing on it."


class WelcomeApp(ThemedApp[str]):
    """Exits with `demo`, with `added`, or with None."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._presets = presets()

    def on_mount(self) -> None:
        self._offer()

    def _open(self, dialog: Dialog[Any], then: Any) -> None:
        dialog.then = then
        self.push_screen(dialog)

    def _offer(self, _: object = None) -> None:
        choices = {"demo": "Open the demo, on made-up clusters", OTHER: "Add a cluster by its ssh name"}
        choices |= {name: f"Add {name} ({preset.host})" for name, preset in self._presets.items()}
        self._open(Pick("Welcome to rlconsole", choices, about=ABOUT), self._chosen)

    def _chosen(self, choice: str | None) -> None:
        if choice in (None, "demo"):
            self.exit(choice)
            return
        example = "an alias from ~/.ssh/config, HOST, or USER@HOST"
        host = self._presets[choice].host if choice in self._presets else ""
        prompt = Prompt("Add a cluster", f"What you type after 'ssh' to log in: {example}.", host)
        self._open(prompt, lambda host: self._add(choice, host.strip()) if host and host.strip() else self._offer())

    def _add(self, choice: str, host: str) -> None:
        labels = host.rpartition("@")[2].split(".")
        name = choice if choice != OTHER else next((one for one in labels if not one.startswith("login")), labels[0])

        def failed(error: UserError) -> None:
            self._open(Notice("Not added", paragraphs(str(error), "error")), self._offer)

        self.background(lambda: add_cluster(self.config.folder, name, host=host), lambda _: self.exit("added"), failed)
