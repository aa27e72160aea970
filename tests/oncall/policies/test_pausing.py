from rlconsole.oncall.policies import engine
from tests.support.texts import logs

REQUEUE = {"when": "stalled", "runs": "rl__*", "then": "requeue"}
MINUTE = 60


def states(night):
    return {action.name: action.state for action in night.oncall.actions}


def test_the_first_run_to_stall_in_an_outage_waits_for_the_others_and_recovery_ends_the_pause(night, webhook):
    jobs = [night.submit(name, silent_for=ago * MINUTE) for name, ago in (("rl__a", 15), ("rl__b", 7), ("other", 1))]
    night.configure(REQUEUE)
    night.look()
    assert states(night) == {"rl__a": "waiting"}
    night.configure(REQUEUE, health={"stall_seconds": 50, "ignore": ["disk"]})
    for job in jobs[1:]:
        night.step(job, ago=14 * MINUTE)
    night.look()
    assert (states(night), len(night.told("policies_paused"))) == ({"rl__a": "paused", "rl__b": "paused"}, 1)
    for job in jobs[1:]:
        night.step(job)
    night.look()
    assert states(night) == {"rl__a": "paused"}, "the last to recover is not acted on either"
    night.step(jobs[0])
    night.look()
    assert (states(night), night.commands()) == ({}, [])
    assert webhook.about("") == [("fired", "policies_paused"), ("cleared", "policies_paused")]


def test_a_stall_is_acted_on_once_the_other_runs_have_stepped_well_after_it_began(night):
    night.submit("rl__a", silent_for=25 * MINUTE)
    others = [night.submit(name, silent_for=8 * MINUTE) for name in ("b", "c")]
    night.submit("hung-since-long", silent_for=150 * MINUTE)
    night.configure(REQUEUE)
    night.look()
    assert night.commands() == []
    night.step(others[0])
    night.look()
    assert night.jobs("RestartCnt") == [1, 0, 0, 0]


def test_a_pause_is_seen_and_answered_by_command(night, cli):
    jobs = [night.submit(f"rl__{name}", silent_for=30 * MINUTE) for name in "abcd"]
    night.configure(REQUEUE)
    night.look()
    listed = cli("policies", "--json")
    ids = {action["name"]: action["id"] for action in listed.json["actions"] if action["state"] == "paused"}
    assert (listed.status, len(ids)) == (1, 4)
    refused = [("--proceed",), ("--proceed", "--yes", "--read-only"), ("--skip", "nothing")]
    assert [cli("policies", *words).status for words in refused] == [1, 1, 2]
    cli("policies", "--skip", ids["rl__a"])
    night.step(jobs[1])
    answer = cli("policies", "--proceed", "--yes")
    night.look()
    assert (answer.status, night.jobs("RestartCnt")) == (0, [0, 0, 1, 1])
    assert states(night) == {"rl__a": "declined", "rl__c": "done", "rl__d": "done"}


def test_many_failures_at_once_are_not_retried_but_one_dead_node_is_one_fault(night):
    stale = logs.traceback("OSError: [Errno 116] Stale file handle: '/scratch/x'")
    for name in "abc":
        night.fail(night.submit(name), stale)
        with night.job(night.submit(f"on-the-node-{name}")) as job:
            job |= {"State": "NODE_FAIL", "EndTime": job["StartTime"] + 10000}
    night.configure({"when": ["filesystem", "node_failure"], "then": "retry"})
    night.look()
    assert states(night) == dict.fromkeys("abc", "paused") | {f"on-the-node-{name}": "done" for name in "abc"}


def test_a_collapse_in_a_sweep_waits_a_few_polls_for_the_others_to_show(night, monkeypatch):
    jobs = [night.submit(f"sweep-{number}") for number in range(3)]
    night.step(jobs[0], text=logs.skyrl([step / 30 for step in range(30)] + [0] * 15, first=112))
    night.configure({"when": "collapse", "runs": "sweep-*", "then": "cancel"})
    night.look()
    assert states(night) == {"sweep-0": "waiting"}
    monkeypatch.setattr(engine, "POLLS_TO_SHOW", 0)
    night.look()
    assert night.jobs() == ["CANCELLED", "RUNNING", "RUNNING"]
