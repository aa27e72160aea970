"""What a console says of a worker that is late, absent, silent or slow."""

import json
import time
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from rlconsole.cleanup.hubs.base import LocalFile, Repo, digest_of
from rlconsole.cleanup.hubs.huggingface import HuggingFaceHub
from rlconsole.cleanup.plan import CleanupPlan, PlanProblem
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state import status_reader
from rlconsole.cleanup.state.journal import CleanupQuestion, Journal, Status, record_text
from rlconsole.cleanup.state.lease import RATE_BEATS, Heartbeat, Lease, StepProgress
from rlconsole.cleanup.state.status_reader import Cleanup, Dispatch, Queue
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.cluster.job import Job
from rlconsole.config.settings import load_config
from rlconsole.errors import Refused
from rlconsole.ui.cleanup.progress_screen import ProgressScreen
from rlconsole.ui.cleanup.tracker import Cleanups
from tests.support.driving.screen import console
from tests.support.runs.finished_run import KEYS

ABOUT = {"folder": "/runs/a", "job": "a", "logs": [], "cluster": "site"}


@pytest.fixture
def journal(home):
    (folder := home / "cleanups" / "a-0123456789").mkdir(parents=True)
    return Journal(folder)


def launched(journal, **fields):
    (journal.folder / status_reader.LAUNCH).write_text(record_text(launch=asdict(Dispatch(about=ABOUT, **fields))))


def read(fleet, journal, *states, now=1000):
    jobs = [Job("7", "7", status_reader.worker_name(str(journal.folder)), state) for state in states]
    return status_reader.read(fleet.here, [str(journal.folder)], now, Queue(jobs, now))[0]


def test_a_job_that_never_beats_is_queued_until_it_ends_and_its_last_line_is_masked(site, fleet, journal):
    launched(journal, lease=0, at=0)  # the answer of sbatch was lost
    assert read(fleet, journal, "PENDING").state == "queued"
    launched(journal, lease=0, at=999, job="7")
    (journal.folder / status_reader.LOG).write_text(f"+ export KEY={KEYS['log']}\n")
    assert read(fleet, journal).state == "queued"
    ended = read(fleet, journal, "FAILED")
    assert (ended.state, ended.last_words) == ("not started", "+ export KEY=<redacted:github_token>")


def test_a_new_run_at_a_cleaned_path_is_never_shown_as_cleaned(site, fleet, journal):
    journal.add("begin", **ABOUT | {"job": "old"}, host="login", intentions={})
    journal.add("verified", artifacts={}, complete=True)
    journal.add("step", name="delete", status="done", detail="")
    launched(journal, lease=0, refusal="no")
    assert read(fleet, journal).mark == "not published: its cleanup did not start"
    with Lease(journal.folder):
        journal.add("turn", folder_exists=True)
        assert (read(fleet, journal).mark, read(fleet, journal).status.job) == ("publishing", "a")


def test_a_new_worker_does_not_show_the_last_ones_failure_or_question(journal):
    journal.add("step", name="upload", status="failed", detail="no token")
    journal.add("question", kind="secrets", title="?", lines=[], typed="", id="ab")
    journal.add("turn", folder_exists=True)
    assert (journal.status.failure, journal.status.question, journal.status.unanswered.id) == (None, None, "ab")


def test_a_silent_worker_on_another_node_shows_its_silence_and_not_its_last_rate(site, fleet, journal):
    beat = Heartbeat("another-node", 1, "1", 1000, progress=StepProgress("uploading", 5, 10, rate=1))
    (journal.folder / "turn-1.json").write_text(json.dumps(asdict(beat)))
    said = [str(read(fleet, journal, now=now).progress) for now in (1001, 1030)]
    assert said == ["uploading: 5 B of 10 B, 1 B/s, 5s left", "no word from the worker for 30s"]


def test_the_rate_leaves_out_what_was_there_already_and_goes_with_a_stall(home):
    lease = Lease(home)
    lease.begin("uploading", 10**9)
    lease.skip(10**8)
    start = time.monotonic()
    for second in range(1, RATE_BEATS + 2):
        lease.advance(1000)
        lease.measure(start + second)
    assert lease.progress.rate == pytest.approx(1000)
    for second in range(RATE_BEATS):
        lease.measure(start + 100 + second)
    assert str(lease.progress) == "uploading: 100 MB of 1.0 GB"


def test_bytes_that_are_sent_twice_or_were_there_already_count_once(hub, home):
    files, repo, sent, skipped = {}, Repo("model", "acme/a"), [], []
    for name in ("a.safetensors", "b.safetensors"):
        (home / name).write_bytes(name.encode() * 200_000)
        files[name] = LocalFile(home / name, digest_of(home / name))
    client, size = HuggingFaceHub(10, print, skipped.append), files[name].digest.size
    client.create(repo, private=False)
    client.upload(repo, {name: files[name]}, "Add", lambda amount: None)
    skipped.clear()
    at_commit = []
    hub.fault("PUT /store/", 500, after=1)
    hub.fault("POST .*/commit/", lambda: at_commit.append(sum(sent + skipped)))
    client.upload(repo, files, "Add", sent.append)
    assert (sum(sent) > size, at_commit, sum(sent + skipped)) == (True, [2 * size], 2 * size)


def test_a_token_reaches_neither_an_argument_list_nor_a_plan(site, fleet):
    place = WorkerClient(fleet, "site")
    place.settings = replace(place.settings, setup=f"export KEY={KEYS['log']}")
    with pytest.raises(Refused, match="holds a secret") as raised:
        place.plan(CleanupRequest(str(site.root)))
    assert KEYS["log"] not in f"{raised.value} {PlanProblem.of(Refused('hub', 'bad header ' + KEYS['log']))}"
    place.settings = replace(place.settings, setup=f"echo {KEYS['log'][:9]}''{KEYS['log'][9:]}")
    assert place.run(["false"]).complaint == "<redacted:github_token>"


@pytest.mark.parametrize(
    ("setup", "said"), [(". /no/secrets.env", "/no/secrets.env"), ("if", "yntax error"), ("echo no; exit 0", "no")]
)
def test_a_setup_that_ends_its_shell_is_named_as_the_cause(site, fleet, setup, said):
    place = WorkerClient(fleet, "site")
    place.settings = replace(place.settings, setup=f"{': ' + 'long ' * 100}; true\n{setup}")
    with pytest.raises(Refused, match=rf"'worker.setup' failed \(.*{said}"):
        place.plan(CleanupRequest(str(site.root)))


def test_a_mark_belongs_only_to_the_run_that_was_cleaned_as_it_was_then():
    def is_marked(log, started=1):
        job = Job("7", "7", "a", "COMPLETED", started=started, stdout=log)
        return bool(cleanups.of(SimpleNamespace(cluster="site", jobs=[job])))

    cleanups, status = Cleanups(None), Status(logs=["/a/logs/train.out", "/a/logs/a_7.out"], at=100)
    cleanups.found["site"] = [Cleanup("a", status, None, False)]
    assert is_marked("/a/logs/train.out") and is_marked("/mounted/a/logs/a_7.out")
    assert not is_marked("/b/logs/train.out") and not is_marked("/a/logs/train.out", started=200)


async def test_a_refused_job_is_explained_on_coming_back_and_a_long_deletion_can_be_read(site, folder, journal):
    async with console(load_config(folder), (80, 24)) as screen:
        path = str(journal.folder)
        place = screen.cleanups.client("site")
        (site.queue.folder / "bin" / "sbatch").unlink(missing_ok=True)
        (site.queue.folder / "bin" / "sbatch").write_text("#!/bin/sh\necho no such account >&2; exit 1\n")
        (site.queue.folder / "bin" / "sbatch").chmod(0o755)
        place.settings = replace(place.settings, mode="job")
        with pytest.raises(Refused, match="no such account"):
            place.start(path, CleanupRequest("/runs/a"), CleanupPlan("/runs/a", "login", "a"))
        with pytest.raises(Refused, match="no such account"):
            place.resume(place.read(path))
        screen.app.push_screen(ProgressScreen(screen.app.watched.fleet, place, path, "?"))
        await screen.see("Clean up a on site", "did not start", "no such account", "r retry")

        with Lease(journal.folder):
            question = CleanupQuestion("delete", "Delete a?", [f"line {number}." for number in range(30)], "a", "ab")
            journal.add("question", **asdict(question))
            await screen.see("enter delete")
            await screen.press("enter")
            await screen.see("Type a to delete", "line 0.")
            await screen.press("pagedown", "pagedown")
            await screen.see("line 29.")
