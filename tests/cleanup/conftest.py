import shutil

import pytest

from rlconsole.cleanup.reports import reward_plot
from tests.support.cleanup_site import Site

PLOTS = {}


@pytest.fixture(autouse=True)
def each_plot_once(monkeypatch):
    """Drawing is a quarter of a cleanup, and the same curve gives the same bytes."""
    draw = reward_plot.write_plot

    def write(path, *curve):
        if repr(curve) not in PLOTS:
            draw(path, *curve)
            PLOTS[repr(curve)] = path.read_bytes()
        path.write_bytes(PLOTS[repr(curve)])

    monkeypatch.setattr(reward_plot, "write_plot", write)


@pytest.fixture
def site(home, folder, cli):
    return Site(home, folder, cli)


@pytest.fixture
def hosted(home, folder, cli, hub):
    """The same, with the real Hub client, and shards that take several parts."""
    site = Site(home, folder, cli, shard_bytes=2_500_000)
    site.configure(hub={"kind": "huggingface"})
    return site


@pytest.fixture
def no_worker_outlives_its_test(home):
    yield
    for state in (home / ".local" / "state" / "rlconsole", home / "demo" / "state"):
        shutil.rmtree(state / "cleanups", ignore_errors=True)
