"""An rsl_rl run's folder, which has the plain layout."""

from rlconsole.trainers.layouts.base import Layout


class RslRlLayout(Layout):
    """Its folders are logs/rsl_rl/EXPERIMENT/RUN."""

    path_mark = "/rsl_rl/"
    config_files = {"params/env.yaml": "env", "params/agent.yaml": "agent"}
