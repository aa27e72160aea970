import pytest

from tests.support.runs import saved_runs


@pytest.fixture
def queue(home, folder):
    return saved_runs.Queue(home, folder)


@pytest.fixture
def root(home):
    return home / "runs" / "ppo"


@pytest.fixture
def saved(queue, root):
    made = saved_runs.verl_run(root)
    saved_runs.age(root)
    return made


@pytest.fixture
def kept(cli, root):
    """The steps that a dry run keeps, each with why."""

    def ask(*words, target=root):
        answer = cli("prune", target, "--dry-run", "--json", *words)
        assert answer.status == 0, answer.err
        return {entry["step"]: entry["why"] for entry in answer.json["keep"]}

    return ask
