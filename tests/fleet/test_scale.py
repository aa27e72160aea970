"""What watching costs, in counts: round trips, polls and Python calls."""

import cProfile
import pstats
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest
import yaml

from rlconsole.cluster.job import Job
from rlconsole.cluster.probe_session import ProbeSession
from rlconsole.cluster.replay import read_in_batches
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.settings import load_config
from rlconsole.control import job_control
from rlconsole.errors import Unreachable
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest import reader
from rlconsole.fleet.runs import run_layouts
from rlconsole.verdicts.chains import fold
from tests.support import attempts, until
from tests.support.texts import logs

RULES = [{"name": "low", "metric": "reward", "below": -1}, {"name": "saved", "checkpoint": True}]


class Site:
    """Real logs and a real probe. Only Slurm's answers are made up."""

    def __init__(self, home, folder, monkeypatch):
        self.home, self.folder, self.queues, self.asked = home, folder, {}, Counter()
        request = ProbeSession.request

        def counted(session, op, *rest):
            self.asked[op] += 1
            return request(session, op, *rest)

        monkeypatch.setattr(ProbeSession, "request", counted)
        monkeypatch.setattr(Slurm, "queue", lambda slurm: self.queue(slurm.connection.config.name))
        monkeypatch.setattr(Slurm, "history", lambda *_: self.asked.update(["sacct"]) or [])
        for name in ("cluster_configs", "contracts"):
            (folder / name).mkdir()
        contract = {"runs": ["*"], "read": {"seed": r"Seed: (\d+)"}, "expect": {"seed": 7}}
        (folder / "contracts" / "own.yaml").write_text(yaml.safe_dump(contract))
        (folder / "config.yaml").write_text(yaml.safe_dump({"alerts": {"rules": RULES}}))

    def queue(self, name):
        self.asked["squeue"] += 1
        return self.queues[name]

    def add(self, name, count, steps=3, **fields):
        settings = {"transport": "local", "poll_seconds": 600, "timeout_seconds": 600}
        (self.folder / "cluster_configs" / f"{name}.yaml").write_text(yaml.safe_dump(settings))
        self.queues[name], begun = [], time.time() - 3600
        for number in range(1, count + 1):
            run = self.home / name / str(number)
            run.mkdir(parents=True)
            (run / "model_1.pt").touch()
            (run / f"events.out.tfevents.{int(begun)}").touch()
            text = f"Seed: 7\nStoring git diff for 'r' in: {run}/git/r.diff\nActor MLP: Sequential(\n"
            (run / "out").write_text(text + "".join(logs.rsl_rl(step, 1.0, 10**6) for step in range(steps)))
            job = Job(str(number), str(number), "train", "RUNNING", begun, begun, begun, stdout=str(run / "out"))
            self.queues[name].append(replace(job, workdir=str(self.home), **fields))

    def grow(self, step):
        for job in (job for queue in self.queues.values() for job in queue):
            with open(job.stdout, "a") as log:
                log.write(logs.rsl_rl(step, 1.0, 10**6))

    def fleet(self):
        return Fleet(load_config(self.folder))


@pytest.fixture
def site(home, folder, monkeypatch):
    return Site(home, folder, monkeypatch)


def test_five_clusters_cost_a_few_round_trips_each_with_400_growing_logs_as_with_five(site):
    for name, count in zip("abcde", (400, 5, 5, 5, 5), strict=True):
        site.add(name, count, steps=0)
    with site.fleet() as fleet:
        fleet.refresh()
        for step in range(2):  # the contract is checked at the first
            site.grow(step)
            site.asked.clear()
            runs = [run for view in fleet.refresh() for run in view.runs]
            assert Counter((run.step, run.gate.verdict) for run in runs) == {(step, "verified"): 420}
            assert all(run.findings.terms[0].holds and run.findings.milestones for run in runs)
            assert site.asked.total() <= 5 * 8, site.asked
        site.grow(2)
        site.asked.clear()
        fleet.refresh(["b"])
        assert site.asked["several"] == 1, site.asked


def test_replay_takes_one_round_trip_for_the_checkpoints_of_twenty_runs_where_plain_calls_take_twenty(site):
    site.add("a", 20)
    with site.fleet() as fleet:
        (view,) = fleet.refresh()
        connection = fleet.watchers["a"].connection
        readers = {run.key: partial(saved_steps, run) for run in view.runs}
        site.asked.clear()
        plain = {key: read(connection) for key, read in readers.items()}
        one_by_one = site.asked.total()
        site.asked.clear()
        assert read_in_batches(connection, readers) == plain == {key: [1] for key in readers}
        assert (site.asked.total(), one_by_one) == (1, 20)


def saved_steps(run, connection):
    return list(run_layouts.find_checkpoints(run_layouts.find_layout(connection, run.attempts), run.sources).by_step)


def calls(work):
    profile = cProfile.Profile()
    profile.runcall(work)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("larger", [(200, 3), (3, 1000)])
def test_ten_times_the_jobs_or_steps_cost_at_most_ten_times_the_calls(site, larger):
    site.add("large", *larger)
    site.add("small", *(number // 10 if number > 3 else number for number in larger))
    with site.fleet() as fleet:
        first = {name: calls(watcher.refresh) for name, watcher in sorted(fleet.watchers.items(), reverse=True)}
        site.grow(larger[1])
        again = {name: calls(watcher.refresh) for name, watcher in fleet.watchers.items()}
    assert first["large"] < 11 * first["small"]
    assert again["large"] < (11 if larger[0] > 3 else 1.2) * again["small"]


def test_a_long_chain_is_folded_and_cancelled_in_linear_time(site, monkeypatch):

    def cost(length):
        texts = (logs.skyrl([0.5], first=number) for number in range(1, length + 1))
        chain = [attempts.attempt(attempts.job(number, "TIMEOUT"), text) for number, text in enumerate(texts, 1)]
        assert len(fold(chain)) == 1
        site.add(name := f"of{length}", length, steps=0)
        site.queues[name][1:] = [
            replace(job, state="PENDING", started=None, dependency=f"afterany:{number}")
            for number, job in enumerate(site.queues[name][1:], 1)
        ]
        with site.fleet() as fleet:
            fleet.refresh([name], logs=False)
            head = [(name, site.queues[name][0])]
            assert len(job_control.dependents(fleet, head)[0]) == length
            return calls(lambda: fold(chain)), calls(lambda: job_control.dependents(fleet, head))

    assert all(long < 12 * short for short, long in zip(cost(20), cost(200), strict=True))


@pytest.mark.parametrize("fields", [{}, {"state": "COMPLETED", "ended": time.time() - 600}])
def test_every_log_is_read_though_one_request_holds_only_some(site, monkeypatch, fields):
    monkeypatch.setattr(reader, "FILES_A_SCAN", 4)
    site.add("a", 15, **fields)
    with site.fleet() as fleet:
        assert [run.step for run in fleet.refresh()[0].runs] == [2] * 15


def test_five_consoles_cost_one_poll_and_one_sample(site, folder, monkeypatch):
    site.add("a", 2, gpus="1")
    path = folder / "cluster_configs" / "a.yaml"
    path.write_text(path.read_text() + "gpu_sample_seconds: 600\nlog_seconds: 0.2\n")
    monkeypatch.setattr(Slurm, "on_gpus_of", lambda *_: site.asked.update(["srun"]) or ["echo", "70, 1, 4"])
    monkeypatch.setattr("rlconsole.fleet.cluster_watcher.FRESH_SECONDS", 600)
    with ExitStack() as stack:
        fleets = [stack.enter_context(site.fleet()) for _ in range(5)]
        for fleet in fleets:
            fleet.start()
        until(lambda: all(one.views["a"].complete and one.views["a"].runs[0].attempt.usage for one in fleets))
        assert [site.asked[command] for command in ("squeue", "sacct", "srun")] == [1, 1, 2]


def test_a_slow_poll_is_not_repeated_by_the_others_and_a_failed_one_is_handed_on(site, monkeypatch):
    site.add("a", 1)
    answered, clock = threading.Event(), time.time

    def hang(slurm):
        site.asked["squeue"] += 1
        answered.wait()
        raise Unreachable("a", "Socket timed out")

    with site.fleet() as first, site.fleet() as second:
        with monkeypatch.context() as patch:
            patch.setattr(Slurm, "queue", hang)
            slow = threading.Thread(target=first.watchers["a"].poll)
            slow.start()
            try:
                until(lambda: site.asked["squeue"])
                patch.setattr(Slurm, "queue", pytest.fail)
                patch.setattr(time, "time", lambda: clock() + 25)
                second.watchers["a"].poll()
                assert second.watchers["a"].seconds_until_poll() >= 1
                waiting = second.watchers["a"].refresh(force=False)
                assert (waiting.loaded, waiting.complete, waiting.trouble) == (False, False, "connecting")
            finally:
                answered.set()
                slow.join()
        second.watchers["a"].poll()
        assert second.watchers["a"].view().ok
