import contextlib
import random
import threading

import pytest

from rlconsole.config.settings import load_config
from rlconsole.errors import Unreachable
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import references
from rlconsole.results.fetching import sync
from tests.support import until
from tests.support.runs.synced_files import contents
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs


@pytest.mark.parametrize("transport", ["auto", "asyncssh", "openssh"])
def test_a_sync_that_is_cut_off_goes_on_where_it_stopped(beta, folder, home, cli):
    name = f"2026-03-30_22-10-27_{beta.unique('dig')}"
    remote = beta.folder / "rsl_rl" / "dig" / name
    remote.mkdir(parents=True)
    (remote / "model_0.pt").write_bytes(random.Random(0).randbytes(6 << 20))
    (remote / "model_1.pt").write_bytes(b"weights")
    # As in a container, the log names a path that the login node does not have.
    printed = f"Storing git diff for 'm' in: /workspace/logs/rsl_rl/dig/{name}/git/m.diff\n" + logs.rsl_rl(1, 2)
    job = beta.submit("training", "-e", "%j.err", prints=printed)
    until(lambda: find_run(cli, job, lambda run: run["step"] == 1, "beta"))
    (folder / "config.yaml").write_text(f"results: {{folder: {home}}}")
    local, progress = home / "logs" / "rsl_rl" / "dig" / name, sync.SyncProgress()

    with Fleet(load_config(folder)) as fleet, contextlib.ExitStack() as outage:
        cuts = [beta.without("sshd")]

        def cut():
            if progress.received > 1 << 20 and cuts:
                outage.enter_context(cuts.pop())

        plan = sync.of_run(fleet, references.find_one(fleet, f"beta:{job}"))
        with pytest.raises(Unreachable, match="goes on where this stopped"):
            sync.fetch([plan], progress, threading.Event(), tell=cut)
        assert not (local / "model_0.pt").exists()

    answer = cli("sync", name, "--json")
    assert (answer.status, answer.json["received"]) == (0, plan.size - progress.received)
    assert contents(local) == contents(remote)
    assert contents(home / "logs" / "slurm") == {f"slurm-{job}.out": printed.encode(), f"slurm-{job}.err": b""}
    (row,) = cli("sweep", f"beta:*{name[-10:]}", "--json").json["runs"]
    assert (row["state"], row["iteration"], row["saves"]) == ("RUNNING", 1, 2)
