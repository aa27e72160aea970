"""A deletion takes no file that was not published, disposable by a stated rule, or listed in its question."""

import itertools
import json
import os
import re
import shutil
import time
import tracemalloc
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rlconsole.cleanup import engine, planner
from rlconsole.cleanup.deletion import consent
from rlconsole.cleanup.deletion.file_groups import FileGroups
from rlconsole.cli.workflows.cleanup import Terminal
from rlconsole.demo.trials import write_trial
from tests.support import ROOT
from tests.support.runs.experiment import SHARDS
from tests.support.runs.finished_run import KEYS, FinishedRun, rows

UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}
LINE = re.compile(r"(?m)^ *([\d.]+) (B|kB|MB|GB)  (.+?)(?: \((\d+) files\))?$")


def listed(answer):
    """The last deletion question, read as a user would: each line's text, its number of files and its size."""
    question = answer.err.rpartition("for good?")[2]
    return {what: (int(count or 1), float(size) * UNITS[unit]) for size, unit, what, count in LINE.findall(question)}


def covers(line, path):
    """A line is a file, a pattern, or a folder with perhaps some words after it."""
    pattern = line.partition("/, ")[0] + "/" if "/, " in line else line
    wanted, parts = pattern.rstrip("/").split("/"), path.split("/")
    fits = len(parts) > len(wanted) if pattern.endswith("/") else len(parts) == len(wanted)
    return fits and all(map(fnmatchcase, parts, wanted))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def disposable_by_the_manual():
    rule = next(line for line in (ROOT / "docs/cleanup.md").read_text().splitlines() if "| Disposable |" in line)
    return re.findall(r"`([^`]+)`", rule)


def files_of(root):
    paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths if not path.is_symlink()}


def is_on_the_hub(path, data, model, dataset):
    """By content alone. A trial's own files count if the dataset shows what they said."""
    if (data in model.values() and "global_step_10/" in path) or (
        path.endswith((".out", ".log")) and data in model.values()
    ):
        return True
    for row in dataset:
        place = "/".join(filter(None, ["job-a/trace_jobs", row.get("folder"), row["trial_name"]]))
        if path == f"{place}/result.json":
            return row["task"] is not None
        if path == f"{place}/agent/trajectory.json":
            return json.loads(data)["steps"][-1]["message"] in repr(row["conversations"])
        if path == f"{place}/verifier/test-stdout.txt":
            return data.decode() in row["verifier_output"]
    return False


def is_disposable(path, dataset):
    places = (
        "/".join(filter(None, ["job-a/trace_jobs", row.get("folder"), row["trial_name"]]))
        for row in dataset
        if row["task"]
    )
    return any(path == f"{place}/{name}" for place in places for name in disposable_by_the_manual())


PLACES = [
    *("", "logs/", "configs/", "wandb/", "wandb/run-1/", "ray_logs/", "job-a/", "job-a/trace_jobs/"),
    *("job-a/checkpoints/global_step_5/", "job-a/checkpoints/global_step_5/policy/"),
    *("job-a/exports/global_step_10/", "job-a/exports/global_step_10/policy/", "job-a/exports/global_step_15/policy/"),
    *("job-a/trace_jobs/eval_sessions/", "TRIAL/", "TRIAL/agent/", "TRIAL/verifier/", "TRIAL/artifacts/"),
]
FOLDERS = ["evals", "a b", ".hidden", "artifacts", "é"]
NAMES = ["notes.md", "scores.json", ".env", "data.pt", "trial.log", "debug.log", "reward.txt", "no suffix", "plot.png"]
strays = st.tuples(
    st.sampled_from(PLACES),
    st.lists(st.sampled_from(FOLDERS), max_size=3),
    st.sampled_from(NAMES),
    st.sampled_from(["file", "file", "file", "crowd", "link"]),
)
trials = st.tuples(
    st.sampled_from(["", "", "eval_sessions/step-5/", "retries/a/b/"]),
    st.sampled_from(["", "", "agent/trajectory.json", "result.json"]),
)


@settings(max_examples=15)
@given(st.lists(trials, max_size=5), st.lists(strays, max_size=30))
@example(
    [("eval_sessions/x/", ""), ("", "result.json")],
    [(place, [], "notes.md", "file") for place in PLACES for _ in range(3)],  # so that each of the trials gets one
)
def test_every_file_that_existed_was_published_disposable_or_listed(site, home, folder, more_trials, more_files):
    for earlier in (site.root, site.hub, home / ".local"):
        shutil.rmtree(earlier, ignore_errors=True)
    site.configure(registry={"kind": "none"})
    (folder / "cluster_configs" / "site.yaml").write_text("{transport: local, scheduler: none}")  # it is quicker
    FinishedRun(site.root.parent, trials=0)
    site.log.write_text(re.sub("cloning with .*", "", site.log.read_text()))  # so that it is published as it is
    write(home / "outside" / "precious", "kept")
    made = [write_trial(site.trials, 0)]
    for number, (nest, damaged) in enumerate(more_trials, 1):
        made.append(write_trial(site.trials / nest, number))
        if damaged:
            (made[-1] / damaged).write_text("{")
    some_trial = itertools.cycle(made)
    for number, (place, folders, name, kind) in enumerate(more_files):
        path = site.root.joinpath(place.replace("TRIAL", str(next(some_trial))), *folders, name)
        if os.path.lexists(path) or (kind == "link" and "/policy/" in place):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "link":
            path.symlink_to(home / "outside")
        else:
            for copy in range(40 if kind == "crowd" else 1):
                write(path.with_name(f"{copy or ''}{name}"), f"stray {number} {copy} " * (number + 1))
    before = files_of(site.root)

    answer = site.clean()

    assert (answer.json["deleted"], site.root.exists()) == (True, False), answer.err
    assert (home / "outside" / "precious").read_text() == "kept"
    model, dataset, lines = site.published, rows(site.traces), listed(answer)
    lost = {
        path: len(data)
        for path, data in before.items()
        if not is_on_the_hub(path, data, model, dataset) and not is_disposable(path, dataset)
    }
    assert [path for path in lost if not any(covers(line, path) for line in lines)] == []
    # A line such as `job-a/` would cover anything, so the numbers must agree too.
    assert sum(count for count, _ in lines.values()) == len(lost)
    assert sum(size for _, size in lines.values()) == pytest.approx(sum(lost.values()), rel=0.05)
    written = (Path(answer.json["journal"]) / "unpublished.txt").read_text().splitlines()
    assert sorted(written) == sorted(f"{size}\t{site.root}/{path}" for path, size in lost.items())


def test_notes_artifacts_and_results_are_named_with_their_sizes_on_one_screen(site):
    for trial in site.trials.iterdir():
        write(trial / "artifacts" / "patch.diff", "x" * 1000)
    write(site.root / "NOTES.md", "x" * 12)
    write(site.exports[15].parent / "eval" / "results.json", "x" * 345)
    write(site.trials.parent / "checkpoints/global_step_20/policy/model_world_size_8_rank_0.pt", "x" * 2000)
    write(site.trials.parent / "checkpoints/global_step_20/why.txt", "x")
    answer = site.clean()
    assert {
        "NOTES.md": (1, 12),
        "job-a/exports/global_step_15/eval/results.json": (1, 345),
        "job-a/trace_jobs/*/artifacts/patch.diff": (7, 7000),
        "job-a/checkpoints/global_step_20/why.txt": (1, 1),
        "job-a/checkpoints/, to resume from": (1, 2000),
    }.items() <= listed(answer).items()
    assert len(listed(answer)) == 7 and "Disposable: 14 bookkeeping files" in answer.err


def test_the_earlier_parts_of_a_continued_trajectory_are_listed(site):
    first = min(site.trials.iterdir()) / "agent" / "trajectory.json"
    shutil.copy(first, first.with_name("trajectory.cont-1.json"))
    first.write_text(json.dumps(json.loads(first.read_text()) | {"continued_trajectory_ref": "trajectory.cont-1.json"}))
    assert [line for line in listed(site.clean()) if "traject" in line] == [str(first.relative_to(site.root))]


def test_a_file_in_the_staging_folder_is_listed_too(site):
    site.publish()
    write(stray := site.root.parent / ".rlconsole-staging" / "job-a-10" / "eval.json", "{}")
    assert [line for line in listed(site.clean()) if "staging" in line] == [str(stray)]


def test_a_folder_that_cannot_be_listed_stops_the_deletion(site, monkeypatch):
    write(site.root / "job-a" / "analysis" / "locked" / "notes.md", "x")

    def refusing(path, real=os.scandir):
        if str(path).endswith("/locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", refusing)
    answer = site.clean()
    assert (answer.status, site.log.exists()) == (1, True) and "locked: cannot account for" in answer.err


def test_a_cleanup_that_only_publishes_does_not_walk_the_folder(site):
    answer = site.publish()
    assert answer.json["complete"] and not (Path(answer.json["journal"]) / "unpublished.txt").exists()


CHANGES = {
    "appears": lambda site: write(min(site.trials.iterdir()) / "artifacts" / "late.txt", "new"),
    "is rewritten": lambda site: write(site.root / "job-a" / "analysis" / "late.txt", "two"),
}


@pytest.fixture(params=CHANGES)
def change(request, site):
    write(site.root / "job-a" / "analysis" / "late.txt", "one")
    return lambda: CHANGES[request.param](site)


def test_a_file_that_changes_while_the_question_waits_makes_it_ask_again(site, monkeypatch, change):
    asked = []

    def ask(terminal, question):
        if question.typed:
            asked.append(question)
            if len(asked) == 1:
                change()
        return question.typed or "yes"

    monkeypatch.setattr(Terminal, "ask", ask)
    assert site.clean().json["deleted"]
    assert len(asked) == 2 and asked[0].id != asked[1].id
    assert re.fullmatch(r"The latest change since you were asked: .*/late\.txt", asked[1].lines[0])


def at_the_first_question(monkeypatch, change, kind="publish"):
    due = [change]

    def ask(terminal, question, real=Terminal.ask):
        if question.kind == kind and due:
            due.pop()()
        return real(terminal, question)

    monkeypatch.setattr(Terminal, "ask", ask)


@pytest.mark.parametrize("kind", ["publish", "delete"])
def test_a_name_given_in_advance_does_not_cover_a_later_file(site, monkeypatch, change, kind):
    at_the_first_question(monkeypatch, change, kind)
    answer = site.clean()
    assert (answer.status, answer.json["complete"], site.log.exists()) == (1, True, True)
    assert "late.txt" in answer.err.rpartition("for good?")[2] and "what --delete confirmed has changed" in answer.err
    assert site.clean().json["deleted"]


def test_a_name_given_in_advance_does_not_cover_a_folder_of_old_files_that_is_moved_in(site, home, monkeypatch):
    write(home / "results" / "first" / "scores.json", "{}")
    at_the_first_question(monkeypatch, lambda: (home / "results").rename(site.root / "results"))
    answer = site.clean()
    assert site.log.exists() and "since the cleanup began: results/first/scores.json" in answer.err


def test_a_name_given_in_advance_does_not_cover_a_file_that_came_before_an_export_was_passed_over(site, monkeypatch):
    header = json.dumps({SHARDS[0]: {"dtype": "F16", "shape": [1], "data_offsets": [0, 2]}}).encode()
    (site.policy / SHARDS[0]).write_bytes(len(header).to_bytes(8, "little") + header + b"\xff\xff")
    at_the_first_question(monkeypatch, lambda: write(site.root / "late.txt", "new"))
    answer = site.clean()
    assert "Step 10 is passed over" in answer.err
    assert site.log.exists() and "since the cleanup began: late.txt" in answer.err


@pytest.mark.parametrize("ahead", [-600, 600])
def test_a_file_is_late_by_the_file_systems_clock_whatever_this_nodes_says(site, monkeypatch, ahead):
    for module in (planner, consent):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + ahead))
    at_the_first_question(monkeypatch, lambda: write(site.root / "late.txt", "new"))
    assert "what --delete confirmed has changed" in site.clean().err
    assert site.clean().json["deleted"]


def test_the_written_listing_holds_no_token_from_a_files_name(site):
    write(site.root / f"notes-{KEYS['log']}.txt", "x")
    written = (Path(site.clean().json["journal"]) / "unpublished.txt").read_text()
    assert "notes-<redacted:github_token>.txt" in written and KEYS["log"] not in written


def test_a_resumed_deletion_lists_all_that_is_left(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(engine.delete_guards, "remove_detached", lambda journal, paths: None)
        site.clean()
    # The journal now ends as after a kill between the rename and the removal.
    journal = next((site.hub.parent / ".local").rglob("journal.jsonl"))
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    (trash,) = site.root.parent.glob(".rlconsole-deleting-*")
    write(trash / "late.txt", "12345")
    left = len(files_of(trash))
    answer = site.clean()
    assert (answer.json["deleted"], trash.exists(), listed(answer)[f"{trash}/late.txt"]) == (True, False, (1, 5))
    assert sum(count for count, _ in listed(answer).values()) == left


parts = st.sampled_from(["a", "b", "c.txt", "global_step_1", "global_step_2"]) | st.from_regex(
    r"[a-z]{1,2}(\.[a-z]{1,2})?", fullmatch=True
)


@given(
    st.sets(st.tuples(st.lists(parts, max_size=3).map(tuple), parts), max_size=150),
    st.integers(0, 60),
    st.integers(1, 30),
)
def test_groups_count_each_file_once_and_in_a_line_that_covers_it(files, crowd, most_lines):
    paths = [[*folders, name] for folders, name in sorted(files)]
    paths += [["a", f"d{number}", "x"] for number in range(crowd)] + [[f"f.{number}"] for number in range(crowd)]
    groups = FileGroups()
    for path in paths:
        groups.add(path, len(path))
    summary = groups.summary(most_lines)
    assert sum(amount.files for _, amount in summary) == len(paths) and len(summary) <= max(most_lines, 26)
    assert sum(amount.size for _, amount in summary) == sum(map(len, paths))
    covered = Counter(label for label, _ in summary for path in paths if covers(label, "/".join(path)))
    assert all(covered[label] >= amount.files for label, amount in summary)
    assert all(any(covers(label, "/".join(path)) for label, _ in summary) for path in paths)


def test_the_groups_stop_growing_however_many_files_there_are(monkeypatch):
    monkeypatch.setattr("rlconsole.cleanup.deletion.file_groups.MOST_GROUPS", 200)
    groups, sizes = FileGroups(), []
    tracemalloc.start()
    for number in range(4000):
        groups.add([*f"{number:04}", f"{number}.bin"], 1)
        if number in (999, 3999):
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < 1.2 * sizes[0] and sum(amount.files for _, amount in groups.summary(20)) == 4000
