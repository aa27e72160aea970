"""What the keys do about whose runs are listed, what they cost, and their ports."""

from dataclasses import replace
from functools import partial

from rlconsole.cluster.run_query import ME, RunQuery, names_in
from rlconsole.control.forward import RAY, Forward, open_forward, port_in
from rlconsole.fleet.runs.run import Run
from rlconsole.ui.dialogs.base import Notice
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt, span_in
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.team.usage_screen import UsageScreen
from rlconsole.ui.widgets.lines import paragraphs
from rlconsole.ui.workers import worker

_WATCHED = "Other people's runs are only watched. Your own keep their alerts and policies, listed or not."


class TeamActions(Feature):
    """Chooses whose runs the table lists, and from how far back. It also keeps the forwarded ports."""

    SCOPE = "team"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._forwards: dict[str, tuple[str, Forward]] = {}
        """By URL, each with its run's key."""

    def action_usage(self) -> None:
        self.app.push_screen(UsageScreen(self.fleet))

    async def _open_port(self, run: Run) -> None:
        about = f"A port on a node of {run.long_name}, or '{RAY}' for its Ray dashboard."
        wanted = await self.app.ask(Prompt("Forward", about, RAY, check=lambda text: text == RAY or port_in(text)))
        if not wanted:
            return
        self.app.flash("Asking its nodes…")
        opened = await self.app.off_loop(open_forward, self.fleet.watchers[run.cluster].scheduler, run, wanted)
        self._forwards[opened.url] = run.key, opened
        self.app.flash("")
        self.app.copy_to_clipboard(opened.url)
        text = f"{opened.url} leads to port {opened.port} on {opened.node}, until you quit. The address is copied."
        await self.app.ask(Notice(run.long_name, paragraphs(text)))

    @worker
    async def action_forward(self) -> None:
        run = self.rows.require_selected().run
        self._forwards = {url: pair for url, pair in self._forwards.items() if not pair[1].closed.is_set()}
        own = (opened for key, opened in self._forwards.values() if key == run.key)
        labels = {opened.url: f"Stop {opened.url}, which leads to port {opened.port}" for opened in own}
        choice = await self.app.ask(Pick("Forward", {"new": "Forward another port", **labels})) if labels else "new"
        if choice == "new":
            await self._open_port(run)
        elif choice and (pair := self._forwards.pop(choice, None)):
            await self.app.off_loop(pair[1].close)
            self.app.flash(f"Closed {choice}.")

    def _ask_for(self, query: RunQuery) -> None:
        if query != self.fleet.query:
            self.fleet.ask_for(query)

    async def _names(self, kind: str, about: str, usual: str) -> tuple[str, ...]:
        check = partial(names_in, kind=kind)
        text = await self.app.ask(Prompt(f"{kind.capitalize()}s", about, usual, check=check))
        return check(text) if text else ()

    @worker
    async def action_whose(self) -> None:
        query = self.fleet.query
        labels = {"own": "Only mine", "users": "Of other users…", "accounts": "Of a Slurm account…"}
        if query.has_others:
            labels["alerts"] = "Stop alerts on other people's runs" if query.alerts else "Alert on their runs too"
        labels["older"] = "Older runs…"
        choice = await self.app.ask(Pick("Whose runs", labels, "own" if query.has_others else "users", _WATCHED))
        if choice == "own":
            self._ask_for(RunQuery(seconds=query.seconds))
        elif choice == "alerts":
            self._ask_for(replace(query, alerts=not query.alerts))
        elif choice == "older":
            self.action_older()
        elif choice == "users":
            about = f"Their names on the cluster, with commas between. '{ME}' is you."
            if users := await self._names("user", about, ", ".join(query.users) or f"{ME}, "):
                self._ask_for(RunQuery(users=users, seconds=query.seconds))
        elif choice == "accounts":
            used = (row.job.account for row in [*self.rows.chosen, *self.rows.runs] if row.job.account)
            usual = ", ".join(query.accounts) or next(used, "")
            about = "Their names in Slurm, with commas between. Everyone's runs in them are listed."
            if accounts := await self._names("account", about, usual):
                self._ask_for(RunQuery(accounts=accounts, seconds=query.seconds))

    @worker
    async def action_older(self) -> None:
        usual = f"{self.fleet.config.settings.history_days:g} days"
        about = f"How far back? Then {self.app.keymap.label('filter')} searches them. Empty is the usual {usual}."
        text = await self.app.ask(Prompt("Older runs", about, "30d", check=lambda text: text and span_in(text)))
        if text is not None:
            self._ask_for(replace(self.fleet.query, seconds=span_in(text) if text else None))
