import os

import pytest

from rlconsole.cleanup.registry import Model
from tests.support.servers.registry import VARIABLES, LabRegistry, SqliteRegistry, unique


@pytest.fixture(autouse=True)
def use(monkeypatch):
    """Clears the real user's keys and proxies, and gives a way to set others."""
    for name in [name for name in os.environ if name in VARIABLES or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("postgrest._sync.request_builder.get_retry_delay", lambda attempt: 0)
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


@pytest.fixture
def file(tmp_path):
    return SqliteRegistry(tmp_path / "new folder?" / "registry.db")


@pytest.fixture
def lab(use):
    use((started := LabRegistry()).environment())
    return started


@pytest.fixture
def name():
    return unique("org/job")


@pytest.fixture
def model(name):
    repo, links = f"{name}-30-8B", ("https://wandb.example/run", "https://hub.example/traces")
    base, data = unique("base/model"), (unique("data/set"),)
    return Model(repo, f"https://hub.example/{repo}", base, data, 1.7e9 + 0.25, 1.8e9, *links, "", 8, 30, "job")
