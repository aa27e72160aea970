"""In the wizard, a typed name deletes only the files that its question showed, whichever worker gets the answer."""

import shutil
from dataclasses import replace

import pytest

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state.journal import YES
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.config.settings import load_config
from tests.support import until
from tests.support.driving.screen import console
from tests.support.runs.finished_run import BASE, DATASET


@pytest.fixture
def waiting(site, fleet):
    """Starts a worker, and answers it as far as the deletion question. Gives its cluster, journal and question."""

    def start(wait_seconds):
        assert site.publish().json["complete"]
        cluster = WorkerClient(fleet, "site")
        cluster.settings = replace(cluster.settings, wait_seconds=wait_seconds)
        request = CleanupRequest(str(site.root), base_model=BASE, datasets=(DATASET,))
        plan, path = cluster.plan(request)
        cluster.start(path, replace(request, approved=plan.digest), plan)
        while not (question := next_question(cluster, path, wait_seconds)).typed:
            cluster.answer(path, question, YES)
            until(lambda: cluster.read(path).status.question != question)
        return cluster, path, question

    yield start
    shutil.rmtree(fleet.config.state / "cleanups", ignore_errors=True)  # which ends a worker that still waits


def next_question(cluster, path, wait_seconds, besides=""):
    def asking():
        cleanup = cluster.read(path)
        is_settled = cleanup.state == "asking" and cleanup.has_worker == (wait_seconds > 1)
        return is_settled and cleanup.status.question.id != besides and cleanup.status.question

    return until(asking)


async def test_the_wizard_says_that_it_asks_again_and_shows_the_new_file(site, folder, waiting):
    waiting(600)
    async with console(load_config(folder), (80, 24)) as screen:
        await screen.see("You have no jobs")
        await screen.press("V")
        await screen.see("asking", "Delete job-a")
        await screen.press("enter")
        await screen.see("enter delete")
        (site.root / "late.txt").write_text("12345")
        await screen.answer("enter", site.job)
        await screen.see("It has changed. Delete job-a", "enter delete")
        assert site.log.exists()
        await screen.press("enter")
        await screen.see("5 B  late.txt", "Disposable")
        await screen.press(*site.job, "enter")
        await screen.see("Published, verified and deleted.")


def test_an_answer_that_waited_for_the_next_worker_does_not_cover_a_rewritten_file(site, waiting):
    (site.root / "notes.txt").write_text("one")
    cluster, path, first = waiting(0.1)
    (site.root / "notes.txt").write_text("two")
    cluster.answer(path, first, site.job)
    second = next_question(cluster, path, 0.1, besides=first.id)
    assert site.log.exists() and second.lines[0].endswith("since you were asked: notes.txt")
    cluster.answer(path, second, site.job)
    until(lambda: cluster.read(path).state == "cleaned")
    assert not site.root.exists()
