"""Starting and answering real workers, as a console does."""

import os
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state.journal import YES, CleanupQuestion
from rlconsole.cleanup.state.lease import DEAD_SECONDS, Heartbeat
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.config.settings import load_config
from rlconsole.control import audit_log
from rlconsole.errors import Refused
from rlconsole.fleet.fleet import Fleet
from tests.support import program, until
from tests.support.runs.finished_run import BASE, DATASET, FinishedRun, tree

pytestmark = pytest.mark.usefixtures("no_worker_outlives_its_test")


class Driver:
    """One console's way to a cleanup."""

    def __init__(self, fleet, run):
        self.site, self.request = (
            WorkerClient(fleet, "site"),
            CleanupRequest(str(run.root), base_model=BASE, datasets=(DATASET,)),
        )
        self.plan, self.path = self.site.plan(self.request)

    def start(self, **changes):
        self.site.start(self.path, replace(self.request, **{"approved": self.plan.digest, **changes}), self.plan)

    def wait(self, condition):
        return until(lambda: (found := self.site.read(self.path)) and condition(found) and found)

    def question(self, kind):
        return self.wait(
            lambda cleanup: cleanup.state == "asking" and cleanup.status.question.kind == kind
        ).status.question


def test_a_second_console_cannot_start_a_worker_and_an_answer_reaches_only_its_question(site, folder, fleet):
    first = Driver(fleet, site)
    first.start(approved="another plan")
    publish = first.question("publish")
    with Fleet(load_config(folder)) as other:
        second = WorkerClient(other, "site")
        with pytest.raises(Refused, match="already has a worker"):
            second.start(first.path, first.request)
        first.site.answer(first.path, publish, YES)
        secrets = first.question("secrets")
        for stale in (publish, CleanupQuestion(**{**vars(secrets), "id": "ff"})):
            with pytest.raises(Refused, match="answered elsewhere"):
                second.answer(first.path, stale, YES)
    assert first.site.read(first.path).status.question.id == secrets.id
    assert not tree(site.hub)


def test_a_worker_leaves_when_nobody_answers_and_a_killed_one_is_dead_from_any_node(site, fleet, home):
    driver = Driver(fleet, FinishedRun(home / "more", "job-b"))
    driver.start()
    asked, beat = driver.question("secrets"), driver.wait(lambda cleanup: cleanup.alive).beat
    os.kill(beat.pid, signal.SIGKILL)
    driver.wait(lambda cleanup: cleanup.state == "dead")
    elsewhere = Heartbeat(beat.host, beat.pid, beat.born, at=100)
    assert [elsewhere.is_alive(100 + age, "login2", "") for age in (1, DEAD_SECONDS + 1)] == [True, False]

    driver.site.settings = replace(driver.site.settings, wait_seconds=0.1)
    driver.start()
    left = driver.wait(lambda cleanup: cleanup.lease == 2 and not cleanup.has_worker)
    assert (left.state, left.status.question.id) == ("asking", asked.id)

    driver.site.answer(driver.path, asked, "")  # no screen stays open to send for the next worker
    driver.wait(lambda cleanup: cleanup.lease == 3 and cleanup.state == "failed")
    logged = [(entry["argv"][1], entry["outcome"]) for entry in audit_log.command_log(fleet)]
    assert logged == [("start", "ok"), ("start", "ok"), ("answer", "ok"), ("start", "ok")]


def test_a_worker_does_not_meet_the_tmux_server_of_the_one_before(site, fleet):
    """That server may be just exiting, which fails the start, and it holds the old environment."""
    tmux, driver = program("tmux"), Driver(fleet, site)

    def environment_of_worker(lease):
        driver.site.settings = replace(driver.site.settings, setup=f"export MARK={lease}")
        driver.start()
        pid = driver.wait(
            lambda cleanup: cleanup.lease == lease and cleanup.state == "asking" and cleanup.beat.pid
        ).beat.pid
        return pid, dict(pair.partition("=")[::2] for pair in Path(f"/proc/{pid}/environ").read_text().split("\0"))

    pid, first = environment_of_worker(1)
    server = [tmux, "-S", first["TMUX"].partition(",")[0]]
    subprocess.run([*server, "new-session", "-d", "cat"], check=True)  # so that it outlasts its worker
    try:
        os.kill(pid, signal.SIGKILL)
        driver.wait(lambda cleanup: cleanup.state == "dead")
        assert environment_of_worker(2)[1]["MARK"] == "2"
    finally:
        subprocess.run([*server, "kill-server"], check=True)
