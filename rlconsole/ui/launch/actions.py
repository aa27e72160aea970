"""The keys that launch a run, and that resubmit, continue or retry the one under the cursor."""

from functools import partial
from typing import TYPE_CHECKING, cast

from rlconsole.config.recipes import describe_recipes
from rlconsole.errors import Refused, UserError
from rlconsole.launch import retry
from rlconsole.launch.planning.plan import LaunchRequest
from rlconsole.ui.dialogs.base import Confirm, Pick, paragraphs
from rlconsole.verdicts.ending.failure import WORDS
from rlconsole.verdicts.learning.trend import after_timeout

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen
    from rlconsole.ui.table.columns import TableRow

RETRIES = 3


class LaunchActions:
    def __init__(self, console: "MainScreen") -> None:
        self._console, self._fleet = console, console.fleet

    def _open(self, request: LaunchRequest) -> None:
        from rlconsole.ui.launch.form_screen import LaunchForm

        self._console.open(LaunchForm(self._console, request))

    def do_launch(self) -> None:
        console, pick = self._console, Pick("Launch a run", {})

        def show(recipes: dict[str, str]) -> None:
            width = max(map(len, recipes)) + 2
            pick.offer({name: name.ljust(width) + about for name, about in recipes.items()})

        def failed(error: UserError) -> None:
            pick.close()
            console.complain(error)

        # Open at once, or the letters of a recipe's name would be taken for the table's keys.
        console.open(pick, lambda name: self._open(LaunchRequest(name)))
        console.app.background(partial(describe_recipes, self._fleet.config.folder), show, failed)

    def _retry(self, entry: "TableRow", count: int) -> None:
        console, run = self._console, entry.run
        causes = " or ".join(WORDS[cause] for cause in self._fleet.config.settings.launch.retry_causes)
        text = (
            f"If {run.name} ends with {causes}, it is submitted again without asking, up to {count} times, from its"
            " latest checkpoint where it can be. That needs an open console or 'rlconsole watch'."
        )

        def allow(yes: bool) -> None:
            said = f"{run.name} may retry {count} times." if count else f"{run.name} will not retry."
            if yes:
                work = partial(retry.allow, self._fleet, entry.view, run, count)
                console.app.background(work, lambda _: console.flash(said, "success"), console.complain)

        if count:
            console.open(Confirm("Retry automatically?", paragraphs(text), "Allow"), allow)
        else:
            console.open(Confirm("No more retries?", paragraphs(f"{run.name} will not be retried."), "Forbid"), allow)

    def do_again(self) -> None:
        from rlconsole.launch import again

        console = self._console
        if (entry := console.table.rows.selected) is None:
            raise Refused("launch", "no run is selected")
        run, failure = entry.run, entry.run.gate.failure
        timed_out = bool(failure and failure.cause == "time_limit")
        choices = {
            "same": "Resubmit it" + ", beside the job that is still there" * (not run.has_ended),
            "best": "Continue from its best checkpoint",
            "latest": "Continue from its latest checkpoint",
            "retry": f"Let it retry up to {RETRIES} times after a failure that is not its fault",
            "never": "Do not let it retry",
        }

        def chosen(choice: str) -> None:
            if choice in ("retry", "never"):
                return self._retry(entry, RETRIES * (choice == "retry"))
            console.flash("Looking it up…")
            work = partial(again.request_for, self._fleet, entry.view, run, cast(again.Start, choice))
            return console.app.background(work, self._open, console.complain)

        title = after_timeout(run.trend) if timed_out else f"Resubmit {run.name}"
        console.open(Pick(title, choices, "best" if timed_out else "same"), chosen)
