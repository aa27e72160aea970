import yaml

from tests.support import until
from tests.support.texts import logs

HEADER = "| Job ID | run_name | State |\n|---|---|---|\n"


def test_a_hand_written_ledger_on_the_cluster_is_made_true(alpha, folder, cli):
    names = {kind: alpha.unique(kind) for kind in ("live", "crashed", "cancelled", "timed", "old")}
    jobs = {
        "timed": alpha.submit(names["timed"], "--time=1", prints=logs.skyrl([0.5])),
        "live": alpha.submit(names["live"]),
        "crashed": alpha.submit(names["crashed"], prints=logs.traceback("torch.OutOfMemoryError: CUDA"), then="exit 1"),
        "cancelled": alpha.submit(names["cancelled"], "--hold"),
        "old": alpha.submit(names["old"], then="exit 1"),
    }
    successor = alpha.submit(names["old"], f"--dependency=afterany:{jobs['old']}")
    alpha.run("scancel", jobs["cancelled"])
    rows = [
        f"| `{job}` | {names[kind]} | {'PENDING' if kind == 'live' else 'RUNNING'} |\n" for kind, job in jobs.items()
    ]
    running, unknown = alpha.folder / "running.md", "| 9999999 | lost | RUNNING |\n"
    running.write_text(HEADER + "".join(rows) + unknown)
    running.chmod(0o666)
    ledger = {"path": str(alpha.folder), "cluster": "alpha", "runs": ["none of the other tests'"]}
    # With so short a history, the ended jobs have to be looked up as weeks-old ones are.
    (folder / "config.yaml").write_text(yaml.safe_dump({"ledger": ledger, "history_days": 1e-6}))
    until(lambda: "TIMEOUT" in alpha.run("sacct", "-X", "-j", jobs["timed"]), seconds=170)

    answer = cli("ledger", "diff", "--json")
    assert (answer.status, [one["job"] for one in answer.json["unverified"]]) == (1, ["9999999"])
    assert running.read_text() == HEADER + "".join(rows) + unknown
    assert cli("ledger", "apply", "--yes", "--json").json["diff"] == answer.json["diff"]

    moved_on = f"| `{jobs['old']}`, `{successor}` | {names['old']} | RUNNING |\n"
    assert running.read_text() == HEADER + rows[1].replace("PENDING", "RUNNING") + moved_on + unknown
    labels = {"timed": "TIMEOUT_COMPLETE", "crashed": "FAILED_RESOURCE", "cancelled": "CANCELLED_PRUNED"}
    assert (
        (alpha.folder / "done.md")
        .read_text()
        .endswith("".join(f"| `{jobs[kind]}` | {names[kind]} | {label} |\n" for kind, label in labels.items()))
    )
    assert "| reward/avg_raw_reward | 0.5 |" in next((alpha.folder / "archive").glob("timed*")).read_text()
    again = cli("ledger", "diff", "--json")
    assert (again.status, again.json["changes"]) == (0, [])
