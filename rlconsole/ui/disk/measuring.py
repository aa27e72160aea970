"""Each cluster's latest disk report, measured in the background."""

import time
from collections.abc import Sequence

from textual.worker import Worker

from rlconsole.disk import usage
from rlconsole.disk.usage import DiskReport, DiskSurvey
from rlconsole.errors import UserError
from rlconsole.ui.feature import Feature
from rlconsole.ui.workers import cancel, is_running, start_worker

FRESH_SECONDS = 600


class Measuring:
    """It goes on when the screen is closed. An earlier report stays on view until the new one is whole."""

    def __init__(self, owner: Feature) -> None:
        self._owner = owner
        self.reports: dict[str, DiskReport] = {}
        self.errors: dict[str, str] = {}
        self._workers: dict[str, Worker[None]] = {}

    def is_busy(self, cluster: str) -> bool:
        return is_running(self._workers.get(cluster))

    def start(self, cluster: str, *, again: bool = False, folders: Sequence[str] | None = None) -> None:
        """Without `again`, a recent report will do. `folders` replace those that the user has named."""
        if again or not self.is_busy(cluster):
            cancel(self._workers.get(cluster))
            self._workers[cluster] = start_worker(self._owner, lambda: self._measure(cluster, again, folders))

    async def _measure(self, cluster: str, again: bool, folders: Sequence[str] | None) -> None:
        fleet = self._owner.fleet
        off_loop = self._owner.app.off_loop
        if cluster not in self.reports:
            self.reports[cluster] = await off_loop(usage.remembered, fleet, cluster)
        earlier = self.reports[cluster]
        if not again and 0 <= time.time() - earlier.at < FRESH_SECONDS:
            return

        def on_progress(report: DiskReport) -> None:
            if not self.reports[cluster].at:
                self.reports[cluster] = report

        survey = DiskSurvey(fleet, cluster, on_progress)
        try:
            self.reports[cluster] = await off_loop(survey.of_all, earlier.folders if folders is None else folders)
            self.errors.pop(cluster, None)
        except UserError as error:
            self.errors[cluster] = error.cause
