"""The keys that show what a run is learning."""

from rlconsole.ui.feature import Feature
from rlconsole.ui.learning.vitals_screen import VitalsScreen


class LearningActions(Feature):
    """Opens the vital signs of the selected run."""

    SCOPE = "learning"

    def action_vitals(self) -> None:
        rows = [self.rows.require_selected(), *(self.rows.chosen if self.rows.marked else ())]
        self.app.push_screen(VitalsScreen(self.fleet, list({row.run.key: row.run for row in rows}.values())))
