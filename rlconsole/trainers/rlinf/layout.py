"""An RLinf run's folder, which has the plain layout."""

from rlconsole.trainers.layouts.base import Layout


class RlinfLayout(Layout):
    """Its config lies beside its event files."""

    config_files = {"tensorboard/config.yaml": ""}
