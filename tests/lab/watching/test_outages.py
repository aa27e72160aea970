import os
import signal

import pytest

from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from tests.support import until
from tests.support.sites.lab_runs import every_transport, find_run
from tests.support.texts import logs


def run_of(fleet, cluster, job):
    return next((run for run in fleet.views[cluster].runs if run.lead.id == job), None)


@pytest.mark.parametrize(
    ("transport", "daemon"),
    [
        ("local", "slurmctld"),
        ("auto", "sshd"),
        *((one, daemon) for one in ("asyncssh", "openssh") for daemon in ("sshd", "slurmctld")),
    ],
)
def test_no_run_is_called_finished_while_a_daemon_is_away(alpha, beta, folder, cli, daemon):
    job = beta.submit("steady", prints=logs.skyrl([0.5]))
    until(lambda: find_run(cli, job, lambda run: run["step"] == 1, "beta"))
    states = set()
    with Fleet(load_config(folder)) as fleet:
        fleet.listeners.append(
            lambda: states.update(run.lead.state for run in fleet.views["beta"].runs if run.lead.id == job)
        )
        fleet.start()
        until(lambda: fleet.views["beta"].loaded)

        with beta.without(daemon):
            until(lambda: fleet.views["beta"].error)
            stale = run_of(fleet, "beta", job)
            assert (stale.lead.state, stale.health.status, stale.step) == ("RUNNING", "unknown", 1)
            meanwhile = alpha.submit("meanwhile", "--hold")
            until(lambda: run_of(fleet, "alpha", meanwhile))

            answer = cli("jobs", "--json")
            assert answer.status == 3
            assert [(one["name"], one["ok"]) for one in answer.json["clusters"]] == [("alpha", True), ("beta", False)]
            listed = {(one["cluster"], one["id"]): (one["state"], one["stale"]) for one in answer.json["jobs"]}
            assert (listed["alpha", meanwhile], listed["beta", job]) == (("PENDING", False), ("RUNNING", True))

        until(lambda: fleet.views["beta"].ok)
    assert states == {"RUNNING"}


@every_transport
def test_a_killed_probe_restarts_on_the_open_connection_unseen(beta, folder):
    errors = []
    with Fleet(load_config(folder)) as fleet:
        fleet.listeners.append(lambda: errors.append(fleet.views["beta"].error))
        fleet.start()
        until(lambda: fleet.views["beta"].loaded)
        connection, sshd_log = fleet.watchers["beta"].connection, beta.lab / "beta" / "sshd.log"
        logins, probe = sshd_log.read_text().count("Accepted"), connection.about["pid"]

        os.kill(probe, signal.SIGKILL)

        job = beta.submit("after", "--hold")
        until(lambda: run_of(fleet, "beta", job) and connection.about["pid"] != probe)
        assert sshd_log.read_text().count("Accepted") == logins
    assert not any(errors)
