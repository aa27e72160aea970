import errno
import os
import time
from dataclasses import replace

import pytest

from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.demo import slurm
from rlconsole.errors import Unreachable
from rlconsole.oncall.policies import engine
from rlconsole.oncall.policies.records import Actions
from tests.support.texts import logs

HOUR = 3600
REQUEUE = {"when": "stalled", "runs": "rl__*", "then": "requeue"}


def test_a_stall_is_requeued_up_to_its_bound_and_then_the_next_policy_has_its_turn(night):
    job = night.submit("rl__a", silent_for=2 * HOUR)
    night.submit("other", silent_for=HOUR / 4)
    night.configure(REQUEUE | {"at_most": 2}, {"when": "stalled", "runs": "rl__*", "then": "cancel", "name": "give up"})
    for ago in (1.5 * HOUR, HOUR):
        night.look()
        assert night.jobs() == ["PENDING", "RUNNING"]
        night.start(job, ago=ago, silent_for=ago - 60)
    night.look()
    assert (night.jobs(), night.jobs("RestartCnt")) == (["CANCELLED", "RUNNING"], [2, 0])
    assert night.commands() == [*[("scontrol requeue 1", "stalled → requeue")] * 2, ("scancel 1", "give up")]
    assert [message.partition(". Why: no step for")[0] for message in night.told()] == [
        "policy 'stalled → requeue' requeued job 1 (1 of 2)",
        "policy 'stalled → requeue' requeued job 1 (2 of 2)",
        "policy 'give up' cancelled job 1 (1 of 1)",
    ]
    assert night.note("rl__a").endswith("policy 'give up' cancelled job 1 (1 of 1)")
    assert "step=106" in (night.folder / "logs" / "rl__a_1.out.before-requeue-1").read_text()


def test_a_collapsed_run_is_cancelled_with_its_queued_retry(night):
    job = night.submit("sweep-1")
    night.step(job, text=logs.skyrl([step / 30 for step in range(30)] + [0] * 15, first=112))
    with slurm.jobs_of(night.folder) as jobs:
        jobs["2"] = jobs[job] | {"JobID": "2", "State": "PENDING", "NodeList": "", "Dependency": "afterany:1"}
        jobs["2"] |= {"SubmitTime": jobs[job]["SubmitTime"] + 1, "StdOut": "/nowhere/2.out"}
    night.configure({"when": "collapse", "runs": "sweep-*", "then": "cancel"})
    night.look()
    assert [line for line, _ in night.commands()] == ["scancel 2", "scancel 1"]


def test_a_warning_about_the_steps_before_a_requeue_does_not_requeue_the_job_again(night):
    job = night.submit("rl__a", silent_for=120)
    night.step(job, ago=100, text=logs.mirror(112, float("nan")))
    night.configure({"when": "not_finite", "then": "requeue", "at_most": 3})
    night.look()
    with night.job(job) as requeued:
        requeued |= {"State": "RUNNING", "StartTime": int(time.time())}
    night.look()
    assert ("not finite" in night.note("rl__a"), night.jobs("RestartCnt")) == (True, [1])


def test_a_run_is_signalled_once_before_its_time_limit_and_a_whole_sweep_is_no_outage(night):
    for number, minutes in enumerate((185, 185, 185, 240)):
        with night.job(night.submit(f"rl__{number}")) as job:
            job["minutes"] = minutes
    night.configure({"when": "time_limit", "before": "10m", "then": "signal B:USR1"})
    night.look()
    night.look()
    assert [line for line, _ in night.commands()] == [f"scancel --batch --signal=USR1 {job}" for job in "123"]


def test_the_users_own_rules_can_be_conditions(night):
    night.submit("early")
    night.submit("high")
    rules = [{"name": "far enough", "step": 110}, {"name": "good", "metric": "reward/avg_raw_reward", "above": 0.4}]
    policies = {"when": "far enough", "then": "signal USR2"}, {"when": "good", "runs": "early", "then": "cancel"}
    night.configure(*policies, rules=rules)
    night.look()
    assert sorted(line for line, _ in night.commands()) == [
        "scancel --full --signal=USR2 1",
        "scancel --full --signal=USR2 2",
        "scancel 1",
    ]


def test_a_dry_run_only_says_what_it_would_do_and_leaves_the_action_to_be_done_later(night):
    night.submit("rl__a", silent_for=HOUR)
    night.configure(REQUEUE | {"dry_run": True})
    night.look()
    night.look()
    assert (night.jobs(), night.commands(), len(night.told())) == (["RUNNING"], [], 1)
    assert night.note("rl__a").endswith("would requeue job 1 (dry run)")
    night.configure(REQUEUE)
    night.look()
    assert night.jobs() == ["PENDING"]


def test_read_only_does_nothing_and_leaves_the_action_to_another_console(night):
    night.submit("rl__a", silent_for=HOUR)
    night.configure(REQUEUE)
    night.look(night.console(read_only=True))
    assert (night.jobs(), night.told()) == (["RUNNING"], [])
    night.look()
    assert night.jobs() == ["PENDING"]


def test_while_nothing_is_due_the_cluster_is_asked_nothing(night, monkeypatch):
    night.submit("rl__a", silent_for=HOUR)
    night.submit("rl__b")
    night.configure(REQUEUE, {"when": "gpu_fault", "then": "retry"})
    night.look()
    night.fleet.refresh()
    monkeypatch.setattr(night.fleet.watchers["site"].connection, "call", lambda *_, **__: pytest.fail("it asked"))
    night.oncall.do_duty()


@pytest.mark.parametrize("since_the_poll", ["requeued by hand", "not the user's", "this machine slept"])
def test_nothing_is_done_on_old_evidence(night, since_the_poll):
    job = night.submit("rl__a", silent_for=HOUR)
    night.configure(REQUEUE)
    (view,) = night.fleet.refresh()
    if since_the_poll == "requeued by hand":
        night.start(job)
    elif since_the_poll == "not the user's":
        (night.folder / "jobs.json").write_text("{}")
    else:
        night.fleet.views["site"] = replace(view, polled_at=view.polled_at - HOUR)
    night.oncall.do_duty()
    assert night.commands() == []


def test_consoles_on_two_machines_signal_once_between_them(night, home):
    night.submit("rl__a", silent_for=HOUR)
    night.configure({"when": "stalled", "then": "signal USR1"})
    laptop = night.console(state=home / "laptop")
    night.look(laptop)
    night.look()
    assert (night.commands(), len(night.told())) == ([], 1)
    assert "another machine" in night.note("rl__a")


@pytest.mark.parametrize(("arrived", "said"), [(True, ["requeued job 1"]), (False, ["was cut off", "(1 of 5)"])])
def test_a_lost_answer_leads_to_a_look_and_the_action_happens_once(night, monkeypatch, arrived, said):
    def send(scheduler, job, change, real=Slurm.send):
        monkeypatch.setattr(Slurm, "send", real)
        if arrived:
            real(scheduler, job, change)
        raise Unreachable("site", "the connection closed")

    monkeypatch.setattr(Slurm, "send", send)
    night.submit("rl__a", silent_for=HOUR)
    night.configure(REQUEUE | {"at_most": 5})
    night.look()
    assert night.told() == []
    monkeypatch.setattr(engine, "LOOK_AFTER_SECONDS", 0)
    night.look(night.console())
    night.look()
    assert night.jobs("RestartCnt") == [1]
    assert all(words in message for words, message in zip(said, night.told(), strict=True))


@pytest.mark.parametrize("clock_was_ahead", [0, 48 * HOUR])
def test_a_cancel_whose_answer_was_lost_is_told_once_a_poll_shows_it(night, monkeypatch, clock_was_ahead):
    def send(scheduler, job, change, real=Slurm.send):
        real(scheduler, job, change)
        raise Unreachable("site", "the connection closed")

    monkeypatch.setattr(Slurm, "send", send)
    monkeypatch.setattr(engine, "ANSWER_SECONDS", 0)
    night.submit("rl__a", silent_for=HOUR)
    night.configure({"when": "stalled", "then": "cancel"})
    claim = Actions.claim
    monkeypatch.setattr(
        Actions, "claim", lambda self, action: claim(self, replace(action, at=action.at + clock_was_ahead))
    )
    for _ in range(3):
        night.look()
    assert ["cancelled job 1" in message for message in night.told()] == [True]


def test_a_cancel_that_meets_a_restarting_controller_is_sent_again(night, monkeypatch):
    real = Slurm.send

    def send_while_down(scheduler, job, change):
        (night.folder / "down").touch()
        try:
            return real(scheduler, job, change)
        finally:
            (night.folder / "down").unlink()

    night.submit("rl__a", silent_for=HOUR)
    night.configure({"when": "stalled", "then": "cancel"})
    with monkeypatch.context() as restart:
        restart.setattr(Slurm, "send", send_while_down)
        night.look()
    assert night.jobs() == ["RUNNING"]
    monkeypatch.setattr(engine, "LOOK_AFTER_SECONDS", 0)
    night.look()
    night.look()
    assert night.jobs() == ["CANCELLED"]


def test_what_cannot_be_recorded_waits_until_it_can(night, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    night.submit("rl__a", silent_for=HOUR)
    night.configure(REQUEUE)
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        night.look()
    assert (night.jobs(), "No space left" in night.oncall.trouble) == (["RUNNING"], True)
    night.look()
    night.look()
    assert (night.jobs(), night.oncall.trouble) == (["PENDING"], "")


def test_what_a_policy_did_reaches_a_phone_once(night, webhook):
    night.submit("rl__a", silent_for=HOUR)
    night.configure(REQUEUE, alerts={"services": [{"url": f"ntfy://127.0.0.1:{webhook.server_port}/t?mode=private"}]})
    night.look()
    night.look(night.console())
    assert sum("requeued job 1" in body["message"] for body in webhook.received) == 1
