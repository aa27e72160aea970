import pytest

from rlconsole.cleanup.reports import reward_plot
from tests.support.sites.cleanup_site import Site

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
def hosted(home, folder, cli, hub):
    """The same, with the real Hub client, and shards that take several parts."""
    site = Site(home, folder, cli, shard_bytes=2_500_000)
    site.configure(hub={"kind": "huggingface"})
    return site
