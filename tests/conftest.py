import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from hypothesis import HealthCheck, settings

from rlconsole import faults
from rlconsole.cli.main import main
from rlconsole.config.parts.results import ResultsSettings
from rlconsole.config.paths import config_folder
from rlconsole.config.settings import load_config
from rlconsole.demo.cast import STORIES
from rlconsole.demo.world import World
from rlconsole.fleet.fleet import Fleet
from tests.support.servers.hub_server import HubServer
from tests.support.servers.webhook import Webhook
from tests.support.sites import cleanup_site
from tests.support.sites.launch_site import Site

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
# In each test's new home, matplotlib would list the machine's fonts again, which takes seconds.
os.environ.setdefault("MPLCONFIGDIR", f"{tempfile.gettempdir()}/rlconsole-fonts-{os.getuid()}")
OUTSIDE = ("SSH_", "NO_COLOR", "WANDB_", "XDG_", "RLCONSOLE_CONFIG", "HF_", "HUGGING", "SUPABASE_", "DC_AGENT_")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the real user's configuration, state, keys or cluster."""
    for name in [name for name in os.environ if name.startswith(OUTSIDE)]:
        monkeypatch.delenv(name)
    (tmp_path / "slurm.conf").touch()
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("HOME", str(tmp_path))
    config_folder().mkdir(parents=True)
    return tmp_path


@pytest.fixture
def folder():
    return config_folder()


class Answer(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(capsys):
    def run(*words):
        capsys.readouterr()
        answer = Answer(main([str(word) for word in words]), *capsys.readouterr())
        assert answer.status != faults.EXIT_CODE, Path(answer.err.split()[-1]).read_text()
        return answer

    return run


@pytest.fixture
def fleet(folder):
    with Fleet(load_config(folder)) as opened:
        yield opened


@pytest.fixture
def world(tmp_path):
    """The demo's clusters, standing still until a test advances them."""
    return World(tmp_path / "demo")


@pytest.fixture
def hub(monkeypatch):
    with HubServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
        server.shutdown()


@pytest.fixture
def site(home, folder, cli):
    return cleanup_site.Site(home, folder, cli)


@pytest.fixture
def no_worker_outlives_its_test(home):
    yield
    for state in (home / ".local" / "state" / "rlconsole", home / "demo" / "state"):
        shutil.rmtree(state / "cleanups", ignore_errors=True)


@pytest.fixture
def launch_site(home, cli, monkeypatch):
    monkeypatch.setattr("rlconsole.demo.features.results.furnish", lambda folder, stories: ResultsSettings())
    made = Site(World(home / "demo", STORIES[:1]), cli)
    monkeypatch.setattr(
        "rlconsole.cli.configured.load_config", lambda _, read_only: replace(made.config, read_only=read_only)
    )
    monkeypatch.setattr("rlconsole.launch.submit.LOOK_AGAIN_SECONDS", 0.01)
    return made


@pytest.fixture
def configure_alerts(world, folder, webhook):
    (folder / "cluster_configs").mkdir()
    for cluster in world.config.clusters:
        values = {"transport": "local", "setup": cluster.setup, "poll_seconds": 1, "log_seconds": 0.5}
        (folder / "cluster_configs" / f"{cluster.name}.yaml").write_text(yaml.safe_dump(values))

    def write(more=None, **alerts):
        alerts = {"webhooks": [{"url": webhook.url}], "retry_seconds": 0.01, **alerts}
        (folder / "config.yaml").write_text(yaml.safe_dump({"alerts": alerts, **(more or {})}))
        return load_config(folder)

    write()
    return write
