"""The first run, with no cluster to show: add one, or open the demo."""

from rlconsole.config.clusters import add_cluster, presets
from rlconsole.config.settings import Config
from rlconsole.errors import UserError
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.dialogs.base import Notice
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.widgets.lines import paragraphs
from rlconsole.ui.workers import worker

OTHER = "+other"
ABOUT = "One screen for your RL runs on Slurm. No cluster is configured yet. Watching one installs nothing on it."
HOST = "What you type after 'ssh' to log in: an alias from ~/.ssh/config, HOST, or USER@HOST."


def _name_of(host: str) -> str:
    labels = host.rpartition("@")[2].split(".")
    return next((label for label in labels if not label.startswith("login")), labels[0])


class WelcomeApp(ThemedApp[str]):
    """Exits with `demo`, with `added`, or with None."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._presets = presets()

    def on_mount(self) -> None:
        self.welcome()

    @worker
    async def welcome(self) -> None:
        labels = {"demo": "Open the demo, on made-up clusters", OTHER: "Add a cluster by its ssh name"}
        labels |= {name: f"Add {name} ({preset.host})" for name, preset in self._presets.items()}
        while True:
            choice = await self.ask(Pick("Welcome to rlconsole", labels, about=ABOUT))
            if choice is None or choice == "demo":
                return self.exit(choice)
            if await self._add(choice):
                return self.exit("added")

    async def _add(self, choice: str) -> bool:
        suggested = self._presets[choice].host if choice in self._presets else ""
        host = (await self.ask(Prompt("Add a cluster", HOST, suggested)) or "").strip()
        if not host:
            return False
        try:
            await self.off_loop(
                add_cluster, self.config.folder, _name_of(host) if choice == OTHER else choice, host=host
            )
        except UserError as error:
            await self.ask(Notice("Not added", paragraphs(str(error), "error")))
            return False
        return True
