import pytest

from tests.support.runs.finished_run import tree


class Desk:
    """Cleans up any folder at a site whose hub is a folder."""

    def __init__(self, site, cli, home):
        self.site = site
        self.cli = cli
        self.run = home / "runs" / "walk"
        self.configure()

    def configure(self, **more):
        repos = {"model_repo": "acme/{job}-{step}-{size}", "trace_repo": "acme/{job}"}
        self.site.configure(**repos | {"registry": {"kind": "none"}} | more)

    def plan(self, *more):
        return self.cli("cleanup", "plan", self.run, "--json", *more)

    def publish(self, *more):
        return self.cli("cleanup", "run", self.run, "--yes", "--json", *more)

    def clean(self, *more):
        return self.publish("--delete", "walk", *more)

    @property
    def model(self):
        (repo,) = (self.site.hub / "models" / "acme").iterdir()
        return repo

    @property
    def published(self):
        return tree(self.model)

    @property
    def traces(self):
        return tree(self.site.hub / "datasets" / "acme" / "walk")


@pytest.fixture
def desk(site, cli, home):
    return Desk(site, cli, home)
