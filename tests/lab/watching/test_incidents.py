"""Each incident among the samples, printed by a real job."""

import re

from tests.support import until
from tests.support.texts.incidents import ECC, sample_incidents


def submit(cluster, row):
    then = "sleep 600" if row["exit"] == "hang" else f"exit {row['exit']}"
    return cluster.submit(cluster.unique(row["path"].stem), prints=row["path"].read_bytes(), then=then)


def wrong_answers(row, gate, concerns):
    wrong = {}
    for column in ("verdict", "cause", "blame"):
        if row[column] and (gate[column] or "none") != row[column]:
            wrong[column] = gate[column]
    for column in ("headline", "fix"):
        if row[column] and not re.search(row[column], gate[column] or ""):
            wrong[column] = gate[column]
    if concerns != row["concern"].split():
        wrong["concern"] = concerns
    return wrong


def test_every_incident_gets_each_of_its_answers(alpha, cli):
    rows = {submit(alpha, row): row for row in sample_incidents()}
    for job, row in rows.items():
        alpha.wait_for(job, {"hang": "RUNNING", "0": "COMPLETED"}.get(row["exit"], "FAILED"))
    wrong = {row["file"]: (job, row) for job, row in rows.items()}
    seen = {}

    def all_are_right():
        runs = {run["jobs"][0]: run for run in cli("runs", "--json").json["runs"]}
        for name, (job, row) in list(wrong.items()):
            gate = cli("gate", f"alpha:{job}", "--json").json
            seen[name] = wrong_answers(row, gate, [concern["rule"] for concern in runs[job]["concerns"]])
            if not seen[name]:
                del wrong[name]
        return not wrong

    until(all_are_right, describe=lambda: {name: seen[name] for name in wrong})


def test_a_node_with_two_faults_is_pointed_out_with_its_evidence(alpha, cli):
    jobs = [alpha.submit(alpha.unique(name), prints=ECC, then="exit 1") for name in ("first", "second")]
    for job in jobs:
        alpha.wait_for(job, "FAILED")

    answer = cli("nodes", "--json")

    (faulty,) = answer.json["nodes"]
    assert (answer.status, faulty["node"]) == (1, "alpha-n1")
    assert set(jobs) <= {fault["job"] for fault in faulty["faults"]}
    assert f"Job {jobs[0]} ({alpha.unique('first')})" in cli("nodes").out
    alerts = [alert["message"] for alert in cli("alerts", "--json").json["alerts"] if alert["job"] in jobs]
    assert [message.endswith("(a fault of the infrastructure, on alpha-n1)") for message in alerts] == [True, True]
    assert "--exclude=alpha-n1" in cli("gate", f"alpha:{jobs[0]}", "--json").json["fix"]
