"""The key that gives a run its metric files, or chooses its reward."""

from rlconsole.fleet import attaching
from rlconsole.fleet.attaching import Offer
from rlconsole.fleet.runs.run import Run
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature
from rlconsole.ui.workers import worker

# A candidate's key is its full path, so none can be one of these.
TYPED = "typed"
REWARD = "reward"
FORGET = "forget"


def _short(path: str, run: Run) -> str:
    return path.removeprefix(f"{run.lead.workdir}/")


def _labels(offer: Offer, run: Run) -> dict[str, str]:
    labels = {path: f"attach {_short(path, run)}" for path in offer.candidates}
    labels[TYPED] = "type a folder or a file…"
    if offer.metrics:
        labels[REWARD] = "choose the reward's metric…"
    if offer.folder or offer.reward:
        labels[FORGET] = "forget what was chosen"
    return labels


def _about(offer: Offer, run: Run) -> str:
    sentences = []
    if offer.folder:
        sentences.append(f"Attached{' to an earlier job' if offer.is_inherited else ''}: {_short(offer.folder, run)}.")
    if offer.reward:
        sentences.append(f"Its reward is {offer.reward}.")
    return " ".join([*sentences, f"Later jobs of {_short(offer.script, run)} inherit your choice."])


class AttachActions(Feature):
    """Asks which folder holds the selected run's metrics, or which of them is its reward."""

    SCOPE = "attach"

    async def _attach_path(self, run: Run, folder: str) -> None:
        path = await self.app.off_loop(attaching.attach_folder, self.fleet, run, folder)
        self.app.flash(f"Attached {_short(path, run)}.", "success")

    async def _attach_typed(self, run: Run) -> None:
        about = f"A folder or a file on {run.cluster}. A relative path starts at {run.lead.workdir or '/'}."
        if typed := (await self.app.ask(Prompt("Attach", about)) or "").strip():
            await self._attach_path(run, typed)

    async def _choose_reward(self, run: Run, offer: Offer) -> None:
        if key := await self.app.ask(Pick("Show as the reward", {key: key for key in offer.metrics}, offer.reward)):
            await self.app.off_loop(attaching.choose_reward, self.fleet, run, key)
            self.app.flash(f"The reward is now {key}.", "success")

    @worker
    async def action_attach(self) -> None:
        run = self.rows.require_selected().run
        offer = await self.app.off_loop(attaching.offer, self.fleet, run)
        choice = await self.app.ask(
            Pick(f"The metrics of {run.long_name}", _labels(offer, run), about=_about(offer, run))
        )
        if choice == TYPED:
            await self._attach_typed(run)
        elif choice == REWARD:
            await self._choose_reward(run, offer)
        elif choice == FORGET:
            await self.app.off_loop(attaching.forget, self.fleet, run)
            self.app.flash("The choices for its script are forgotten.")
        elif choice:
            await self._attach_path(run, choice)
