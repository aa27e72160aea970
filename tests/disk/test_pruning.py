"""What `prune` keeps and removes, for each trainer's folders, and what it takes to say yes."""

import json
import shutil

import pytest

from rlconsole.disk.holdings import TRASH
from tests.support.runs import saved_runs, trainer_runs
from tests.support.runs.finished_run import FinishedRun
from tests.support.runs.saved_runs import archive, snapshot, verl_checkpoint, verl_log, write
from tests.support.runs.weights import NAN, SOUND, safetensors
from tests.support.texts import logs


def left(saved):
    return [step for step, path in saved.items() if path.exists()]


def test_it_keeps_the_best_the_latest_and_the_chosen_and_lists_the_rest_with_sizes(cli, root, saved):
    size = sum(map(len, snapshot(saved[20]).values()))
    answer = cli("prune", root, "--keep", "best,latest,10", "--delete", "ppo", "--json").json
    assert {entry["step"]: entry["why"].split(",")[0] for entry in answer["keep"]} == {
        10: "chosen",
        30: "best",
        50: "latest",
    }
    assert answer["remove"] == [{"step": step, "path": str(saved[step]), "bytes": size} for step in (20, 40)]
    assert answer["deleted"] and left(saved) == [10, 30, 50]
    assert len(list(saved[10].parent.iterdir())) == 4  # with the trainer's marker, and with no trash


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ((), 0),
        (("--yes",), 0),
        (("--dry-run", "--delete", "ppo"), 0),
        (("--delete", "pp"), 1),
        (("--delete", "ppo", "--read-only"), 1),
        (("--delete", "ppo", "--keep", "25"), 2),
        (("--delete", "ppo", "--keep", ""), 2),
        (("--delete", "ppo", "--keep", "best", "--discard"), 2),
    ],
)
def test_only_the_runs_name_removes_anything(cli, root, saved, words, status):
    before = snapshot(root)
    assert cli("prune", root, *words).status == status
    assert snapshot(root) == before


def test_the_best_is_still_the_best_once_it_is_the_oldest(cli, home, root, saved):
    assert cli("prune", root, "--delete", "ppo").status == 0
    assert cli("best", root, "--json").json["step"] == 30
    shutil.rmtree(home / ".local" / "state")  # as from another machine
    assert cli("prune", root, "--json").json["remove"] == []


def test_it_warns_if_the_best_evaluated_would_go_and_can_rank_by_that(cli, kept, root, saved):
    lines = (root / "train.log").read_text().splitlines(keepends=True)
    write(root / "train.log", "".join(line.replace(":0.5 ", ":0.8 ") if "step:20 " in line else line for line in lines))
    assert "Step 20 is not kept" in cli("prune", root).out
    assert list(kept("--by", "eval")) == [20, 50]


def test_checkpoints_are_found_where_the_log_says_and_by_the_trainers_marker_alone(kept, queue, root):
    deep = root / "checkpoints" / "project" / "experiment"
    write(root / "train.log", verl_log("checkpoints/project/experiment"))
    write(deep / "latest_checkpointed_iteration.txt", "50")
    for step in saved_runs.STEPS:
        verl_checkpoint(deep, step)
    saved_runs.age(root)
    assert (list(kept()), list(kept("--keep", "latest", target=deep))) == ([30, 50], [50])


def test_the_name_may_be_typed_after_the_list(cli, root, saved, monkeypatch):
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    for typed, steps in (("y\n", list(saved)), ("ppo\n", [30, 50])):
        monkeypatch.setattr("sys.stdin.readline", lambda typed=typed: typed)
        answer = cli("prune", root)
        assert "checkpoints/global_step_40" in answer.out and "Remove 3 checkpoints" in answer.err
        assert left(saved) == steps


def test_a_skyrl_run_loses_exports_and_checkpoints_but_not_what_lies_beside_an_export(cli, queue, home):
    run = FinishedRun(home / "experiments", trials=1)
    inner = run.root / run.job
    for step in (4, 8, 12):
        write(inner / "checkpoints" / f"global_step_{step}" / "policy" / "model_world_size_1_rank_0.pt", archive())
    results = write(inner / "exports" / "global_step_15" / "eval" / "results.json", "{}")
    answer = cli("prune", run.root, "--delete", run.job, "--json").json
    assert sorted(entry["step"] for entry in answer["keep"]) == [10, 12, 20], answer
    assert sorted(path.name for path in (inner / "checkpoints").iterdir()) == ["global_step_12"]
    assert results.exists() and left(run.exports) == [10, 20] and not run.exports[5].parent.exists()


def test_a_trl_run_can_lose_only_its_optimizers_and_be_pruned_later(cli, queue, root):
    history = [{"step": step, "reward": saved_runs.reward(step), "reward_std": 0.1} for step in range(1, 51)]
    saved = {step: root / f"checkpoint-{step}" for step in saved_runs.STEPS}
    for step, path in saved.items():
        write(path / "trainer_state.json", json.dumps({"global_step": step, "log_history": history[:step]}))
        write(path / "model.safetensors", safetensors({"weight": ("F32", 4, SOUND)}))
        write(path / "optimizer.pt", archive())
    before = snapshot(root)
    assert cli("prune", root, "--optimizer-only", "--delete", "ppo", "--json").json["deleted"]
    assert before.keys() - snapshot(root).keys() == {saved[step] / "optimizer.pt" for step in (10, 20, 40)}
    assert cli("prune", root, "--keep", "20,latest", "--delete", "ppo").status == 0
    assert left(saved) == [20, 50]


def test_the_optimizers_state_stays_where_it_is_the_only_copy_of_the_weights(cli, root, saved):
    for path in saved.values():
        shutil.rmtree(path / "actor")
        write(path / "zero_pp_rank_0_mp_rank_00_model_states.pt", archive())
        write(path / "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt", archive())
    assert cli("prune", root, "--optimizer-only", "--json").json["remove"] == []


@pytest.mark.parametrize(("resumes_from", "steps"), [(50, [30, 50]), (40, [30, 40, 50])])
def test_deepspeeds_shards_go_with_their_steps_but_not_those_to_resume_from(cli, queue, root, resumes_from, steps):
    lines = (f"✨ Global step {step}: {{'reward': {saved_runs.reward(step)}}}\n" for step in range(1, 51))
    write(root / "train.log", "".join(lines))
    shards = {}
    for name in ("_actor", "_critic"):
        shards[name] = {step: root / "ckpt" / name / f"global_step{step}" for step in saved_runs.STEPS}
        write(root / "ckpt" / name / "latest", f"global_step{resumes_from}")
        for path in shards[name].values():
            write(path / "mp_rank_00_model_states.pt", archive())
            write(path / "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt", archive())
    saved_runs.age(root)
    assert cli("prune", root, "--delete", "ppo").status == 1  # nothing ranks them yet
    for step in saved_runs.STEPS:
        write(root / "ckpt" / f"global_step{step}_hf" / "model.safetensors", safetensors({"w": ("F32", 4, SOUND)}))
    saved_runs.age(root)
    assert cli("prune", root, "--optimizer-only", "--json").json["remove"] == []
    assert f"would resume from step {resumes_from}" in cli("prune", root, "--keep", "best").out
    assert cli("prune", root, "--delete", "ppo").status == 0
    assert left(shards["_actor"]) == left(shards["_critic"]) == steps
    assert (root / "ckpt" / "_actor" / "latest").exists()


def test_several_runs_need_each_name(cli, home, saved):
    other = saved_runs.rsl_rl_run(home / "runs" / "dig")
    answer = cli("prune", home / "runs" / "ppo", home / "runs" / "dig", "--delete", "dig", "--json").json
    assert [run["deleted"] for run in answer["runs"]] == [False, True]
    assert (left(saved), left(other)) == (list(saved), [30, 50])


def test_only_a_failed_run_is_discarded_and_its_logs_stay(cli, queue, root, saved):
    assert "did not fail" in cli("prune", root, "--discard", "--delete", "ppo").err
    crash = verl_log(root / "checkpoints", total=90) + logs.traceback("ValueError: bad batch")
    job = queue.add("crashed", "FAILED", log=crash)
    assert cli("prune", job, "--discard", "--delete", "crashed").status == 0
    assert left(saved) == [] and (root / "train.log").exists()


@pytest.mark.parametrize("make", [trainer_runs.verl, trainer_runs.trl, trainer_runs.sb3, trainer_runs.rlinf])
def test_a_run_is_not_discarded_for_want_of_a_last_word(cli, queue, root, make):
    saved_runs.age(make(root))
    before = snapshot(root)
    assert "so it is not discarded" in cli("prune", root, "--discard", "--delete", "ppo").err
    assert snapshot(root) == before


@pytest.mark.parametrize(("log", "steps"), [("", 5), (verl_log("checkpoints", total=90), 0)], ids=["unknown", "short"])
def test_a_folder_is_discarded_only_if_its_log_shows_that_it_broke_off(cli, root, saved, log, steps):
    write(root / "train.log", log)
    saved_runs.age(root)
    cli("prune", root, "--discard", "--delete", "ppo")
    assert len(left(saved)) == steps


def test_it_warns_if_the_trainer_could_not_resume_afterwards(cli, root, saved):
    assert "would resume from step 50" in cli("prune", root, "--keep", "best").out
    assert "would resume" not in cli("prune", root).out


def cut(path, count=30):
    path.write_bytes(path.read_bytes()[:-count])


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda path: verl_checkpoint(path.parent, int(path.name[-2:]), NAN), "holds NaN"),
        (lambda path: cut(path / "actor" / "model_world_size_2_rank_1.pt"), "is cut"),
        (lambda path: cut(path / "actor" / "model_world_size_2_rank_1.pt", 1), "is cut"),
        (lambda path: (path / "actor" / "model_world_size_2_rank_1.pt").unlink(), "shard"),
        (lambda path: (path / "data.pt").unlink(), "lacks data.pt"),
        (lambda path: (path / "data.pt").write_bytes(b""), "is empty"),
    ],
)
def test_a_sound_checkpoint_stays_beside_a_best_or_latest_that_is_not(kept, saved, damage, said):
    damage(saved[50])
    found = kept("--keep", "latest")
    assert list(found) == [40, 50] and said in found[50]
    damage(saved[30])
    found = kept("--keep", "best")
    assert said in found[30] and any(why.startswith("best") and "but" not in why for why in found.values())


def test_nothing_goes_if_nothing_that_would_stay_is_sound(cli, root, saved):
    for step in saved:
        verl_checkpoint(root / "checkpoints", step, NAN)
    for keep in ("best,latest", "latest", "20"):
        assert cli("prune", root, "--keep", keep, "--delete", "ppo").status == 1
    assert left(saved) == list(saved)


def test_a_folder_of_no_known_layout_is_refused_with_what_was_looked_for(cli, queue, root):
    for step in range(4):
        write(root / f"step_{step}" / "embeddings.pt", archive())
    answer = cli("prune", root, "--keep", "latest", "--delete", "ppo", "--json")
    assert (answer.status, answer.json["deleted"], len(snapshot(root))) == (1, False, 4)
    assert all(word in answer.err for word in ("no known layout", "verl", "global_step_N"))
    write(root / f"{TRASH}{'0' * 16}", "left by a prune")
    assert cli("prune", root, "--keep", "latest", "--delete", "ppo", "--json").json["deleted"]
    assert sorted(path.name for path in root.iterdir()) == [f"step_{step}" for step in range(4)]


def test_files_that_are_only_named_like_checkpoints_stay(cli, queue, root):
    write(root / "train.log", "".join(f"step {step} | reward {saved_runs.reward(step)}\n" for step in range(1, 51)))
    for step in saved_runs.STEPS:
        write(root / f"epoch_{step}.png", "a picture")
    assert "holds no weights" in cli("prune", root, "--keep", "latest", "--delete", "ppo").err
    assert len(snapshot(root)) == 6
