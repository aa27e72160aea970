"""What is on the hub or in the folder is never lost without a word."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from rlconsole.cleanup.hubs.base import FileHash
from rlconsole.cleanup.steps.overwrite_policy import SentFiles
from rlconsole.demo.trials import write_trial
from tests.support.runs.experiment import SHARDS
from tests.support.runs.finished_run import FinishedRun, leaked, rows
from tests.support.sites.cleanup_site import statuses


def needs_overwrite(site, text):
    before, answer = (site.published, site.traces), site.clean()
    assert (answer.status, (site.published, site.traces), site.root.exists()) == (1, before, True)
    assert text in answer.err and "--overwrite" in answer.err


def test_a_relaunch_at_the_same_path_is_another_run(site):
    site.publish()
    shutil.rmtree(site.root)
    FinishedRun(site.root.parent, trials=9, shard_bytes=900)
    site.log.write_text(site.log.read_text().replace("2026-0", "2027-0"))
    needs_overwrite(site, "holds other weights")
    answer = site.publish("--model-repo", "acme/second")
    assert (statuses(answer)["traces"], len(rows(site.traces))) == ("failed", 7)
    assert "holds 7 rows, and this run has 9" in answer.err
    assert not site.registry.rows("models", name="acme/second") and not (site.hub / "models/acme/second").exists()
    assert site.publish("--model-repo", "acme/second", "--trace-repo", "acme-traces/second").json["complete"]
    assert site.registry.rows("models", name="acme/second")[0]["training_start"].startswith("2027")
    assert site.publish("--overwrite").json["complete"]


def test_a_dataset_may_grow_but_loses_no_trial_unasked(site):
    site.publish()
    write_trial(site.trials, 7)
    assert site.publish().json["complete"]
    assert "it already has 1 Parquet file" in site.plan().out
    shutil.rmtree(min(site.trials.iterdir()))
    write_trial(site.trials, 8)
    needs_overwrite(site, "1 published trial would be dropped")


def test_an_edit_on_the_hub_is_not_reverted_unasked(hosted, hub):
    hosted.publish()
    hub.files(hosted.model)["config.json"] = hub.files(hosted.dataset, "dataset")["README.md"] = b"edited"
    answer = hosted.clean()
    assert (answer.status, hub.files(hosted.model)["config.json"]) == (1, b"edited")
    assert "config.json: changed there since it was sent" in answer.err
    answer = hosted.publish("--overwrite")
    assert answer.json["complete"] and "README.md: changed there since it was sent" in answer.err


@pytest.mark.parametrize(
    ("local", "remote", "asked"),
    [
        ({}, {SHARDS[0]: 1}, []),
        ({}, dict.fromkeys(SHARDS, 1), SHARDS),
        ({}, {"a.out": 6}, ["a.out"]),
        ({"a.out": 6}, {}, []),
        ({"a.out": 4}, {}, ["a.out"]),
        ({}, {"old.parquet": 1, "notes.md": 1}, ["old.parquet"]),
    ],
)
def test_after_verification_only_growth_and_a_damaged_shard_pass_unasked(local, remote, asked):
    sent = dict.fromkeys([*SHARDS, "a.out"], 5)

    def digests(sizes):
        return {name: FileHash(size, f"{name}{size}") for name, size in (sent | sizes).items()}

    claim = SentFiles("run", verified=list(sent))
    claim.add(digests({}))
    assert list(claim.objections(digests(local), digests(remote))) == asked


@pytest.mark.parametrize("name", ["result.json", "trajectory.json"])
def test_a_trial_that_the_file_system_refuses_is_never_given_up(site, monkeypatch, name):
    trial = min(site.trials.iterdir())
    if name == "result.json":  # its other damage must not hide the refusal
        (trial / "agent" / "trajectory.json").write_text("{")

    def refusing(path, *words, real=os.open, **options):
        if os.path.basename(path) == name and Path(path).is_relative_to(trial):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return real(path, *words, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing)
        for answer in (site.clean(), site.clean()):
            assert (answer.status, site.traces) == (1, {}) and f"cannot be read, such as {trial.name}" in answer.err
    assert site.publish().json["complete"]


def test_every_log_is_published_and_all_else_is_named_before_the_deletion(site, home):
    logs = ["slurm-5.err", "logs/job-a_trace_upload.log", "debug.log", "job-a/debug.log", "logs/debug.log"]
    extras = ["notes.txt", "logs/plot.png", "job-a/analysis/a.ipynb", "job-a/checkpoints/best.pt", "wandb/run/x"]
    for name in (*logs, *extras, "exports/global_step_3/x", "job-a/exports/global_step_10/policy/.env"):
        (site.root / name).parent.mkdir(parents=True, exist_ok=True)
        (site.root / name).write_text(name)
    (given := home / "job-a_98.out").write_text("an earlier link")
    answer = site.clean("--logs", given)
    assert answer.json["deleted"] and not leaked(site.published)
    assert {*logs, "an earlier link"} <= {data.decode(errors="replace") for data in site.published.values()}
    assert "training_logs/job-a_99.out" in site.published
    question = answer.err.partition("for good?")[2]
    named = ("notes.txt", "logs/plot.png", "job-a/analysis/", "best.pt", "wandb/", "exports/global_step_3/", ".env")
    assert [name for name in named if name not in question] == [] and "debug.log" not in question


def test_a_run_with_no_log_is_complete_only_once_they_are_given_up(site):
    assert "the run has logs" in site.plan("--skip", "logs").err
    site.log.unlink()
    answer = site.clean("--step", 10)
    assert (answer.status, answer.json["artifacts"]["training_logs"], site.root.exists()) == (1, "absent", True)
    assert "--skip logs" in answer.err
    answer = site.publish("--step", 10, "--skip", "logs")
    assert (answer.json["complete"], answer.json["artifacts"]["training_logs"]) == (True, "not_applicable")
