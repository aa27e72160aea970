import errno
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cleanup.traces import harbor_files, harbor_trial, trace_shards
from rlconsole.cleanup.traces.harbor_trial import read_trial
from rlconsole.demo.trials import write_trial
from rlconsole.redaction.redactor import Redactor
from tests.support import ROOT

KEY = "hf_" + "aB3d" * 9


def user(message, **more):
    return {"source": "user", "message": message, **more}


def agent(message, *seen, **more):
    return {"source": "agent", "message": message, "observation": {"results": [{"content": x} for x in seen]}, **more}


def delegating(path):
    observation = {"results": [{"subagent_trajectory_ref": [{"trajectory_path": path}]}]}
    return {"source": "system", "message": "Summarised.", "observation": observation}


def put(trial, *steps, name="trajectory.json", **more):
    (trial / "agent" / name).write_text(json.dumps({"steps": steps, **more}))


def edit_result(trial, **fields):
    path = trial / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def read(trial):
    return read_trial(trial, Redactor())


def said(trial):
    return [lease["content"] for lease in read(trial).row["conversations"]]


@pytest.fixture
def trial(tmp_path):
    return write_trial(tmp_path / "trials", 0, turns=2)


class Export:
    def __init__(self, root):
        self.folder, self.out, self.work = root / "trials", root / "out", root / "work"

    def arguments(self, index=0):
        return self.folder, trace_shards.list_trials(self.folder), index, self.out, self.work

    def run(self):
        count = trace_shards.shard_count(trace_shards.list_trials(self.folder))
        return [trace_shards.export_shard(*self.arguments(index)) for index in range(count)]

    def proof(self):
        return trace_shards.finished_shard(*self.arguments())

    def rows(self):
        return pq.read_table(self.out / "data").to_pylist()


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path)


def test_a_trial_becomes_its_last_episode_without_the_final_observation(trial, export):
    export.run()
    (row,) = export.rows()
    turns = row.pop("conversations")
    assert [lease["role"] for lease in turns] == ["user", "assistant", "user", "assistant"]
    assert turns[-1]["content"] == (
        "<think>Check 1 has not run yet.</think>\nI will run check 1.\n<tool_call>\n"
        '{"name": "bash_command", "arguments": {"keystrokes": "make check-1\\n", "duration": 1.0}}\n</tool_call>'
    )
    assert row == {
        "agent": "terminus-2",
        "model": "Qwen3-8B",
        "model_provider": "hosted_vllm",
        "date": "2026-06-01T10:00:00.000000Z",
        "task": "fix-log-rotation",
        "episode": "episode-1",
        "run_id": "6f1d2c3e-0000-4000-8000-5a7b9c0d1e2f",
        "trial_name": trial.name,
        "result": "1.0",
        "instruction": turns[0]["content"],
        "verifier_output": "1 passed\n",
    }


def test_neighbours_of_one_role_merge_and_text_is_tidied(trial):
    warning = "bash: initialize_job_control: no job control in background: Bad file descriptor\n"
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]
    rules = {"source": "system", "message": "Rules."}
    put(trial, rules, user(parts), agent("hm</think>a"), agent("b", f"{warning}x\ud800y", "z"), user("Go."), agent("c"))
    assert said(trial) == ["Rules.\n\none\ntwo", "<think>hm</think>a\n\nb", "x y\nz\n\nGo.", "c"]


def test_episodes_count_across_continuations_and_copied_context_is_none(trial):
    put(trial, user("Task"), agent("a", "1"), agent("b", "2"), continued_trajectory_ref="trajectory.cont-1.json")
    copied = agent("b", "2", is_copied_context=True)
    put(trial, user("Summary"), copied, agent("c"), user("late"), name="trajectory.cont-1.json")
    row = read(trial).row
    assert (row["episode"], row["instruction"], said(trial)) == ("episode-2", "Task", ["Summary", "b", "2", "c"])


def test_a_subagent_is_inlined_once_even_if_it_refers_to_itself(trial):
    name = "trajectory.summarization-1-summary.json"
    put(trial, user("Sum up."), agent("Done.", "seen"), delegating(name), name=name)
    put(trial, agent("a"), delegating(name), agent("b"))
    inlined = "[subagent:summarization-1-summary]\nuser: Sum up.\nassistant: Done.\nuser: seen\n\nSummarised."
    assert said(trial) == ["a", f"Summarised.\n\n{inlined}", "b"]


@pytest.mark.parametrize("reference", ["trajectory.json", "../../outside.json", "link.json", "gone.json", "\0", 7, "/"])
def test_a_reference_never_leads_outside_or_into_a_loop(trial, export, reference):
    outside = trial.parent / "outside.json"
    outside.write_text(json.dumps({"steps": [agent("private")]}))
    (trial / "agent/link.json").symlink_to(outside)
    put(trial, delegating(reference), agent("mine"), continued_trajectory_ref=reference)
    (shard,) = export.run()
    assert "private" not in str(export.rows())
    assert shard.written == 1 and "a continuation is" in shard.partial[0][1]


def test_the_result_is_the_exception_then_the_reward_then_null(trial):
    edit_result(trial, verifier_result={"rewards": {"reward": 0}})
    assert read(trial).row["result"] == "0.0"
    edit_result(trial, exception_info={"exception_type": "AgentTimeoutError"})
    assert read(trial).row["result"] == "AgentTimeoutError"
    (trial / "result.json").unlink()
    found = read(trial)
    assert (found.row["result"], found.row["trial_name"], found.stats["reward"]) == (None, trial.name, None)
    assert found.notes == ["result.json is missing"]


def test_every_damaged_trial_is_counted_with_its_reason(trial, export, monkeypatch):
    monkeypatch.setattr(harbor_files, "MAX_JSON_BYTES", 2_000_000)
    texts = ['{"steps": [', "[" * 1_000_000, " " * 2_100_000, '{"steps": [{"source": "user"}]}']
    paths = [write_trial(export.folder, 5 * number) / "agent/trajectory.json" for number in range(1, 6)]
    for path, text in zip(paths, texts, strict=False):
        path.write_text(text)
    paths[-1].unlink()
    os.mkfifo(paths[-1])
    (export.folder / "x-empty").mkdir()
    (export.folder / "y-link").symlink_to(trial)
    (export.folder / "notes.txt").touch()
    (shard,) = export.run()
    assert (shard.found, shard.written) == (8, 1)
    assert [reason.removeprefix("trajectory.json is ") for _, reason in shard.unreadable] == [
        *("not a whole JSON object", "nested too deeply", "too large", "the agent took no step"),
        *("a link or not a file", "missing", "the trial or its agent folder is a link"),
    ]
    assert [one["exported"] for one in trace_shards.trial_stats(export.work, 1)] == [True] + [False] * 7


def test_runaway_verifier_output_is_cut_at_a_line_and_says_so(trial, monkeypatch):
    monkeypatch.setattr(harbor_trial, "MAX_OUTPUT_BYTES", 30)
    (trial / "verifier/test-stdout.txt").write_text(f"start\n{KEY}\n")
    (trial / "verifier/test-stderr.txt").write_bytes(b"bad \xff")
    assert read(trial).row["verifier_output"] == "start\n[cut from 46 bytes]\nbad \ufffd"


def test_a_key_reaches_no_column_receipt_or_card(trial, export):
    call = {"function_name": "bash", "arguments": {"keys": [f"echo\n{KEY}"], KEY: 1}}
    put(trial, user(KEY), agent("a", KEY, tool_calls=[call]), agent("b"), agent={"name": KEY, "model_name": KEY})
    edit_result(trial, task_name=KEY, trial_name=KEY, started_at=KEY, exception_info={"exception_type": KEY})
    (trial / "verifier/test-stderr.txt").write_text(KEY)
    (export.folder / KEY).mkdir()
    shards = export.run()
    card, receipt = trace_shards.dataset_card(KEY, shards), next(export.work.iterdir()).read_text()
    assert KEY not in f"{export.rows()}{shards}{card}{receipt}"
    assert {f"{trial.name}/conversations[{n}].content" for n in range(3)} <= {x.location for x in shards[0].findings}
    assert export.proof() == shards[0]


def test_shards_share_one_schema_and_the_card_lists_those_with_rows(export, monkeypatch):
    monkeypatch.setattr(trace_shards, "TRIALS_A_SHARD", 2)
    monkeypatch.setattr(trace_shards, "BATCH_BYTES", 1)
    made = [write_trial(export.folder, 5 * number) for number in range(5)]
    export.run()
    for path in (made[2] / "agent/trajectory.json", made[3] / "agent/trajectory.json", made[4] / "result.json"):
        path.unlink()
    card = trace_shards.dataset_card("<b>job</b>", export.run())
    files = ["data/train-00000.parquet", "data/train-00002.parquet"]
    assert yaml.safe_load(card.split("---")[1])["configs"][0]["data_files"] == [{"split": "train", "path": files}]
    first, last = map(pq.ParquetFile, sorted((export.out / "data").iterdir()))
    assert first.schema_arrow == last.schema_arrow and first.num_row_groups == 2
    assert all(text in card for text in ("| 5 | 3 | 2 |", "`<b>job</b>`", "| trajectory.json is missing | 2 |"))
    assert "configs" not in trace_shards.dataset_card("job", [])


def child(export, **options):
    code = f"import sys, pathlib; from {__name__} import Export; Export(pathlib.Path(sys.argv[1])).run()"
    argv = [sys.executable, "-B", "-c", code, export.out.parent]
    return subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, **options)


def test_another_process_writes_the_same_bytes_and_its_work_is_not_redone(trial, export):
    assert child(export).returncode == 0
    path = export.out / export.proof().file
    theirs, inode = path.read_bytes(), path.stat().st_ino
    export.run()
    assert path.stat().st_ino == inode
    path.unlink()
    export.run()
    assert path.read_bytes() == theirs


@pytest.mark.parametrize(
    "change",
    [
        lambda export, trial: write_trial(export.folder, 1),
        lambda export, trial: put(trial, agent("other")),
        lambda export, trial: (trial / "verifier/test-stderr.txt").touch(),
        lambda export, trial: os.truncate(export.out / "data/train-00000.parquet", 9),
        lambda export, trial: next(export.work.iterdir()).write_text("[]"),
    ],
)
def test_any_change_voids_the_receipt(trial, export, change):
    export.run()
    change(export, trial)
    assert export.proof() is None
    assert export.run() == [export.proof()]


def test_a_trial_is_exported_once_the_file_system_recovers(trial, export, monkeypatch):
    opener = os.open

    def stale(path, *arguments, **options):
        if Path(path).name == "trajectory.json":
            raise OSError(errno.ESTALE, "Stale file handle")
        return opener(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", stale)
        assert export.run()[0].unreadable == ((trial.name, "trajectory.json cannot be read: Stale file handle"),)
        assert export.proof()
    assert export.run()[0].written == 1


def test_a_full_disk_raises_and_leaves_no_half_file(export):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    write_trial(export.folder, 0, says=os.urandom(50_000).hex(" "))
    (export.out / "data").mkdir(parents=True)
    (export.out / "data/.train-00000.parquet.killed.part").touch()
    assert child(export, preexec_fn=limit).stderr.splitlines()[-1].startswith("OSError")
    assert not list((export.out / "data").iterdir()) and export.proof() is None


TEXT = st.text(st.characters(exclude_categories=()), max_size=6)
FIELDS = "text content results subagent_trajectory_ref trajectory_path arguments rewards reward started_at".split()
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | TEXT | st.just("a\udc80"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=2),
    max_leaves=6,
)


def junk_in(names, **fixed):
    return st.fixed_dictionaries(fixed, optional=dict.fromkeys(names.split(), JUNK))


STEP = junk_in(
    "message reasoning_content tool_calls observation is_copied_context",
    source=st.sampled_from(["agent", "agent", "user", "system"]),
)


@given(
    junk_in("agent continued_trajectory_ref", steps=st.lists(STEP, max_size=5)),
    junk_in("task_name trial_name config agent_info agent_result verifier_result exception_info agent_execution"),
)
def test_any_trial_gives_an_alternating_conversation_or_a_reason(trajectory, result):
    with TemporaryDirectory() as folder:
        trial = write_trial(Path(folder), 0)
        put(trial, **trajectory)
        (trial / "result.json").write_text(json.dumps(result))
        found = read(trial)
    acted = any(step["source"] == "agent" and not step.get("is_copied_context") for step in trajectory["steps"])
    assert bool(found.row) == acted and (acted or found.notes)
    if found.row:
        roles = [lease["role"] for lease in pa.Table.from_pylist([found.row]).to_pylist()[0]["conversations"]]
        assert roles[::-1] == (["assistant", "user"] * len(roles))[: len(roles)]
