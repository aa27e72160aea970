"""Pruning over SSH, with nothing installed on the cluster and real jobs in its queue."""

import os
import shutil

import pytest

from tests.support.runs import saved_runs


@pytest.mark.parametrize("transport", ["asyncssh", "openssh"])
def test_a_prune_over_ssh_keeps_what_a_held_job_names(alpha, folder, cli):
    alpha.configure(folder, python=os.environ.get("RLCONSOLE_OLD_PYTHON", "python3"))
    root = alpha.folder / "läufe" / "ppo"
    saved = saved_runs.verl_run(root)
    saved_runs.age(root)
    for path in (root, *root.rglob("*")):
        if path != saved[40]:
            shutil.chown(path, "rllab")
    job = alpha.submit("eval", "--hold", then=f"cd {root}\npython eval.py checkpoints/global_step_20/actor")
    answer = cli("prune", f"alpha:{root}", "--delete", "ppo", "--json")
    assert answer.status == 0, answer.err
    why = {entry["step"]: entry["why"] for entry in answer.json["keep"]}
    assert f"alpha:{job} " in why[20] and "another user's" in why[40]
    assert [step for step, path in saved.items() if path.exists()] == [20, 30, 40, 50]
