import pytest

from tests.support.runs.experiment import SHARDS, experiment, export
from tests.support.texts import logs
from tests.support.texts.trainer_logs import write_events

FALLING = [1 - step / 100 for step in range(20)]
RISING = FALLING[::-1]


@pytest.fixture
def root(home):
    return home / "experiments" / "job-a"


def reasons(found):
    return {one["step"]: one["passed_over"] for one in found["candidates"]}


@pytest.mark.parametrize("inside", ["", "job-a"])
def test_the_highest_ema_wins_but_never_the_first_save(cli, root, inside):
    exports = experiment(root, FALLING, [5, 10, 15, 20, 21])
    found = cli("best", root / inside, "--json").json
    assert (found["step"], found["reward"], found["path"]) == (10, FALLING[9], str(exports[10]))
    assert found["ema"] == pytest.approx(logs.by_hand(FALLING[:10]))
    assert reasons(found) == {
        5: "the first save",
        10: None,
        15: None,
        20: None,
        21: "not a multiple of the save interval, 5",
    }


def test_the_earlier_step_wins_a_tie(cli, root):
    experiment(root, [0.7] * 20, [5, 10, 15, 20])
    assert cli("best", root, "--json").json["step"] == 10


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (lambda policy: (policy / SHARDS[1]).unlink(), f"shard {SHARDS[1]} is missing"),
        (lambda policy: (policy / SHARDS[0]).write_bytes((policy / SHARDS[0]).read_bytes()[:-1]), "is cut"),
        (lambda policy: (policy / SHARDS[0]).write_bytes(b""), "no whole header"),
        (lambda policy: (policy / "model.safetensors.index.json").unlink(), "index.json is missing"),
        (lambda policy: (policy / "model.safetensors.index.json").write_text("{"), "index.json is damaged"),
        (lambda policy: policy.rename(policy.with_name("other")), "holds no weights"),
        (lambda policy: policy.parent.rename(policy.parent.with_name("gone")), "its export is missing"),
        (lambda policy: (policy.parents[2] / "latest_ckpt_global_step.txt").write_text("18\n"), "past the latest save"),
    ],
)
def test_an_export_that_is_not_whole_is_passed_over_with_the_reason(cli, root, harm, reason):
    harm(experiment(root, RISING, [5, 10, 15, 20])[20])
    found = cli("best", root, "--json").json
    assert found["step"] == 15
    assert reason in reasons(found)[20]


def test_jobs_are_ordered_by_job_id_across_sibling_roots_and_a_disagreement_is_said(cli, root):
    experiment(root, RISING, [5, 10, 15, 20])
    sibling = root.with_name("job-a_2") / "logs"
    sibling.mkdir(parents=True)
    (sibling / "job-a_100.out").write_text(logs.skyrl([0.0] * 5, first=16))
    (root / "logs" / "job-a2_7.out").write_text(logs.skyrl([9.0] * 10))
    assert [cli("best", root, "--overlap", rule, "--json").json["step"] for rule in ("first", "last")] == [20, 15]
    assert "first seen picks step 20, and --overlap last picks 15" in cli("best", root).out


def test_the_last_duplicate_argument_wins_and_overshoot_is_no_candidate(cli, root):
    arguments = ["trainer.hf_save_interval=20", "++trainer.hf_save_interval=5", "trainer.max_steps=15"]
    experiment(root, RISING, [5, 10, 15, 20], arguments=arguments)
    assert cli("best", root, "--json").json["step"] == 15


def test_with_no_eligible_checkpoint_it_exits_1_and_says_why(cli, root):
    experiment(root, RISING[:7], [5])
    answer = cli("best", root, "--json")
    assert (answer.status, answer.json["step"], reasons(answer.json)) == (1, None, {5: "the first save"})
    assert "every checkpoint was passed over" in answer.err


def test_another_trainers_checkpoints_are_chosen_without_being_opened(cli, home):
    write_events(home / "run", [(step, {"Train/mean_reward": -abs(step - 9)}) for step in range(21)])
    for step in (0, 10, 20):
        (home / "run" / f"model_{step}.pt").symlink_to("/dev/null")
    assert cli("best", home / "run", "--json").json["path"] == str(home / "run" / "model_10.pt")


def test_another_runs_rewards_are_never_used(cli, root):
    experiment(root, RISING, [5, 10, 15, 20])
    experiment(root.with_name("job-a_2"), FALLING, [5, 10, 15, 20])
    assert [cli("best", one, "--json").json["step"] for one in (root, root.with_name("job-a_2"))] == [20, 10]
    export(root, "neighbour", 10)
    assert cli("best", root / "neighbour").status == 1
    assert (
        cli("best", root / "neighbour", "--logs", root / "logs", "--json").json["candidates"][0]["reward"] == RISING[9]
    )


@pytest.mark.parametrize(("exports_into", "last_step"), [("job-a", 25), ("job-a_2", 20)])
def test_a_relaunch_that_has_not_exported_yet_belongs_where_it_will(cli, root, exports_into, last_step):
    experiment(root, RISING, [5, 10, 15, 20])
    export_path = root.with_name(exports_into) / "job-a" / "exports"
    experiment(root.with_name("job-a_2"), [0.1] * 25, [], arguments=[f"trainer.export_path={export_path}"])
    assert cli("metrics", root, "--json").json["last_step"] == last_step


def test_a_relaunch_may_raise_max_steps(cli, root):
    experiment(root, RISING[:10], [5, 10, 15, 20], arguments=["trainer.max_steps=10"])
    experiment(root.with_name("job-a_2"), RISING, [], arguments=["trainer.max_steps=20"])
    assert cli("best", root, "--json").json["step"] == cli("metrics", root, "--json").json["last_step"] == 20
