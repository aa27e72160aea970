import os

import pytest

from tests.support import unavailable
from tests.support.sites.lab import Cluster


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # Tests that take beta's daemons away run one after another. The rest share alpha.
    for item in items:
        if "beta" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("beta"))


@pytest.fixture
def transport():
    return "asyncssh"


def _cluster(name, transport, folder):
    if not os.environ.get("RLCONSOLE_LAB"):
        unavailable("no Slurm lab: as root, run '.ci/slurm-lab up DIR' and set RLCONSOLE_LAB=DIR")
    cluster = Cluster(os.environ["RLCONSOLE_LAB"], name, transport)
    cluster.configure(folder)
    yield cluster
    cluster.clear()


@pytest.fixture
def alpha(transport, folder):
    yield from _cluster("alpha", transport, folder)


@pytest.fixture
def beta(transport, folder):
    yield from _cluster("beta", transport, folder)
