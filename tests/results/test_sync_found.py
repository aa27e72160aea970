"""Runs whose logs name no folder."""

import os

import pytest

from tests.support.runs.metric_files import QuietSite
from tests.support.texts import logs

PRINTED = "".join(logs.rsl_rl(step, 0.5) for step in range(1, 4))


@pytest.fixture
def quiet(home, folder, monkeypatch):
    (folder / "config.yaml").write_text(f"results: {{folder: {home / 'project'}}}\n")
    return QuietSite(home, folder, monkeypatch)


def write(quiet, *names, ago=0):
    for name in names:
        os.utime(quiet.write(name, "x"), (quiet.now - ago,) * 2)


def fetched(cli, quiet, *words):
    """Each file's place here by its place there, without Slurm's logs."""
    answer = cli("sync", "site:1", "--json", *words)
    assert answer.status == 0, answer.err
    files = [file for file in answer.json["files"] if "slurm-" not in file["local"]]
    return {file["remote"].partition(f"{quiet.work}/")[2]: file["local"] for file in files}


@pytest.mark.parametrize("below", ["", "checkpoints/"])
def test_the_folder_of_a_runs_checkpoints_is_fetched_and_one_checkpoint_goes_to_the_same_place(cli, quiet, below):
    quiet.job(1, prints=PRINTED)
    own = {f"logs/dig/a/{name}" for name in (f"{below}model_2.pt", f"{below}model_3.pt", "params/agent.yaml")}
    write(quiet, *own, "logs/dig/notes.txt")
    whole = fetched(cli, quiet)
    assert whole.keys() == own
    latest = f"logs/dig/a/{below}model_3.pt"
    assert whole[latest].endswith(f"/dig/a/{below}model_3.pt")
    assert fetched(cli, quiet, "--checkpoint", "latest") == {latest: whole[latest]}


@pytest.mark.parametrize("beside", [".hydra/config.yaml", "checkpoints/model_3.pt"])
def test_the_folder_above_a_runs_metrics_is_fetched_and_not_its_sweeps(cli, quiet, beside):
    quiet.job(1)
    events = quiet.events("multirun/0/tb/PPO_1", 0.5)
    write(quiet, f"multirun/0/{beside}", "multirun/0/notes.txt", "multirun/multirun.yaml")
    names = (beside, "notes.txt", f"tb/PPO_1/{events.name}")
    assert fetched(cli, quiet).keys() == {f"multirun/0/{name}" for name in names}


@pytest.mark.parametrize(
    ("place", "other", "ago"),
    [("", "data.bin", 0), ("project/", "train.py", 9000), ("models/", "model_9.pt", 9000), ("out/", "model_9.pt", 0)],
    ids=["the working folder", "a project", "an earlier run", "a later run"],
)
def test_of_a_folder_that_is_not_its_alone_only_the_runs_own_files_are_fetched(cli, quiet, place, other, ago):
    quiet.job(1, began=3000, ended=2000, prints=PRINTED)
    write(quiet, f"{place}model_3.pt", ago=2500)
    write(quiet, place + other, ago=ago)
    os.utime(quiet.work / place, (quiet.now - 2500,) * 2)
    assert fetched(cli, quiet).keys() == {f"{place}model_3.pt"}
    assert "no folder to itself" in cli("sync", "site:1").err


def test_a_folder_that_holds_another_jobs_metrics_is_not_fetched(cli, quiet):
    quiet.job(1)
    quiet.job(2, nodes="g2")
    own = quiet.events("tb", 0.5)
    quiet.events("tb", 0.9, host="g2")
    assert fetched(cli, quiet).keys() == {f"tb/{own.name}"}


def test_checkpoints_outside_the_folder_that_the_log_names_are_fetched_too(cli, quiet):
    quiet.job(1, prints=f"Saving tensorboard log to {quiet.work}/logs/a\n{PRINTED}")
    write(quiet, "logs/a/notes.txt", "models/model_3.pt")
    whole = fetched(cli, quiet)
    assert whole.keys() == {"logs/a/notes.txt", "models/model_3.pt"}
    assert fetched(cli, quiet, "--checkpoint", "latest") == {"models/model_3.pt": whole["models/model_3.pt"]}
