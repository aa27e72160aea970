import csv
import io
import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rlconsole.cleanup.hubs import open_hub
from rlconsole.cleanup.state.journal import record_text
from rlconsole.cleanup.steps import verify
from rlconsole.cleanup.traces import job_array, trace_shards
from rlconsole.cleanup.traces.trial_list import list_trials
from rlconsole.config.formats.schema import build
from rlconsole.config.parts.publish import HubSettings
from rlconsole.demo.trials import write_trial
from tests.support.runs.finished_run import KEYS, leaked, rows, tree


def splits(files):
    """The rows of each split, as the card tells a reader to load them."""
    (config,) = yaml.safe_load(files["README.md"].split(b"---")[1])["configs"]
    return {entry["split"]: rows({name: files[name] for name in entry["path"]}) for entry in config["data_files"]}


def add_trials(folder, count):
    return [write_trial(folder, number, reward=0.25) for number in range(count)]


def test_nested_trials_are_planned_published_counted_and_verified_as_their_own_split(site, monkeypatch):
    monkeypatch.setattr(trace_shards, "TRIALS_A_SHARD", 5)
    add_trials(site.trials / "eval_sessions" / "step-5", 4)
    add_trials(site.trials / "eval_sessions" / "step-10", 4)
    add_trials(site.trials / "retries" / "a" / "b", 1)
    assert "16 trials (train 7, eval 8, nested 1)" in site.plan().out
    assert site.plan("--json").json["splits"] == {"train": 7, "eval": 8, "nested": 1}
    answer = site.clean()
    assert answer.json["deleted"] and "16 written (train 7, eval 8, nested 1), 0 unreadable" in answer.err
    assert answer.json["evidence"]["traces"]["detail"] == "16 rows (train 7, eval 8, nested 1) in 5 shards"
    assert {name: [row["folder"] for row in found] for name, found in splits(site.traces).items()} == {
        "train": [None] * 7,
        "eval": ["eval_sessions/step-10"] * 4 + ["eval_sessions/step-5"] * 4,
        "nested": ["retries/a/b"],
    }
    table = csv.DictReader(io.StringIO(site.published["training_logs/trial_stats.csv"].decode()))
    assert [row["split"] for row in table] == ["train"] * 7 + ["eval"] * 8 + ["nested"]
    report = site.published["training_logs/report.md"].decode()
    assert "7 trials; 7 with a reward" in report and "8 trials; 8 with a reward, with a mean of 0.25" in report


def test_a_damaged_nested_trial_is_named_by_its_path_and_a_key_in_that_path_is_not(site):
    session = site.trials / "eval_sessions" / KEYS["log"]
    _, broken = add_trials(session, 2)
    shutil.rmtree(broken / "agent")
    answer = site.publish()
    assert f"eval_sessions/<redacted:github_token>/{broken.name}: trajectory.json is missing" in answer.err
    assert len(splits(site.traces)["eval"]) == 1 and not leaked(site.traces, site.published)


def test_nested_trials_that_come_later_are_added_and_all_shards_keep_one_schema(site):
    site.publish()
    assert "folder" not in rows(site.traces)[0]
    add_trials(site.trials / "eval_sessions" / "late", 2)
    assert site.publish().json["complete"]
    assert len({tuple(row) for row in rows(site.traces)}) == 1 and len(splits(site.traces)["eval"]) == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda session: write_trial(session, 9),
        lambda session: write_trial(session.with_name("second"), 0),
        lambda session: next(session.glob("*/verifier/test-stdout.txt")).write_text("scored again"),
    ],
)
def test_a_change_among_nested_trials_stops_the_deletion(site, monkeypatch, change):
    session = site.trials / "eval_sessions" / "first"
    add_trials(session, 2)

    def ask(terminal, question):
        if question.typed:
            change(session)
        return question.typed or "yes"

    monkeypatch.setattr("rlconsole.cli.workflows.cleanup.Terminal.ask", ask)
    answer = site.clean()
    assert (answer.status, site.root.exists()) == (1, True) and "has written to it" in answer.err


def test_verification_counts_each_split(site):
    add_trials(site.trials / "eval_sessions" / "first", 2)
    record = json.loads(Path(site.publish().json["journal"], "record.json").read_text())
    manifest = build(verify.Manifest, record["manifest"] | {"splits": {"train": 6, "eval": 3}})
    found = verify.verify(manifest, open_hub(HubSettings(kind="folder", path=str(site.hub))), None)["traces"]
    assert (found["state"], found["detail"]) == ("absent", "its split train has 7 rows, not 6")


def test_the_tasks_of_an_array_write_the_same_splits_as_one_process(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_shards, "TRIALS_A_SHARD", 2)
    folder = tmp_path / "trials"
    add_trials(folder, 3)
    add_trials(folder / "eval_sessions" / "first", 3)
    order = {"folder": str(folder), "trials": list_trials(folder), "out": f"{tmp_path}/out", "work": f"{tmp_path}/work"}
    (tmp_path / "array.json").write_text(record_text(order=order))
    for task in (2, 0, 1):
        job_array.run_task(str(tmp_path / "array.json"), 3, task)
    alone = job_array.ExportTask(**order | {"out": f"{tmp_path}/alone", "work": f"{tmp_path}/alone-work"})
    shards = [alone.export(index) for index in range(alone.count)]
    assert [job_array.ExportTask(**order).finished(index) for index in range(4)] == shards
    assert tree(tmp_path / "out") == tree(tmp_path / "alone")
    assert sorted(tree(tmp_path / "out")) == [
        f"data/{name}-0000{n}.parquet" for name in ("eval", "train") for n in "01"
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_a_cleanup_resumes_over_receipts_of_an_earlier_version(site, version):
    site.publish()
    published = site.traces
    (path,) = site.root.parent.glob(".rlconsole-staging/*/.rlconsole/*/shards/shard-*.json")
    receipt = json.loads(path.read_text())
    old = {key: receipt[key] for key in ("sources", "sha256", "read_failed", "shard", "stats")}
    del old["shard"]["split"]
    path.write_text(json.dumps(old | {"version": version, "launch": receipt["launch"]}))
    assert site.clean().json["deleted"] and site.traces == published


def test_only_files_that_were_read_whole_into_a_row_count_as_exported(tmp_path):
    folder = tmp_path / "trials"
    sound, broken = add_trials(folder / "eval_sessions" / "first", 2)
    (broken / "agent/trajectory.json").write_text("{")
    (sound / "agent/notes.json").write_text("{}")
    trials = list_trials(folder)
    trace_shards.export_shard(folder, trials, 0, tmp_path / "out", tmp_path / "work")
    assert dict(trace_shards.exported_files(trials, tmp_path / "work")) == {
        f"eval_sessions/first/{sound.name}": ["agent/trajectory.json", "result.json", "verifier/test-stdout.txt"]
    }


def test_links_and_a_trials_own_folders_are_not_searched(tmp_path):
    folder = tmp_path / "trials"
    sound, broken = add_trials(folder, 2)
    (broken / "agent/trajectory.json").unlink()
    (broken / "trial.log").unlink(missing_ok=True)
    for trial in (sound, broken):
        (trial / "artifacts/src/agent").mkdir(parents=True)
    (folder / "loop").symlink_to(folder)
    assert list_trials(folder) == sorted([sound.name, broken.name, "loop"])


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(["eval_sessions", "agent", "a b", "train", ".x"]), max_size=4), max_size=5))
def test_every_trial_is_found_once_however_it_is_nested(places):
    with TemporaryDirectory() as name:
        made = [write_trial(Path(name, *place), number) for number, place in enumerate(places)]
        assert sorted(list_trials(Path(name))) == sorted(str(trial.relative_to(name)) for trial in made)
