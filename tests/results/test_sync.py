import fcntl
import os
import random
import sys
import threading
import tracemalloc

import pytest

from rlconsole.cluster.connection import Connection
from rlconsole.config.settings import load_config
from rlconsole.control.audit_log import command_log
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import references
from rlconsole.results.fetching import pieces, sync, transfer
from tests.support.runs.synced_files import contents

BIG = random.Random(1).randbytes(1 << 20)


def statuses(answer):
    return {os.path.basename(one["local"]): one["status"] for one in answer.json["files"]}


@pytest.fixture
def fetch(site, folder):
    """Syncs a folder, and calls `midway` once, after the first bytes of its model_0.pt."""

    def run(remote, midway=lambda stop: None):
        progress, stop, calls = sync.SyncProgress(), threading.Event(), [midway]

        def tell():
            if progress.current == "model_0.pt" and progress.received and calls:
                calls.pop()(stop)

        sync.fetch([sync.of_run(fleet, references.find_one(fleet, f"far:{remote}"))], progress, stop, tell=tell)
        return progress

    with Fleet(load_config(folder)) as fleet:
        run.fleet = fleet
        yield run


def test_a_run_goes_to_the_teams_path_and_a_second_sync_moves_nothing(cli, site):
    remote = site.run()
    (remote / os.fsdecode(b"odd \xff $(x)\n")).write_bytes(b"")
    (remote / "dangling").symlink_to("nowhere")
    (remote / "loop").symlink_to(remote)
    os.mkfifo(remote / "fifo")
    assert cli("--read-only", "sync", f"far:{remote}").status == 1
    assert "8 files" in cli("--read-only", "sync", f"far:{remote}", "--dry-run").out
    assert not contents(site.project)

    first, second = (cli("sync", f"far:{remote}", "--json") for _ in range(2))

    assert (first.status, first.json["complete"], len(first.json["notes"])) == (0, True, 3)
    assert contents(site.local()) == contents(remote)
    assert (second.json["received"], set(statuses(second).values())) == (0, {"same"})


def test_progress_on_a_terminal_is_not_redrawn_for_each_file_and_is_wiped_at_the_end(cli, site, monkeypatch):
    monkeypatch.setattr("rlconsole.cli.workflows.sync.REDRAW_SECONDS", 3600)
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True)
    _, drawn, wiped = cli("sync", f"far:{site.run()}").err.split("\r")
    assert ("%" in drawn, wiped) == (True, "\x1b[K")


def test_only_the_chosen_checkpoints_are_fetched(cli, site):
    target = f"far:{site.run()}"
    assert statuses(cli("sync", target, "--checkpoint", "best,latest", "--json")).keys() == {"model_2.pt", "model_4.pt"}
    assert contents(site.local()).keys() == {"model_2.pt", "model_4.pt"}
    wrong = cli("sync", target, "--checkpoint", "7")
    assert (wrong.status, "The nearest is 4" in wrong.err) == (2, True)


def test_a_local_file_that_differs_is_never_lost(cli, site, home):
    remote, local = site.run(), site.local()
    cli("sync", f"far:{remote}")
    (local / "model_1.pt").write_bytes(b"mine")
    (local / "notes.txt").write_text("mine too")
    (local / "model_2.pt").unlink()
    (local / "model_2.pt").symlink_to(local / "notes.txt")
    (remote / "model_3.pt").unlink()
    with (remote / "train.log").open("a") as log:
        log.write("one more line\n")

    answer = cli("sync", f"far:{remote}", "--json")
    assert (answer.status, answer.json["received"]) == (1, len("one more line\n"))
    assert [statuses(answer)[name] for name in ("model_1.pt", "model_2.pt", "train.log")] == ["differs"] * 2 + [
        "extended"
    ]
    assert cli("sync", f"far:{remote}", "--replace").status == 1
    assert (local / "model_1.pt").read_bytes() == b"mine"

    assert cli("sync", f"far:{remote}", "--replace", "--yes").status == 0
    now = contents(local)
    assert now.items() >= contents(remote).items()
    assert (now["model_1.pt.local-1"], now["notes.txt"], "model_3.pt" in now) == (b"mine", b"mine too", True)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_stopped_sync_goes_on_from_the_bytes_that_still_match(site, fetch, damaged):
    remote = site.run()
    (remote / "model_0.pt").write_bytes(BIG)
    with pytest.raises(transfer.Stopped):
        fetch(remote, lambda stop: stop.set())
    (part,) = site.local().iterdir()
    had = part.stat().st_size
    assert part.name.endswith(".part") and had
    if damaged:
        part.write_bytes(bytes(had))

    progress = fetch(remote)

    assert progress.received == progress.total - had * (not damaged)
    assert contents(site.local()) == contents(remote)
    assert [entry["outcome"] for entry in command_log(fetch.fleet)] == ["stopped: on request.", "ok"]


@pytest.mark.parametrize(
    ("change", "status"), [(BIG[::-1], "failed"), (BIG[:99], "failed"), (BIG + b"+", "fetched")], ids="abc"
)
def test_a_file_that_is_rewritten_meanwhile_never_arrives_mixed(site, fetch, change, status):
    remote = site.run()
    (remote / "model_0.pt").write_bytes(BIG)
    os.utime(remote / "model_0.pt", (1, 1))

    def rewrite(_):
        with (remote / "model_0.pt").open("r+b") as file:  # not emptied first, since pieces are being read
            file.write(change)
            file.truncate()

    outcomes = fetch(remote, rewrite).outcomes
    assert [one.status for one in outcomes] == [status] + ["fetched"] * 6
    assert contents(site.local()).get("model_0.pt") == (BIG if status == "fetched" else None)
    assert not fetch(remote).problems
    assert contents(site.local()) == contents(remote)


def test_a_local_file_that_appears_meanwhile_is_kept_and_two_syncs_do_not_share_a_part(site, fetch):
    remote, local = site.run(), site.local() / "model_0.pt"
    (remote / "model_0.pt").write_bytes(BIG)
    assert fetch(remote, lambda _: local.write_text("mine")).differing == {local}
    assert local.read_text() == "mine"
    local.unlink()
    with next(site.local().glob(".*.part")).open() as part:
        fcntl.flock(part, fcntl.LOCK_EX)
        assert [one.note for one in fetch(remote).problems] == ["another sync is fetching it"]


def test_memory_does_not_grow_with_the_file(site, fetch):
    remote = site.run()
    os.truncate(remote / "model_0.pt", 48 << 20)
    tracemalloc.start()
    try:
        assert fetch(remote).received > 48 << 20
        assert tracemalloc.get_traced_memory()[1] < 24 << 20
    finally:
        tracemalloc.stop()


def test_a_name_from_a_log_cannot_lead_out_of_the_project(site, fetch):
    plan = sync.SyncPlan(
        fetch.fleet, references.RunReference("../../x", references.find_one(fetch.fleet, f"far:{site.run()}").target)
    )
    for folder in ("", "/a/../..", "/"):
        assert plan.home_of(folder).resolve().parents[2] == site.project / "logs"


def test_everything_is_fetched_only_on_request(cli, site, monkeypatch):
    a, b = site.run("a"), site.run("b")
    assert cli("sync").status == 2
    assert "--yes" in cli("sync", f"far:{a}", f"far:{b}").err
    monkeypatch.setattr(sync, "MAX_FILES", 3)
    assert "holds over 3 files" in cli("sync", f"far:{a}").err
    assert not contents(site.project)


def test_small_files_share_requests_and_one_that_goes_holds_up_no_other(site, fetch, cli, monkeypatch):
    remote = site.run()
    (remote / "model_0.pt").write_bytes(BIG)
    for number in range(300):
        (remote / f"small{number}").write_bytes(BIG[number : 4 * number])
    operations = []
    call = Connection.call
    monkeypatch.setattr(Connection, "call", lambda self, op, **args: operations.append(op) or call(self, op, **args))

    problems = fetch(remote, lambda _: (remote / "small99").unlink()).problems

    assert [outcome.file.local.name for outcome in problems] == ["small99"]
    assert contents(site.local()) == contents(remote)
    assert len(operations) < 100
    operations.clear()
    assert set(statuses(cli("sync", f"far:{remote}", "--checksum", "--json")).values()) == {"same"}
    assert len(operations) < 50


def test_the_window_opens_on_a_distant_line_and_closes_on_a_slow_one():
    distant = pieces.Window()
    slow = pieces.Window()
    for _ in range(200):
        distant.answered(distant.size // pieces.REQUESTS, 0.6 + distant.size / 50e6)
        slow.answered(slow.size // pieces.REQUESTS, 0.05 + slow.size / 500e3)
    assert (distant.size, slow.size < 500e3) == (pieces.MOST_WINDOW, True)
