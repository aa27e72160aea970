import random

import pytest
import yaml

from tests.support.runs.synced_files import NAME
from tests.support.texts import logs


class Site:
    """A cluster on this machine with run folders, and a project folder to fetch them to."""

    def __init__(self, home, folder):
        self.remote, self.project, self._folder = home / "scratch" / "rsl_rl" / "dig", home / "project", folder
        self.project.mkdir()
        (folder / "cluster_configs").mkdir()
        (folder / "cluster_configs" / "far.yaml").write_text("transport: local\n")
        self.configure()

    def configure(self, ledger=None, **results):
        settings = {"results": {"folder": str(self.project), **results}, "ledger": ledger}
        (self._folder / "config.yaml").write_text(yaml.safe_dump(settings))

    def run(self, name=NAME, rewards=(1, 5, 9, 2, 2), hours=24, skills=None):
        folder = self.remote / name
        (folder / "params").mkdir(parents=True)
        (folder / "params" / "agent.yaml").write_text("seed: 201\n")
        seconds = hours * 3600 / len(rewards)
        (folder / "train.log").write_text("".join(logs.rsl_rl(*one, seconds=seconds) for one in enumerate(rewards)))
        for step, skill in (skills or dict.fromkeys(range(len(rewards)), 0.5)).items():
            (folder / f"model_{step}.pt").write_bytes(f"{skill}\n".encode() + random.Random(name).randbytes(99 + step))
        return folder

    def local(self, name=NAME):
        return self.project / "logs" / "rsl_rl" / "dig" / name


@pytest.fixture
def site(home, folder):
    return Site(home, folder)
