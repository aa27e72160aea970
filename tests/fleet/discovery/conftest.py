import pytest

from tests.support.runs.metric_files import QuietSite


@pytest.fixture
def site(home, folder, monkeypatch):
    return QuietSite(home, folder, monkeypatch)
