"""The checkpoints that stay whatever was asked for."""

import os
import shutil
from dataclasses import replace

import pytest

from rlconsole.disk import live_jobs, plan, prune
from tests.support.runs import saved_runs
from tests.support.runs.saved_runs import archive, snapshot, verl_log, write


@pytest.mark.parametrize(
    ("script", "steps"),
    [
        ("python eval.py --model {root}/checkpoints/global_step_20/actor/huggingface", [20]),
        ("cd {root}\nSTEP=10\npython eval.py checkpoints/global_step_$STEP", [10]),
        ("python eval.py {root}/checkpoints/global_step_$NOT_SET_ANYWHERE", [10, 20, 40]),
        ("for model in {root}/checkpoints/global_step_[12]*; do evaluate $model; done", [10, 20, 40]),
        ("python play.py --load_run ppo --checkpoint 40", [40]),
        ("python eval.py --run {root} --steps 10,20", [10, 20]),
        ("STEPS=(10 40)\npython eval.py --run ppo", [10, 40]),
        ("python train.py trainer.default_local_dir={root}/checkpoints", []),
    ],
)
def test_a_queued_job_keeps_what_it_names_and_what_it_would_resume_from(kept, queue, root, saved, script, steps):
    job = queue.add("next", script=script.format(root=root))
    found = kept("--keep", "best")
    assert sorted(found) == sorted([*steps, 30, 50])
    assert all(job in found[step] for step in (*steps, 50))


def test_a_job_of_another_run_keeps_nothing(kept, queue, root, saved):
    queue.add("other", script=f"python eval.py {root}2/checkpoints/global_step_20 --step 20")
    assert list(kept("--keep", "best")) == [30]


def test_a_running_run_keeps_what_it_writes_and_the_last_whole_checkpoint(kept, queue, root, saved):
    job = queue.add("live", "RUNNING", log=verl_log(root / "checkpoints", 60, 90))
    write(root / "checkpoints" / "global_step_60" / "actor" / "model_world_size_2_rank_0.pt", b"PK")
    for target in (job, root):
        found = kept("--keep", "best", target=target)
        assert list(found) == [30, 50, 60] and "being written" in found[60]


def test_a_run_that_no_queue_knows_is_live_while_its_log_grows(cli, kept, root, saved):
    write(root / "train.log", verl_log(root / "checkpoints", total=90))
    assert "train.log may resume from it" in kept("--keep", "best")[50]
    assert "is in use" in cli("prune", root, "--discard", "--delete", "ppo").err
    saved_runs.age(root)
    assert list(kept("--keep", "best")) == [30]


def test_of_saves_in_quick_succession_the_last_may_still_be_being_written(kept, queue, root):
    saved_runs.rsl_rl_run(root)[50].write_bytes(b"PK")
    assert "being written" in kept("--keep", "best")[50]


def test_a_run_is_known_by_all_its_names_however_the_user_names_it(kept, queue, home, root, saved):
    job = queue.add("sweep7", "COMPLETED", log=verl_log(root / "checkpoints"))
    queue.add("play", script="python play.py --load_run ppo --checkpoint 40")
    rows = "| Condition | Checkpoint | run_name |\n|---|---|---|\n| a | step 10 | ppo |\n| b | step 20 | sweep7 |\n"
    write(home / "ledger" / "latest.md", rows)
    for target in (job, root, root / "checkpoints", root.parent):
        found = kept("--keep", "latest", "--ledger", home / "ledger", target=target)
        assert list(found) == [10, 20, 40, 50], target


def test_a_job_on_another_cluster_that_sees_the_folder_keeps_what_it_needs(kept, home, folder, root, saved):
    job = saved_runs.Queue(home, folder, "twin").add("eval", script=f"evaluate {saved[20]}")
    found = kept("--keep", "best", target=f"site:{root}")
    assert list(found) == [20, 30, 50] and job in found[20] and job in found[50]


def test_a_namesake_on_a_cluster_with_other_files_keeps_nothing(kept, home, folder, root, saved, monkeypatch):
    def older_files(connection, located):
        (held,) = located
        others = [replace(found, contents=replace(found.contents, written=1)) for found in held.checkpoints]
        return [replace(held, checkpoints=others)]

    monkeypatch.setattr(live_jobs, "measure", older_files)
    saved_runs.Queue(home, folder, "far").add("ppo", script=f"evaluate {saved[20]}")
    assert list(kept("--keep", "best", target=f"site:{root}")) == [30]


def test_another_cluster_that_does_not_answer_is_only_warned_of(cli, home, folder, root, saved):
    (saved_runs.Queue(home, folder, "twin").folder / "down").touch()
    answer = cli("prune", f"site:{root}", "--delete", "ppo", "--json").json
    assert answer["deleted"] and any(text.startswith("twin did not answer") for text in answer["warnings"])


def test_nothing_goes_while_the_queue_does_not_answer(cli, queue, root, saved):
    (queue.folder / "down").touch()
    before = snapshot(root)
    assert cli("prune", root, "--delete", "ppo").status == 3
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("| dig | `{root}/checkpoints/global_step_20` | | 0.9 |", [20]),
        ("| dig | synced/ppo/checkpoints/global\\_step\\_20/actor | | 0.9 |", [20]),
        ("| dig | global_step_10 | ppo | 0.9 over 40 episodes |", [10]),
        ("| dig | ppo@40 | | 0.9 |", [40]),
        ("\nThe best so far is step 20 of ppo.", [20]),
        ("| dig | logs/other/checkpoints/global_step_20 | other | 0.9 |", []),
    ],
)
def test_what_the_ledger_promotes_stays(kept, home, root, saved, line, steps):
    table = "| Condition | Checkpoint | run_name | Benchmark |\n|---|---|---|---|\n"
    write(home / "ledger" / "latest.md", table + line.format(root=root) + "\n")
    found = kept("--ledger", home / "ledger")
    assert [step for step, why in found.items() if "ledger" in why] == steps


def test_nothing_goes_while_the_ledger_cannot_be_read(cli, home, root, saved):
    assert cli("prune", root, "--ledger", home / "gone", "--delete", "ppo").status == 2
    assert saved[10].exists()


def test_shared_and_linked_checkpoints_stay(kept, home, root, saved):
    (root.parent / "branch").mkdir()
    (root.parent / "branch" / "start").symlink_to(saved[10] / "actor")
    os.link(saved[20] / "data.pt", home / "data.pt")
    saved[40].rename(home / "moved")
    saved[40].symlink_to(home / "moved")
    found = kept()
    assert "branch/start" in found[10] and "hard link" in found[20] and found[40] == "it is a link"


def test_a_checkpoint_stays_if_a_kept_one_links_into_it(kept, saved):
    (saved[50] / "data.pt").unlink()
    (saved[50] / "data.pt").symlink_to("../global_step_10/data.pt")
    assert list(kept()) == [10, 30, 50]


def test_a_linked_folder_of_checkpoints_is_kept_from_either_side(kept, home, root, saved):
    other = root.with_name("copy")
    write(other / "train.log", verl_log(other / "checkpoints"))
    (other / "checkpoints").symlink_to(root / "checkpoints")
    assert list(kept()) == list(kept(target=other)) == list(saved)


def test_a_link_above_the_run_or_beside_it_is_only_another_name(kept, home, root, saved):
    (home / "scratch").symlink_to(root.parent)
    root.with_name("latest").symlink_to(root)
    assert list(kept(target=home / "scratch" / "ppo")) == [30, 50]


def test_two_runs_that_save_into_one_folder_keep_it_all(kept, queue, root, saved):
    first, _ = (queue.add(name, "COMPLETED", log=verl_log(root / "checkpoints")) for name in ("seed1", "seed2"))
    assert list(kept(target=first)) == list(kept()) == list(saved)


def test_two_families_of_names_in_one_folder_are_kept(kept, queue, root):
    saved_runs.rsl_rl_run(root, [50])[50].unlink()
    for name in ("seed1", "seed2"):
        for step in saved_runs.STEPS:
            write(root / f"{name}_update_{step}.pkl", "weights")
    assert list(kept()) == list(saved_runs.STEPS)


@pytest.mark.parametrize("steps", [[20], [10, 20]])
def test_checkpoints_with_somebodys_notes_in_them_stay(kept, root, saved, steps):
    for step in steps:
        write(saved[step] / "NOTES.md", "In the paper.")
    saved_runs.age(root)
    assert [step for step, why in kept().items() if "NOTES.md" in why] == steps


@pytest.mark.parametrize(
    "change",
    [
        lambda queue, saved: queue.add("late", script=f"evaluate {saved[20]}"),
        lambda queue, saved: write(saved[20] / "data.pt", archive(11)),
        lambda queue, saved: write(saved[50] / "data.pt", archive(11)),
        lambda queue, saved: (saved[20].parent / "pinned").symlink_to(saved[20]),
        lambda queue, saved: shutil.rmtree(saved[30]),
    ],
)
def test_a_change_after_the_list_was_shown_removes_nothing(queue, root, saved, fleet, change):
    (reference,) = prune.find(fleet, str(root))
    shown = prune.checked(plan.make(prune.look(fleet, reference), plan.PruneRequest()))
    change(queue, saved)
    before = snapshot(root)
    with pytest.raises(prune.PlanOutdated):
        prune.carry_out(fleet, shown, "ppo")
    assert snapshot(root) == before
