import pytest
import yaml

from tests.support import until
from tests.support.sites import checkouts
from tests.support.sites.checkouts import row_of
from tests.support.sites.host import Box, is_running


@pytest.fixture
def box(home, folder):
    made = Box(home / "box")
    cluster = {"transport": "local", "poll_seconds": 0.3, **made.settings()}
    config = {"ledger": {"path": str(checkouts.ledger(home / "ledger"))}}
    checkouts.write(
        folder, {"cluster_configs/gpubox.yaml": yaml.safe_dump(cluster), "config.yaml": yaml.safe_dump(config)}
    )
    yield made
    made.clear()


def test_brev_is_launched_only_by_name_and_is_then_followed_and_cancelled(box, home, cli):
    keys = [f"worktree={checkouts.moleworks(home / 'tree', box.folder)}", "python=/usr/bin/python3", "--yes", "--json"]
    assert cli("launch", "moleworks", *keys).status == 2
    assert cli("launch", "moleworks", "cluster=gpubox", *keys).json["violations"][0]["rule"] == "brev-by-name"

    answer = cli("launch", "moleworks-brev", *keys)
    assert (answer.status, answer.json["verdict"]) == (0, "verified"), answer.err
    assert "| gpubox | RUNNING | w1 |" in row_of(home / "ledger", answer.json["job"])
    pid = int((box.folder / "holders").read_text().split()[-1])
    cli("cancel", f"gpubox:{answer.json['job']}", "--yes")
    until(lambda: not is_running(pid))


def test_a_script_is_started_on_a_plain_host_that_is_named(box, home, cli):
    keys = ["script", f"script={box.folder}/train.sh", f"folder={box.folder}", "args=--run_name one", "--yes", "--json"]
    assert cli("launch", *keys).status == 2
    answer = cli("launch", *keys, "cluster=gpubox", "env.take=a", "gpu=a100", "time=5h")
    assert (answer.status, answer.json["verdict"]) == (0, "verified"), answer.err
    assert [one["rule"] for one in answer.json["warnings"]] == ["slurm-options", "real-run-wandb"]
    assert "RUNNING" in row_of(home / "ledger", answer.json["job"])
    cli("cancel", f"gpubox:{answer.json['job']}", "--yes")
    until(lambda: not is_running(box.pid("one")))
