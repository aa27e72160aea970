"""Takes a real training through the wizard over SSH, and loads the model from the loopback Hub by its card's code."""

import os
import re
import subprocess
from pathlib import Path

from tests.support import RLCONSOLE, until
from tests.support.driving.tmux import Pane
from tests.support.runs.finished_run import configure, rows
from tests.support.servers.hub_server import TOKEN
from tests.support.sites.lab_worker import dependencies, lab_accounts_python

SAME_WEIGHTS = """
import torch
assert ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)
"""
# For each trainer, what comes before the card's code and what follows it. `original` is a copy of the checkpoint.
AROUND_THE_CARD = {
    "sb3": (
        "",
        """
before = PPO.load(original)
assert before.policy.optimizer.state and not model.policy.optimizer.state
assert model.predict([0, 0, 0, 0])[0] in (0, 1)
ours, theirs = model.policy.state_dict(), before.policy.state_dict()
""",
    ),
    "trl": (
        "",
        """
assert model.generate(tokenizer("b c", return_tensors="pt").input_ids, max_new_tokens=4).shape[1] > 2
ours, theirs = model.state_dict(), AutoModelForCausalLM.from_pretrained(original).state_dict()
""",
    ),
    "rsl_rl": (
        """
exec(open(scripts + "/point_mass.py").read().partition("torch.manual_seed")[0])
runner = OnPolicyRunner(Points(), CONFIG)
""",
        """
before = torch.load(original)
assert before["optimizer_state_dict"]["state"] and not runner.alg.optimizer.state
ours, theirs = policy.state_dict(), before["actor_state_dict"]
""",
    ),
}


class Publisher:
    """A laptop's console, with a worker on the cluster."""

    def __init__(self, cluster, hub, folder, environment):
        self._hub = hub
        self._folder = folder
        self._environment = environment
        variables = f"PYTHONPATH={dependencies(cluster.folder.parent)} PIP_NO_INDEX=1"
        setup = f"export {variables} HF_ENDPOINT={hub.url} HF_TOKEN_PATH={cluster.file(TOKEN)}"
        worker = {"folder": f"{cluster.folder}.worker", "python": lab_accounts_python(cluster), "setup": setup}
        state = cluster.folder.with_suffix(".own") / "state"
        cluster.configure(folder, setup=f"export XDG_STATE_HOME={state}", worker=worker, poll_seconds=5, log_seconds=5)
        configure(folder)
        self._places = {"RLCONSOLE_CONFIG": str(folder), "XDG_STATE_HOME": str(folder / "state")}
        installing = [*RLCONSOLE, "cluster", "setup", cluster.name, "--yes"]
        subprocess.run(installing, env=os.environ | self._places, check=True, stdout=subprocess.DEVNULL)

    def _through_the_wizard(self, job):
        with Pane(RLCONSOLE, size=(120, 36), **self._places) as pane:
            pane.see("rlconsole")
            pane.press("/")
            pane.type(job.trainer + " !cartpole")
            pane.see("c clean")
            pane.press("c")
            pane.see("enter review", "✔ Hub")
            pane.press("Enter")
            pane.see("v card")
            pane.press("v")
            pane.see("Model card", "## How to load it")
            pane.press("Escape")
            until(lambda: "Model card" not in pane.text(), describe=pane.text)
            pane.press("p")
            pane.see("n  No")
            pane.press("y")
            screen = pane.see_any("enter delete", "r retry")
            assert "enter delete" in screen, screen
            pane.press("Enter")
            pane.type(re.search(r"Type (\S+) to delete", pane.see("to delete this on"))[1])
            pane.see("Published, verified and deleted.")

    def _load(self, job, card, original):
        before, after = AROUND_THE_CARD[job.trainer]
        scripts = str(Path(__file__).with_name("scripts"))
        given = f"original = {str(original)!r}\nscripts = {scripts!r}"
        code = "\n".join([given, before, re.search(r"(?s)```python\n(.*?)```", card)[1], after, SAME_WEIGHTS])
        variables = {"HF_HOME": str(self._folder / "hf"), "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONPATH": scripts}
        variables["PYTHONPYCACHEPREFIX"] = str(self._environment / "bytecode")
        environment = os.environ | self._hub.environment() | variables
        subprocess.run([self._environment / "bin" / "python", "-B", "-c", code], env=environment, check=True)

    def check(self, job, own):
        """Gives the model's repo."""
        saves = Path(own.checkpoints[max(own.checkpoints)]).parent
        copy = self._folder / f"saves of {job.id}"
        subprocess.run(["cp", "-a", saves, copy], check=True)
        earlier = set(self._hub.repos)
        self._through_the_wizard(job)
        repos = dict(set(self._hub.repos) - earlier)
        files = self._hub.files(repos["model"])
        card = files["README.md"].decode()
        step = int(re.search(r"after (\d+) steps", card)[1])
        assert not saves.exists()
        assert not [name for name in files if re.search("optimizer|scheduler|rng_state|training_args", name)], files
        assert "in 1 Slurm job" in card, card
        self._load(job, card, copy / Path(own.checkpoints[step]).name)
        dumped = rows(self._hub.files(repos["dataset"], "dataset")) if "dataset" in repos else []
        published = sorted([row["step"], row["prompt"], row["response"], row["reward"]] for row in dumped)
        assert published == sorted([step, *rollout] for step, all_of in own.rollouts.items() for rollout in all_of)
        return repos["model"]
