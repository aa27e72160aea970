import pytest


@pytest.fixture
def read(cli, home):
    def metrics(text, *flags):
        (home / "job.out").write_text(text)
        return cli("metrics", home / "job.out", "--json", *flags).json

    return metrics
