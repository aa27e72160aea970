"""Jobs that stay alive and get nowhere."""

from tests.support import until
from tests.support.sites.lab_runs import find_run
from tests.support.texts.incidents import sample_incidents


def test_each_incident_raises_its_concern_alone_and_keeps_it_once_cancelled(alpha, cli):
    due = {
        alpha.submit(alpha.unique(row["concern"]), prints=row["path"].read_bytes()): row["concern"]
        for row in sample_incidents()
        if row["concern"]
    }
    assert len(due) >= 3

    def rules_once(job, state):
        run = until(lambda: find_run(cli, job, lambda run: run["state"] == state and run["concerns"]))
        return [concern["rule"] for concern in run["concerns"]]

    for job, rule in due.items():
        assert rules_once(job, "RUNNING") == [rule]
    alpha.run("scancel", *due)
    for job, rule in due.items():
        assert rules_once(job, "CANCELLED") == [rule]
