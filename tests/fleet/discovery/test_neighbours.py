"""No job gets its neighbour's curve. What cannot be told apart is offered."""

import json
import os
import shutil
import socket
import subprocess
import time

import pytest

from rlconsole.cluster.scheduler import Output
from rlconsole.cluster.slurm.scheduler import Slurm
from tests.support.texts import field_logs, logs

CSV = "step,episode_return\n1,{0}\n2,{0}\n"


@pytest.mark.parametrize("folders", [("runs/PPO_1", "runs/PPO_2"), ("runs", "runs")])
def test_jobs_that_start_together_on_one_node_get_nothing_and_are_offered_both(site, folders):
    paths = []
    for task, place in enumerate(folders, 1):
        site.job(f"10_{task}", ended=10, runs="python train.py $SLURM_ARRAY_TASK_ID")
        path = site.events(place, task, written=11, pid=1000 + task)
        paths.append(f"runs/{path.name}" if place == "runs" else place)
    for run in site.runs().values():
        assert (run.trend.reward, run.step, site.offered(run)) == (None, None, paths)
        assert "2 places may hold its metrics" in run.note


def test_a_seed_or_an_id_in_the_folders_name_tells_jobs_apart(site):
    for task in (1, 2):
        site.job(f"10_{task}", runs="python train.py --env-id Hopper-v4 --seed $SLURM_ARRAY_TASK_ID")
        site.events(f"runs/Hopper-v4__ppo__{task}__1767348000", task, pid=1000 + task)
    site.job(20, runs="python train.py --env-id Ant-v4 --seed 1")
    site.events("runs/Ant-v4__ppo__1__1767348000", 3, pid=1003)
    for job_id in (471100, 471101):
        site.job(job_id, nodes="g2")
        site.events(f"out/{job_id}", job_id, host="g2", pid=job_id)
    assert site.rewards() == {"10_1": 1, "10_2": 2, "20": 3, "471100": 471100, "471101": 471101}


def test_a_folder_with_one_trainers_name_is_not_claimed_by_the_jobs_of_another(site):
    site.job(1, ended=10, prints=logs.rsl_rl(0, None))
    site.job(2, ended=10, prints=field_logs.sb3(128, 7))
    site.events("logs/rsl_rl/points/today", 3, written=11)
    assert site.rewards() == {"1": 3, "2": 7}


def test_jobs_that_share_a_folder_are_told_apart_by_their_nodes_and_times(site):
    shared = "Saving tensorboard log to shared\n"
    for number, (began, ended, node) in enumerate([(900, 800, "g1"), (800, 700, "g1"), (100, None, "g1")], 1):
        site.job(number, began, ended, nodes=node, prints=shared, script="job.sh")
        site.events("shared", number, made=began - 1, written=ended or 0, pid=1000 + number)
    site.job(4, nodes="g2", prints=shared)
    site.events("shared", 4, host="g2")
    site.job(5, began=50, prints=shared, script="job.sh")
    site.events("shared", 5, made=45, pid=1005)
    assert site.rewards() == {str(number): number for number in range(1, 6)}


def test_files_of_an_older_run_a_later_run_and_another_cluster_are_left_alone(site):
    site.job(1, began=1000, ended=500, runs="python train.py --logdir runs")
    site.events("runs", 1, made=1003, written=600)
    site.events("runs", 2, made=400, written=300)
    site.events("runs", 3, made=900, written=600, host="far7")
    site.events("runs", 4, made=900, written=0, pid=1001)
    (run,) = site.runs().values()
    assert (len(run.sources), site.offered(run)) == (1, [])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_teammates_run_in_the_same_folder_on_the_same_node_is_left_alone(site):
    site.job(1)
    shutil.chown(site.events("runs/a", 2), "daemon")
    assert site.rewards() == {"1": None}


@pytest.mark.parametrize("chore", ["sleep 600", "tensorboard --logdir runs/a", "tar cf a.tar runs/a 2>&1 | cat"])
def test_a_job_that_trains_nothing_leaves_the_curve_to_the_one_that_does(site, chore):
    site.job(1, runs=chore)
    site.job(2)
    site.events("runs/a", 2)
    assert site.rewards() == {"1": None, "2": 2}


def test_a_job_that_reads_a_runs_folder_does_not_get_its_curve(site):
    site.job(1, runs="python plot.py --input_dir runs/a --resume runs/a")
    site.job(2, runs="python train.py --output_dir runs/a")
    site.events("runs/a", 2)
    assert site.rewards() == {"1": None, "2": 2}


def test_no_step_is_started_in_a_job_unless_the_cluster_allows_it(site, monkeypatch):
    site.job(1)
    site.job(2)
    site.events("runs/a", 2)
    asked = []
    monkeypatch.setattr(Slurm, "run", lambda _, argv, **__: asked.append(argv) or Output(0, "", ""))
    assert [(run.trend.reward, site.offered(run)) for run in site.runs().values()] == [(None, ["runs/a"])] * 2
    assert asked == []


def test_a_running_jobs_node_is_asked_once_and_its_answer_outlasts_the_job(site, monkeypatch):
    site.add_cluster("site", ask_nodes=True)
    site.job(1)
    site.job(2)
    path = site.events("runs/a", 2)
    asked = []
    answer = f"host g1\n7/environ:SLURM_JOB_ID=2\n7/environ:SLURM_JOB_NAME=job2\n8/status:PPid:\t7\n8/fd:{path}\n"
    monkeypatch.setattr(Slurm, "run", lambda _, argv, **__: asked.append(argv) or Output(0, answer, ""))
    assert site.rewards() == {"1": None, "2": 2}
    site.end(1)
    site.end(2)
    assert site.rewards() == {"1": None, "2": 2}
    assert ["srun" in argv for argv in asked] == [True]


def test_two_runs_of_one_job_are_offered_and_the_parts_of_one_run_are_joined(site):
    site.job(1, ended=1)
    site.events("runs/seed1", 1, made=90, written=60)
    site.events("runs/seed2", 2, made=59, written=2)
    site.job(2, nodes="g2")
    site.events("other/train", 3, host="g2")
    site.events("other/eval", 3, host="g2", made=30)
    runs = site.runs()
    assert (runs["1"].trend.reward, site.offered(runs["1"])) == (None, ["runs/seed1", "runs/seed2"])
    assert (runs["2"].trend.reward, len(runs["2"].sources)) == (3, 3)


def test_a_file_of_a_process_outside_every_job_is_left_alone(site, monkeypatch):
    host = socket.gethostname().partition(".")[0]
    monkeypatch.setattr(Slurm, "run", lambda _, argv, **__: Output(0, subprocess.check_output(argv, text=True), ""))
    site.job(1, nodes=host)
    site.events("runs/a", 2, host=host, pid=os.getpid())
    assert site.rewards() == {"1": None}


@pytest.mark.parametrize("was_watched", [True, False])
def test_a_job_that_adds_to_an_earlier_runs_table_gets_only_its_own_rows(site, cli, was_watched):
    site.job(1, runs="python train.py --logdir out")
    table = site.write("out/progress.csv", CSV.format(1) + "3,1\n4,1\n")
    if was_watched:
        site.runs()
    site.end(1)
    site.job(2, began=-20, runs="python train.py --logdir out")
    with table.open("a") as file:
        file.write("1,2\n2,2\n")
    os.utime(table, (site.now + 30,) * 2)
    runs = {name: (run.step, run.trend.reward, run.trend.points) for name, run in site.runs().items()}
    assert runs == {"1": (4, 1, 4) if was_watched else (None, None, 0), "2": (2, 2, 2)}


def test_a_wandb_run_is_of_the_job_that_its_metadata_names(site):
    for number in (1, 2):
        site.job(number)
        run = f"wandb/offline-run-20260102_100000-id{number}"
        site.write(f"{run}/run-id{number}.wandb", "")
        site.write(f"{run}/files/wandb-metadata.json", json.dumps({"host": "g1", "slurm": {"job_id": str(number)}}))
    (site.work / "wandb/latest-run").symlink_to("offline-run-20260102_100000-id2")
    found = {name: [source.path[-9:] for source in run.sources[1:]] for name, run in site.runs().items()}
    assert found == {"1": ["id1.wandb"], "2": ["id2.wandb"]}


def test_a_table_may_be_of_another_clusters_job_on_the_same_file_system(site):
    site.add_cluster("other")
    site.job(2, on="other", nodes="far7")
    site.job(1)
    site.write("out/progress.csv", CSV.format(2))
    with site.fleet() as fleet:
        fleet.refresh(["other"], logs=False)
        (run,) = site.runs(fleet).values()
    assert (len(run.sources), site.offered(run)) == (1, ["out/progress.csv"])


def test_a_job_keeps_its_own_rows_when_the_next_writes_the_same_table_anew(site):
    site.job(1, runs="python train.py --logdir out")
    table = site.write("out/progress.csv", CSV.format(1))
    with site.fleet() as fleet:
        assert site.rewards(fleet) == {"1": 1}
        site.end(1)
        site.job(2, began=-5, runs="python train.py --logdir out")
        table.write_text(CSV.format(2) + "3,2\n")
        os.utime(table, (time.time() + 10,) * 2)
        assert site.rewards(fleet) == {"1": 1, "2": 2}
