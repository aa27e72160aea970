"""W&B's real client, against a loopback server: how its history is paged, and how its host is found."""

import subprocess
import sys

import pytest

from tests.support.servers.wandb_server import WandbServer

RUN, KEY = "wandb:team/project/ab12", "0" * 40


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.delenv("NETRC", raising=False)
    with WandbServer() as started:
        started.rows = [{"reward/episode_return": 0.5}]
        yield started
        started.shutdown()


@pytest.mark.parametrize(
    "steps",
    [range(0, 100_000_000, 1_000_000), [*range(2100), 10**12], [0, *range(10**8, 10**8 + 50)]],
    ids=["sparse", "dense and then far", "far and then dense"],
)
def test_every_row_comes_in_a_few_pages_however_its_steps_are_spread(cli, server, monkeypatch, steps):
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    server.steps, server.rows = steps, [{"reward/episode_return": index} for index in range(len(steps))]
    found = cli("metrics", RUN, "--json").json["points"]
    assert [(point["step"], point["reward"]) for point in found] == [(step, index) for index, step in enumerate(steps)]
    assert len(server.pages) <= 15


def test_the_host_of_wandb_login_is_used_and_another_hosts_key_is_not(cli, server, home):
    login = [sys.executable, "-m", "wandb", "login", "--host", server.url, KEY]
    subprocess.run(login, cwd=home, check=True, capture_output=True)
    assert len(cli("metrics", RUN, "--json").json["points"]) == 1

    (home / ".netrc").write_text(f"machine elsewhere.invalid login user password {KEY}\n")
    server.queries.clear()
    assert "WANDB_API_KEY" in cli("metrics", "wandb:team/project/other").err
    assert not server.queries
