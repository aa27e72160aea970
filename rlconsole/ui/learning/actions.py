"""The keys that show what a run is learning."""

from rlconsole.results import rollouts
from rlconsole.ui.feature import Feature
from rlconsole.ui.learning.rollouts_screen import RolloutsScreen
from rlconsole.ui.learning.vitals_screen import VitalsScreen


class LearningActions(Feature):
    """Opens the vital signs or the rollouts of the selected run."""

    SCOPE = "learning"

    def action_vitals(self) -> None:
        rows = [self.rows.require_selected(), *(self.rows.chosen if self.rows.marked else ())]
        self.app.push_screen(VitalsScreen(self.fleet, list({row.run.key: row.run for row in rows}.values())))

    def action_rollouts(self) -> None:
        run = self.rows.require_selected().run
        self.app.push_screen(RolloutsScreen(rollouts.of_run(self.fleet, run)))
