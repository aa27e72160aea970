import contextlib
import subprocess

import pytest

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.host import scheduler as host
from rlconsole.config.settings import load_config
from rlconsole.errors import Refused
from tests.support import until
from tests.support.sites.host import Box, is_running


@pytest.fixture
def box(alpha, folder):
    made = Box(alpha.folder)
    alpha.configure(folder, **made.settings())
    yield made
    made.clear()


@pytest.mark.parametrize("transport", ["asyncssh", "openssh"])
def test_a_plain_host_s_run_is_started_followed_and_cancelled(box, folder, cli):
    with open(box.folder / "theirs.log", "w") as log:  # the tests do not run as the lab's account
        theirs = subprocess.Popen(box.trainer("theirs"), cwd=box.folder, stdout=log)
    with contextlib.closing(Connection(load_config(folder).clusters[0])) as connection:
        job = host.start(connection, "dig", str(box.folder), box.trainer("dig"), {"take": "b"}, "dig.log", "token")
        with pytest.raises(Refused, match="No process of yours"):
            host.adopt(connection, theirs.pid, "theirs")
    pids = box.pid("dig"), box.pid("dig", "child")

    gate = cli("gate", f"alpha:{job}", "--wait", "--timeout", "1m", "--json")
    assert (gate.status, gate.json["process"]["gpu"]) == (0, "holds GPU 1 (NVIDIA L40S)")
    assert [(run["name"], run["state"], run["step"]) for run in cli("runs", "--json").json["runs"]] == [
        ("dig", "RUNNING", 2)
    ]
    assert "Learning iteration 2/100" in cli("logs", "dig").out
    assert cli("capacity").out.split()[-4:] == ["NVIDIA", "L40S", "1", "2"]

    assert cli("--read-only", "cancel", "dig", "--yes").status == 1
    assert all(map(is_running, pids))
    assert cli("cancel", "dig", "--yes").status == 0
    until(lambda: cli("gate", "dig", "--json").json["label"] == "CANCELLED_PRUNED")
    assert not any(map(is_running, pids))
    assert theirs.poll() is None
    box.end("theirs", 0)
    theirs.wait()
