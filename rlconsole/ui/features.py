"""Every feature of the console."""

from rlconsole.fleet.login_prompts import Questions
from rlconsole.launch import retry
from rlconsole.ui.alerts.actions import AlertActions
from rlconsole.ui.cleanup.actions import CleanupActions
from rlconsole.ui.clusters.actions import ClusterActions
from rlconsole.ui.disk.actions import DiskActions
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.jobs.actions import JobActions
from rlconsole.ui.launch.actions import LaunchActions
from rlconsole.ui.learning.actions import LearningActions
from rlconsole.ui.ledger.actions import LedgerActions
from rlconsole.ui.results.actions import ResultsActions
from rlconsole.ui.results.attach import AttachActions
from rlconsole.ui.team.actions import TeamActions


def all_features(watched: Watched, questions: Questions) -> list[Feature]:
    watched.oncall.duty = retry.policies(watched.fleet)
    return [
        AlertActions(watched),
        AttachActions(watched),
        CleanupActions(watched),
        ClusterActions(watched, questions),
        DiskActions(watched),
        JobActions(watched),
        LaunchActions(watched),
        LearningActions(watched),
        LedgerActions(watched),
        ResultsActions(watched),
        TeamActions(watched),
    ]
