"""Finds a run on the lab's clusters, over each transport."""

import pytest

every_transport = pytest.mark.parametrize("transport", ["local", "asyncssh", "openssh"])


def find_run(cli, job, condition=lambda run: True, cluster="alpha"):
    runs = cli("runs", "--json").json["runs"]
    return next((run for run in runs if run["cluster"] == cluster and job in run["jobs"] and condition(run)), None)
