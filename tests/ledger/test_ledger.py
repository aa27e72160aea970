import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.config.parts.ledger import LedgerSettings
from rlconsole.ledger import edits, files
from rlconsole.ledger.archive import Details
from rlconsole.ledger.markdown import Document, cells
from rlconsole.ledger.reconcile import reconcile
from rlconsole.probe.writes import digest, rewrite
from rlconsole.text import inert
from tests.support import RLCONSOLE, samples
from tests.support.attempts import attempt, job
from tests.support.driving.screen import console
from tests.support.ledgers import DONE, RUNNING, TOKEN, VIEWS, run, view


@pytest.fixture
def place(fleet, home):
    (home / "ledger").mkdir()
    (home / "ledger" / "running.md").write_text(RUNNING)
    (home / "ledger" / "done.md").write_text(DONE)
    return files.Place(fleet.here, str(home / "ledger"), LedgerSettings())


def plan(place, views=VIEWS):
    drift = reconcile(files.read(place), views)
    return drift, edits.apply(drift.ledger, drift.changes, lambda change: Details({"loss": 0.5}))


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and ".git" not in path.parts
    }


def test_each_row_ends_up_where_it_belongs_and_nothing_else_changes(fleet, place):
    drift, documents = plan(place)
    assert [(one.job, one.action, one.label) for one in drift.changes] == [
        ("1", "update", None),
        ("2", "move", "FAILED_INVALID"),
        ("4", "update", None),
        ("8", "add", None),
    ]
    assert [(one.row.job, one.reason) for one in drift.unverified] == [
        ("77", "no cluster knows its job"),
        ("6", "the job with this id is called another"),
    ]
    files.write(fleet, drift.ledger, documents)

    record, done, running = (text.decode() for _, text in sorted(contents(place.folder).items()))
    assert running == (
        RUNNING.replace(
            "PENDING     | live     |       `1` | NA      |",
            "RUNNING     | live     |       `1` | https://wandb.ai/team/p/runs/ab12 |",
        )
        .replace("| c     | **RUNNING** | crashed  | [2](http://x/9) | — |\n", "")
        .replace("RUNNING     | chained  |     3, 4  |", "PENDING     | chained  |     3, 4, 5 |")
        .replace("\n\nThe end", "\n|  | RUNNING | `new \\| <b>` | 8 | NA |\n\nThe end")
    )
    assert done.startswith(DONE)
    assert done.endswith("| c     | **FAILED_INVALID** | crashed  | [2](http://x/9) | — |\n")
    for words in (
        "Cause: exception",
        "Phase: startup",
        "`ValueError: a\\|b <img> 'x' <redacted",
        "there was no W&B run",
        "| loss | 0.5 |",
    ):
        assert words in record
    assert TOKEN not in record
    assert plan(place)[0].changes == []


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "a BOM before the table": lambda text: "\ufeff" + text[text.find("| Owner") if "Owner" in text else 0 :],
    "no last newline": lambda text: text.partition("\n\nThe end")[0].rstrip(),
    "other letter case": lambda text: text.replace("Slurm job", "JOB_ID").replace("Status", "state "),
    "no outer pipes": lambda text: re.sub(r"(?m)^\| (?=\w+ +\| )|(?<=\S) \|$", "", text),
    "Latin-1 prose": lambda text: text.replace("Prose", "Pr\udce9cis"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_ledger_as_people_save_it_gives_the_same_changes_and_a_patch_that_git_takes(fleet, place, home, way):
    expected = [(one.job, one.action, one.label) for one in plan(place)[0].changes]
    for name, text in (("running.md", RUNNING), ("done.md", DONE)):
        Path(place.folder, name).write_bytes(SAVED[way](text).encode(errors="surrogateescape"))
    subprocess.run(["git", "init", "-q", home], check=True)
    drift, documents = plan(place)
    assert [(one.job, one.action, one.label) for one in drift.changes] == expected
    patch = "".join(one.patch(drift.ledger.git_prefix) for one in documents).encode(errors="surrogateescape")
    subprocess.run(["git", "apply"], input=patch, cwd=home, check=True, capture_output=True)
    assert contents(place.folder) == {one.name: one.text.encode(errors="surrogateescape") for one in documents}
    assert plan(place)[0].changes == []
    assert way != "CRLF" or not re.search("[^\r]\n", documents[-1].text + documents[-2].text)


@pytest.mark.parametrize(
    ("row", "views", "reason"),
    [
        ("| 1 | | |", [view(run(attempt(job(1, "FAILED")))), view(name="b", ok=False)], "b is unreachable"),
        ("| 1 | run | a |", [view(run(attempt(job(1, "FAILED"))), ok=False)], "a is unreachable"),
        (
            "| 1 | run | |",
            [view(run(attempt(job(1, "FAILED")), cluster=name), name=name) for name in "ab"],
            "it could be any of a:1, b:1",
        ),
        ("| 1 | run | |", [view(run(attempt(job(1, "UNKNOWN"))))], "accounting has no end"),
        ("| 1 | run | mars |", [view(run(attempt(job(1, "FAILED"))))], "mars is not configured"),
        ("| a:1, b:1 | run | |", [view(run(attempt(job(1, "FAILED")))), view(name="b", ok=False)], "b is unreachable"),
        ("| 1, 99 | run | |", [view(run(attempt(job(1, "FAILED"))))], "its last job, 99"),
        ("| 99 (seed 1) | | |", [view(run(attempt(job(1, "FAILED"))))], "no cluster knows"),
        ("| — | run | |", [view()], "no job id"),
    ],
)
def test_a_row_in_doubt_is_left_as_it_is(place, row, views, reason):
    Path(place.folder, "running.md").write_text(f"| Job | Run | Cluster |\n|---|---|---|\n{row}\n")
    drift, _ = plan(place, views)
    assert (drift.changes, reason in drift.unverified[0].reason) == ([], True)


def test_columns_can_be_named_in_the_configuration_and_unknown_ones_travel_into_the_notes(place):
    Path(place.folder, "running.md").write_text("| Nr | GPU |\n|---|---|\n| 2 | 4090 |\n")
    Path(place.folder, "done.md").write_text("| Notes | Outcome | Nr |\n|---|---|---|\n")
    done = plan(replace(place, settings=LedgerSettings(columns={"job": "nr"})))[1][-2]
    assert done.text.endswith("| GPU: 4090 | FAILED_INVALID | 2 |\n")


ENDED = [view(*(run(attempt(job(number, "COMPLETED"))) for number in (1, 2)))]
HEAD = "| Job | State |\n|---|---|\n"


@pytest.mark.parametrize(
    ("running", "done", "running_after", "done_gains"),
    [
        (f"{HEAD}| 1 | RUNNING |", HEAD, HEAD.rstrip(), "| 1 | COMPLETED |\n"),
        (f"{HEAD}| 1 | RUNNING |\n", f"{HEAD}| 1 | COMPLETED |\n", HEAD, "| 1 | COMPLETED |\n"),
        (
            f"{HEAD}| 9 | x |\n<!-- B -->\n| 1 | RUNNING; timeout likely |\n",
            HEAD,
            f"{HEAD}| 9 | x |\n<!-- B -->\n",
            "| 1 | COMPLETED; timeout likely |\n",
        ),
        (f"{HEAD}\nOld: <!--\n{HEAD}| 1 | RUNNING |\n-->\n", HEAD, None, ""),
        (
            f"{HEAD}| 1 | RUNNING | surplus |\n",
            "| Notes | State | Job |\n|-|-|-|\n",
            HEAD,
            "| column 3: surplus | COMPLETED | 1 |\n",
        ),
        (
            f"| Job | GPU |\n|-|-|\n| 1 | 4090 |\n\n{HEAD}| 2 | RUNNING |\n",
            HEAD,
            f"| Job | GPU |\n|-|-|\n\n{HEAD}",
            "| 2 | COMPLETED |\n\n| Job | GPU | Label |\n|---|---|---|\n| 1 | 4090 | COMPLETED |\n",
        ),
    ],
)
def test_a_move_loses_no_cell_and_lands_under_its_own_columns(place, running, done, running_after, done_gains):
    Path(place.folder, "running.md").write_text(running)
    Path(place.folder, "done.md").write_text(done)
    *_, new_done, new_running = plan(place, ENDED)[1]
    assert (new_running.text, new_done.text) == (running_after or running, done + done_gains)


cell_texts = st.text("ab `*\\:-é", max_size=6).map(lambda text: text.replace("\\", "\\|"))


@given(
    st.lists(st.lists(cell_texts, min_size=3, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
    st.text(),
    st.data(),
)
def test_an_edit_changes_only_its_own_cell_or_row(rows, newline, outside, data):
    text = newline.join(["Prose", "", "|a|b|c|", "|-|-|-|", *(f"|{'|'.join(row)}|" for row in rows)]) + data.draw(
        st.sampled_from(["", newline])
    )
    document, row, column = (
        Document("x", text),
        4 + data.draw(st.integers(0, len(rows) - 1)),
        data.draw(st.integers(0, 2)),
    )
    document.set_cell(row, column, inert(outside))
    edited, expected = Document("x", document.text), cells(document.lines[row])
    expected[column] = inert(outside)
    assert (cells(edited.lines[row]), edited.tables) == (expected, document.tables)
    others = document.lines[:row] + document.lines[row + 1 :]
    assert edited.lines[:row] + edited.lines[row + 1 :] == others
    document.remove(row)
    assert document.text == "".join(others)


def test_every_sample_ledger_is_written_back_byte_for_byte():
    tables = []
    for path in (samples() / "ledgers").iterdir():
        document = Document(path.name, path.read_bytes().decode())
        tables += document.tables
        for row in (row for table in document.tables for row in table.rows):
            for column, cell in enumerate(cells(document.lines[row])):
                document.set_cell(row, column, cell)
        assert document.text.encode() == path.read_bytes()
    assert len(tables) == 2


KILLED = """
import json, os, sys
from rlconsole.probe.writes import rewrite
real, left = os.replace, int(sys.argv[1])
def replace(*paths):
    global left
    left -= 1
    os._exit(9) if left < 0 else real(*paths)
os.replace = replace
rewrite(9, **json.load(sys.stdin))
"""


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_kill_between_writes_and_a_rerun_give_the_same_files(fleet, place, writes):
    documents = plan(place)[1]
    request = [
        {"path": f"{place.folder}/{one.name}", "was": digest(one.original), "text": one.text} for one in documents
    ]
    arguments = json.dumps({"lock": request[-1]["path"], "files": request})
    assert subprocess.run([sys.executable, "-c", KILLED, str(writes)], input=arguments, text=True).returncode == 9
    assert "crashed" in Path(place.folder, "running.md").read_text()
    drift, again = plan(place)
    files.write(fleet, drift.ledger, again)
    assert contents(place.folder) == {one.name: one.text.encode() for one in documents}


def test_nothing_is_written_if_a_file_changed_after_the_diff(fleet, place):
    drift, documents = plan(place)
    Path(place.folder, "running.md").write_text(RUNNING + "More.")
    before = contents(place.folder)
    with pytest.raises(files.LedgerChanged, match=r"running\.md"):
        files.write(fleet, drift.ledger, documents)
    assert contents(place.folder) == before


def test_a_folder_that_cannot_be_written_changes_nothing(place, home):
    path, blocked = f"{place.folder}/done.md", f"{place.folder}/.running.md.rlconsole-draft"
    os.mkdir(blocked)  # root may write anywhere, so the draft's place is taken instead
    before = contents(place.folder)
    request = [
        {"path": path, "was": digest(DONE), "text": "x"},
        {"path": f"{place.folder}/running.md", "was": digest(RUNNING), "text": "x"},
    ]
    assert rewrite(9, path, request)["refused"].endswith("running.md")
    assert contents(place.folder) == before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\n<<<<<<< HEAD\n", "line 2: has a merge conflict"),
        ("\n| Run |\n|---|\n", "line 2: this table has no job column"),
        ("a\0b\0", "UTF-8"),
    ],
)
def test_a_ledger_that_cannot_be_used_gets_a_message_with_its_file_and_line(cli, place, text, words):
    Path(place.folder, "running.md").write_text(text)
    answer = cli("ledger", "diff", "--ledger", place.folder)
    assert (answer.status, "running.md, line" in answer.err, words in answer.err) == (2, True, True)


def test_init_promote_and_a_commit_only_when_asked(cli, home, monkeypatch):
    for name in ("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"):
        monkeypatch.setenv(name, "test")
    subprocess.run(["git", "init", "-q", home], check=True)
    where, latest = ("--ledger", home / "new"), home / "new" / "latest.md"
    assert cli("ledger", "init", *where).status == 0
    assert cli("ledger", "init", *where, "--json").json["diff"] == ""
    assert cli("ledger", "promote", "rocky", "m_1.pt", "--benchmark", "0.8", *where).status == 1
    assert cli("--read-only", "ledger", "promote", "rocky", "m_1.pt", "--benchmark", "0.8", "--yes", *where).status == 1
    cli("ledger", "promote", "rocky", "m_1.pt", "--benchmark", "0.8", "--yes", *where)
    assert subprocess.run(["git", "log"], cwd=home, capture_output=True).returncode != 0
    cli("ledger", "promote", "Rocky", "m_2.pt", "--benchmark", "success 0.9", "--yes", "--commit", *where)
    assert latest.read_text().endswith("|---|\n| rocky | m_2.pt | NA | success 0.9 |\n")
    assert (
        subprocess.check_output(["git", "show", "--name-only", "--format="], cwd=home, text=True) == "new/latest.md\n"
    )


def test_consoles_that_apply_at_once_neither_lose_nor_double_a_row(world, folder):
    (folder / "cluster_configs").mkdir()
    for cluster in world.config.clusters:
        (folder / "cluster_configs" / f"{cluster.name}.yaml").write_text(
            json.dumps({"transport": "local", "setup": cluster.setup})
        )
    ledger = Path(world.config.settings.ledger.path)
    before = (ledger / "running.md").read_text().count("| demo |")
    racing = [
        subprocess.Popen([*RLCONSOLE, "ledger", "apply", "--yes", "--ledger", ledger], stdout=subprocess.DEVNULL)
        for _ in range(3)
    ]
    assert [process.wait() for process in racing] == [0] * 3
    running, done = ((ledger / name).read_text() for name in ("running.md", "done.md"))
    assert (running.count("| demo |"), done.count("| demo |"), running.count("grpo_async")) == (before - 3, 3, 1)
    assert len(list((ledger / "archive").iterdir())) == 3


async def test_the_screen_marks_drift_and_writes_only_what_was_accepted(world):
    running, done = (Path(world.config.settings.ledger.path, name) for name in ("running.md", "done.md"))
    async with console(world.config, size=(150, 60)) as screen:
        await screen.see("GPU out of memory; ledger says RUNNING", "grpo_async ±")
        await screen.press("D")
        await screen.see("FAILED_RESOURCE", "Slurm says FAILED", "no cluster knows its job", "-| `48217`")
        await screen.press("space", "up", "l", *"pruned", "enter")
        await screen.see("CANCELLED_PRUNED  labelled by hand")
        running.write_text(running.read_text() + "\nA colleague was here.\n")
        await screen.press("y")
        await screen.see("has changed since")
        assert "TIMEOUT" not in done.read_text()
        await screen.press("escape")
        await screen.see("no cluster knows its job")
        await screen.press("space", "up", "l", *"pruned", "enter", "y")
        await screen.see("Wrote ")
        assert ("dig_s201" in running.read_text(), "colleague" in running.read_text()) == (True, True)
        assert re.findall(r"\b[A-Z_]{9,}\b", done.read_text()) == ["TIMEOUT_COMPLETE", "COMPLETED", "CANCELLED_PRUNED"]
        await screen.lose("grpo_async ±")

        await screen.select("terra-solo")
        await screen.answer("M", "keep it")
        await screen.see("Add this note?")
        await screen.press("y")
        await screen.wait(lambda: "| demo | keep it |" in running.read_text())
