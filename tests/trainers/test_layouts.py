"""A plug-in's layout reaches every command that deals in checkpoints."""

import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from rlconsole.trainers.catalog import BUILT_IN, load_catalog
from tests.support import until
from tests.support.runs.finished_run import FLAGS, configure, tree
from tests.support.sites import checkouts
from tests.support.sites.host import Box

JOB = "swim"
# The reward peaks at step 30, whose snapshot is not sealed. Of the others, step 20 is best.
FISH = {step: {2: 5, 3: 9}.get((step + 9) // 10, 1) for step in range(1, 41)}
STEPS = "".join(f"OTTER {step} fish {fish}\n" for step, fish in FISH.items())
MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "trainer-files.md"


def plug_in(home, monkeypatch, target):
    entry_points = f"[rlconsole.trainers]\nplugged = {target}\n"
    checkouts.write(
        home / "site-packages" / "plugged-1.dist-info",
        {"METADATA": "Name: plugged\nVersion: 1\n", "entry_points.txt": entry_points},
    )
    monkeypatch.syspath_prepend(home / "site-packages")


def make_den(folder, name=JOB, actor="weights"):
    files = {"otter.json": json.dumps({"name": name, "pool.depth": 3}), "journal/progress.txt": STEPS}
    for step in (10, 20, 30, 40):
        net = f"snapshots/at-{step}/net"
        files |= {f"{net}/actor.otter": f"{actor} of {step}", f"{net}/shape.json": "{}", f"{net}/optimizer.state": "m"}
        if step != 30:
            files[f"snapshots/at-{step}/SEALED"] = ""
    checkouts.write(folder, files)
    return folder


@pytest.fixture
def box(home, folder, monkeypatch):
    plug_in(home, monkeypatch, "tests.trainers.otter:TRAINER")
    made = Box(home / "box")
    cluster = {"transport": "local", "poll_seconds": 0.3, **made.settings()}
    checkouts.write(folder, {"cluster_configs/gpubox.yaml": yaml.safe_dump(cluster)})
    configure(folder, hub={"kind": "folder", "path": str(home / "hub")}, model_repo="acme/{job}-{step}")
    yield made
    made.clear()


@pytest.fixture
def den(box):
    return make_den(box.folder / "dens" / JOB)


def clean(cli, den, *more):
    return cli("cleanup", "run", den, *FLAGS, "--yes", "--json", *more)


def test_best_passes_over_the_checkpoint_that_the_layout_says_is_not_whole(den, cli):
    found = cli("best", den, "--json").json
    assert (found["step"], found["path"]) == (20, f"{den}/snapshots/at-20/net")
    assert "it is not sealed" in cli("best", den).out


def test_sync_fetches_the_best_checkpoint_of_a_folder(den, cli, home):
    answer = cli("sync", f"gpubox:{den}", "--checkpoint", "best", "--into", home / "project")
    assert answer.status == 0, answer.err
    fetched = tree(home / "project")
    assert {name.partition(f"/{JOB}/")[2] for name in fetched} == {
        f"snapshots/at-20/net/{name}" for name in ("actor.otter", "shape.json", "optimizer.state")
    }
    assert b"weights of 20" in fetched.values()


def test_a_job_is_continued_from_its_best_or_latest_whole_checkpoint(box, den, cli):
    box.write("swim.sh", f'echo "Den: {den}"\ncat {den}/journal/progress.txt\necho "From: $CHECKPOINT"\n')
    keys = ["cluster=gpubox", f"script={box.folder}/swim.sh", f"folder={box.folder}"]
    job = "gpubox:" + cli("launch", "script", *keys, "--yes", "--json").json["job"]
    until(lambda: cli("best", job, "--json").json.get("step") == 20)

    latest = cli("launch", "--again", job, "--from", "latest", "--dry-run", "--json").json
    assert latest["values"]["checkpoint"] == f"{den}/snapshots/at-40/net"
    again = cli("launch", "--again", job, "--from", "best", "--yes", "--json").json
    until(lambda: f"From: {den}/snapshots/at-20/net" in cli("logs", f"gpubox:{again['job']}").out)


def test_a_cleanup_publishes_the_files_that_the_layout_names_and_deletes_the_folder(den, cli, home):
    checkouts.write(den, {"notes.md": "mine"})
    assert cli("cleanup", "plan", den, *FLAGS).out.count("notes.md") == 1
    answer = clean(cli, den, "--delete", JOB)
    assert answer.status == 0, answer.err
    published = tree(home / "hub" / "models" / "acme" / f"{JOB}-20")
    assert {name for name in published if "/" not in name} == {
        "README.md",
        "actor.otter",
        "shape.json",
        "rl_config.yaml",
    }
    assert published["actor.otter"] == b"weights of 20"
    assert published["training_logs/progress.txt"] == STEPS.encode()
    assert yaml.safe_load(published["rl_config.yaml"]) == {"pool": {"depth": 3}}
    assert b"reinforcement learning with Otter" in published["README.md"]
    assert "snapshots/, to resume from" in answer.err
    assert not den.exists()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda den: make_den(den / "other", "dive"), "a shared folder: besides swim it holds other"),
        (lambda den: make_den(den, ""), "names the run ''"),
        (lambda den: (den / "otter.json").unlink(), "not a SkyRL or Otter run"),
        (lambda den: make_den(den, actor="ghp_" + "L0g" * 12), "a changed byte would break the model"),
    ],
)
def test_a_cleanup_keeps_a_folder_that_it_cannot_answer_for(den, cli, home, spoil, words):
    spoil(den)
    before = tree(den)
    answer = clean(cli, den, "--delete", JOB)
    assert answer.status == 1
    assert words in answer.out + answer.err
    assert tree(den) == before
    assert not tree(home / "hub")


def test_the_manuals_layout_finds_checkpoints(home, cli, monkeypatch):
    parser, layout = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[:2]
    source = f"{parser}\n{layout}\nimport dataclasses\nTRAINER = dataclasses.replace(TRAINER, layout=MyLayout)\n"
    checkouts.write(home / "site-packages", {"laid_out.py": source})
    plug_in(home, monkeypatch, "laid_out:TRAINER")
    files = {"results.txt": "RESULT 1 0.1\nRESULT 2 0.2\nRESULT 3 0.9\n", "nets/1.pt": "a", "nets/2.pt": "b"}
    checkouts.write(home / "run", files | {"nets/3.pt": ""})
    assert cli("best", home / "run", "--json").json["path"] == str(home / "run" / "nets" / "2.pt")
    del sys.modules["laid_out"]


def test_a_trainer_that_replaces_a_built_in_one_keeps_its_layout(folder):
    checkouts.write(folder, {"trainers/skyrl.yaml": "marker: x\nreward: r\nstep: '(\\d+)'"})
    replaced = load_catalog(folder)["skyrl"]
    assert replaced.reward_keys == ("r",)
    assert replaced.layout is BUILT_IN["skyrl"].layout
