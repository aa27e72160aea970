"""The keys that launch a run, and that resubmit, continue or retry the one under the cursor."""

from typing import cast

from rlconsole.config.recipes import describe_recipes
from rlconsole.errors import UserError
from rlconsole.launch import again, retry
from rlconsole.launch.planning.plan import LaunchRequest
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.feature import Feature
from rlconsole.ui.launch.form_screen import FormScreen
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import paragraphs
from rlconsole.ui.workers import worker
from rlconsole.verdicts.ending.failure import WORDS
from rlconsole.verdicts.learning.trend import after_timeout

RETRIES = 3


class LaunchActions(Feature):
    """Leads to the launch form, from a recipe or from an earlier run."""

    SCOPE = "launch"

    @worker
    async def _list_recipes(self, pick: Pick) -> None:
        try:
            recipes = await self.app.off_loop(describe_recipes, self.fleet.config.folder)
        except UserError:
            pick.close()
            raise
        width = max(map(len, recipes)) + 2
        pick.fill({name: name.ljust(width) + about for name, about in recipes.items()})

    @worker
    async def action_launch(self) -> None:
        # It opens at once, or the letters of a recipe's name would be taken for the table's keys.
        pick = Pick("Launch a run", {})
        self._list_recipes(pick)
        if name := await self.app.ask(pick):
            await self.app.ask(FormScreen(self.fleet, LaunchRequest(name)))

    async def _allow_retries(self, row: TableRow) -> None:
        causes = ", ".join(WORDS[cause] for cause in self.fleet.config.settings.launch.retry_causes)
        text = (
            f"{row.run.long_name} is submitted again without asking, up to {RETRIES} times, if it ends in one of these"
            f" ways: {causes}. It goes on from its latest checkpoint where it can. That needs an open console or"
            " 'rlconsole watch'."
        )
        if await self.app.ask(Confirm("Retry automatically?", paragraphs(text), "Allow")):
            await self.app.off_loop(retry.allow, self.fleet, row.view, row.run, RETRIES)
            self.app.flash(f"{row.run.long_name} may retry {RETRIES} times.", "success")

    async def _forbid_retries(self, row: TableRow) -> None:
        if await self.app.ask(
            Confirm("No more retries?", paragraphs(f"{row.run.long_name} will not be retried."), "Forbid")
        ):
            await self.app.off_loop(retry.allow, self.fleet, row.view, row.run, 0)
            self.app.flash(f"{row.run.long_name} will not retry.", "success")

    @worker
    async def action_again(self) -> None:
        row = self.rows.require_selected()
        run = row.run
        labels = {
            "same": "Resubmit it" if run.has_ended else "Resubmit it, beside the job that is still there",
            "best": "Continue from its best checkpoint",
            "latest": "Continue from its latest checkpoint",
            "retry": f"Let it retry up to {RETRIES} times after a failure that is not its fault",
            "never": "Do not let it retry",
        }
        if run.gate.failure and run.gate.failure.cause == "time_limit":
            choice = await self.app.ask(Pick(after_timeout(run.trend), labels, "best"))
        else:
            choice = await self.app.ask(Pick(f"Resubmit {run.long_name}", labels, "same"))
        if choice == "retry":
            await self._allow_retries(row)
        elif choice == "never":
            await self._forbid_retries(row)
        elif choice:
            self.app.flash("Looking it up…")
            request = await self.app.off_loop(again.request_for, self.fleet, row.view, run, cast(again.Start, choice))
            await self.app.ask(FormScreen(self.fleet, request))
