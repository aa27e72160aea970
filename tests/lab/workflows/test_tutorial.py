"""The tutorial's commands, typed one after another into a shell on the lab."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, until
from tests.support.driving.tmux import Pane

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
HOSTED = "ntfys://ntfy.sh/YOUR-TOPIC"


@pytest.fixture
def transport():
    return "local"


@pytest.mark.timeout(600)
def test_every_command_of_the_tutorial_does_what_it_says(alpha, folder, home, webhook):
    (folder / "cluster_configs" / "alpha.yaml").unlink()  # a login node needs none
    commands = iter(line for block in re.findall(r"(?s)```sh\n(.*?)```", PAGE) for line in block.splitlines())
    phone = f"ntfy://127.0.0.1:{webhook.server_port}/topic?mode=private"
    uv = Path(sys.executable).parent / "uv"
    (home / "bin").mkdir()
    (home / "bin" / "uv").symlink_to(uv)
    variables = {
        "PATH": f"{home}/.local/bin:{home}/bin:/usr/bin:/bin",
        "SLURM_CONF": str(alpha.lab / "alpha" / "slurm.conf"),
        "UV_PYTHON": sys.executable,
        "PYTHONPATH": "",
        "PS1": "status $? $ ",
    }
    with Pane(["env", "-C", ROOT, "sh"], size=(140, 50), **variables) as pane:

        def start(beginning):
            command = next(commands)
            assert command.startswith(beginning)
            pane.type("clear")
            until(lambda: pane.text().strip() == "status 0 $", describe=pane.text)
            pane.type(command.replace(HOSTED, phone))

        def end(*texts, statuses="0"):
            until(lambda: re.search(r"\nstatus \d+ \$$", pane.text().strip()), seconds=170, describe=pane.text)
            shown = pane.text().strip()
            assert re.search(rf"status [{statuses}] \$$", shown) and all(text in shown for text in texts), shown

        def run(beginning, *texts):
            start(beginning)
            end(*texts)

        def messages():
            return " ".join(body["message"] for body in webhook.received)

        pane.type("PS1='status $? $ '")
        run("uv tool install")
        start("rlconsole demo")
        pane.see("need you", "verified")
        pane.press("q")
        end()

        run("mkdir")
        run("sbatch", "Submitted batch job")
        job = re.search(r"Submitted batch job (\d+)", pane.text())[1]
        run("rlconsole gate", "verified", "step=")
        start("rlconsole")
        pane.see("bandit")
        pane.press("/")
        pane.type("bandit")
        pane.press("]")
        pane.see("EMA", "the reward is mean_reward")
        pane.press("q")
        end()

        alpha.wait_for(job, "COMPLETED")
        [settings] = re.findall(r"(?s)```yaml\n(.*?)```", PAGE)
        (folder / "config.yaml").write_text(settings)
        run(f"export PHONE={HOSTED}")
        run("rlconsole alerts --test")
        assert len(webhook.received) == 1
        start("rlconsole watch --once")
        end(statuses="01")  # 1 says that an alert is open, and other tests' jobs fail on this cluster
        assert "step 50" in messages()

        checkpoints = home / "bandit" / "checkpoints"
        run("rlconsole prune bandit --dry-run", "model_100.pkl", "best")
        assert len(os.listdir(checkpoints)) == 10
        start("rlconsole prune bandit")
        pane.see("Type")
        pane.type("bandit")
        end()
        until(lambda: len(os.listdir(checkpoints)) <= 2)
        assert "model_100.pkl" in os.listdir(checkpoints)
    assert list(commands) == []
