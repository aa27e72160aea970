"""A job that prints nothing gets its curve from the files that it writes."""

import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.job import Job
from rlconsole.demo import files
from rlconsole.fleet.ingest.discovery import clues, script_words, table_heads
from rlconsole.fleet.ingest.discovery.choices import MetricChoice
from rlconsole.verdicts.attempt import Attempt
from tests.support.texts import logs

CSV = "step,episode_return\n1,{0}\n2,{0}\n"


def test_files_below_the_working_folder_prove_the_gate_of_live_and_ended_jobs(site):
    site.job(1, began=5000, ended=4000)
    site.events("logs/robot/walk/2026-01-02_10-00-00", 1, made=4990, written=4001)
    site.job(2)
    site.events("logs/robot/walk/2026-01-02_11-00-00", 2)
    site.job(3, nodes="g[2-3]", stdout=None)
    site.events("src/app/tb", 3, host="g3.cluster.example")
    for old in ("logs", "logs/robot", "logs/robot/walk", "src", "src/app"):
        os.utime(site.work / old, (1e9, 1e9))
    runs = site.runs()
    assert {name: (run.trend.reward, run.step, run.gate.verdict) for name, run in runs.items()} == {
        name: (int(name), 3, "verified") for name in "123"
    }
    assert [runs[name].health.status for name in "23"] == ["ok", "ok"]


def test_a_folder_outside_the_working_folder_is_found_by_whatever_names_it(site, home):
    far = home / "scratch"
    site.job(1, prints=f"Using cpu device\nLogging to {far}/a\n")
    site.job(2, runs=f'OUT={far}/job-$SLURM_JOB_ID\nsrun python train.py --where "$OUT"')
    site.job(3, runs='python train.py "$@"', passed=f"--output_dir {far}/c")
    site.job(4, runs=f"python train.py hydra.run.dir={far}/d/$(date +%F)", nodes="g4")
    site.job(5, runs=f"cd {far}/e && python train.py", nodes="g5")
    site.job("6_1", runs=f"NAMES=(x y)\npython train.py --log-dir={far}/${{NAMES[$SLURM_ARRAY_TASK_ID]}}")
    site.job(8, submit_line=f"sbatch --wrap python train.py --logdir {far}/h")
    site.job(9, runs="python train.py --logdir $TO", submit_line=f"sbatch --export=ALL,TO={far}/i job9.sh")
    places = {1: "a", 2: "job-2/PPO_1", 3: "c/tensorboard", 4: "d/2026-01-02", 5: "e/runs/x", 6: "y", 8: "h", 9: "i"}
    for number, place in places.items():
        site.events(far / place, number, host=f"g{number}" if number in (4, 5) else "g1", pid=1000 + number)
    assert site.rewards() == {"6_1" if number == 6 else str(number): number for number in places}


def test_each_task_of_a_submitit_sweep_gets_the_folder_in_which_hydra_noted_its_id(site, home):
    sweep = home / "multirun/2026-01-02/10-00-00"
    for task in range(2):
        log = site.write(sweep / f".submitit/70_{task}/70_{task}_0_log.out", "")
        site.job(f"70_{task}", ended=10, stdout=str(log))
        config = (
            f"hydra:\n  launcher:\n    _target_: x.SlurmLauncher\n  job:\n    id: '70_{task}'\n    num: {task + 4}\n"
        )
        site.write(sweep / f"{task + 4}/.hydra/hydra.yaml", config)
        site.events(sweep / f"{task + 4}/tb/PPO_1", task, written=11, pid=1000 + task)
    assert site.rewards() == {"70_0": 0, "70_1": 1}


def test_a_log_that_srun_writes_gives_a_curve(site):
    site.job(1, runs="srun --output=steps/%j-%t.log python train.py")
    site.write("steps/1-0.log", logs.rsl_rl(0, 0.5) + logs.rsl_rl(1, 0.75))
    assert site.rewards() == {"1": 0.75}


def test_files_that_appear_minutes_later_are_found_and_so_are_those_of_a_requeue(site, monkeypatch):
    site.job(1, began=300)
    with site.fleet() as fleet:
        assert site.rewards(fleet) == {"1": None}
        site.events("runs/a", 1, made=20, written=10)
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 110)
        assert site.rewards(fleet) == {"1": 1}
        first = site.queues["site"]["1"].submitted
        site.job(1, began=5, restarts=1, first_submitted=first, nodes="g2")
        site.events("runs/b", 2, made=2, host="g2", steps=6)
        (run,) = site.runs(fleet).values()
        assert (run.trend.reward, run.trend.points) == (2, 6)


def test_the_wandb_run_that_a_log_names_counts_though_it_was_copied_after_the_job(site):
    files.log_to_wandb(site.work, 0, {"episode_return": 4})
    named = f"wandb: Run data is saved locally in {files.wandb_file(site.work).parent}\n"
    site.job(1, began=5000, ended=4000, prints=named)
    site.job(2, began=5000, ended=4000)
    assert site.rewards() == {"1": 4, "2": None}


def test_only_the_table_of_metrics_is_a_source(site):
    site.job(1)
    table = site.write("out/run/progress.csv", CSV.format(4))
    site.write("out/run/eval.csv", CSV.format(9))
    site.write("out/run/config.json", json.dumps({"total_steps": 5, "reward": 1}, indent=1))
    site.write("data/train.csv", "step,obs_0,action,reward\n1,0.5,1,1\n")
    site.write("out/rollouts/1.jsonl", json.dumps({"input": "a", "output": "b", "score": 1, "step": 1}) + "\n")
    (run,) = site.runs().values()
    assert ([source.path for source in run.sources if source.kind != "log"], site.offered(run)) == ([str(table)], [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("monitor.csv", '#{"t_start": 1.0, "env_id": "a"}\nr,l,t\n3,10,0.1\n4,10,0.2\n'),
        ("long.csv", "step,tag,value\n1,loss,9\n1,episode_return,3\n2,loss,8\n2,episode_return,4\n"),
        ("titled.csv", "My run\n\nstep   episode_return\n1   3\n2   4\n"),
        ("scalars/train/reward.csv", "1,3\n2,4\n"),
        ("evolved.csv", "generation,mean_reward\n1,3\n2,4\n"),
        ("columns.json", '{"steps": [1, 2], "returns": [3, 4]}'),
        ("metrics.json", '{"return_mean": {"steps": [1, 2], "values": [3, 4]}}'),
        ("long.jsonl", '{"step": 1, "name": "return", "value": 3}\n{"step": 2, "name": "return", "value": 4}\n'),
        ("log.jsonl", '{"step": 1, "episode": {"return": 3}}\n{"step": 2, "episode": {"return": 4}}\n'),
    ],
)
def test_a_table_of_any_shape_gives_a_silent_job_its_reward(site, name, text):
    site.job(1)
    site.write(f"out/{name}", text)
    assert site.rewards() == {"1": 4}


@pytest.mark.parametrize(
    ("name", "head", "holds_metrics"),
    [
        ("a.csv", "time/total_timesteps;rollout/ep_rew_mean\n1;2\n", True),
        ("a.jsonl", '{"step": 1, "episode": {"score": 2}}\n', True),
        (
            "result.json",
            '{"training_iteration": 1, "episode_reward_mean": NaN, "config": {"input": "sampler"}}\n' * 2,
            True,
        ),
        ("a.jsonl", '{"step": 1, "prompt": ["2+2"], "completion": ["4"], "reward": 1}\n', False),
        ("a.jsonl", '{"step": 1, "prompt_tokens": [1, 2], "reward": 1}\n', False),
        ("all_results.json", '{"epoch": 1.0, "train_loss": 0.2}', False),
        ("gpu.csv", "timestamp, utilization.gpu [%]\n1, 2\n", False),
        ("reviews.csv", "id,score\n1,5\n", False),
    ],
)
def test_a_tables_start_tells_metrics_from_data(name, head, holds_metrics):
    assert bool(table_heads.metric_names(name, head)) == holds_metrics


@pytest.mark.parametrize(
    ("line", "is_buffered"),
    [
        ("srun python3 train.py 2>&1", True),
        (".venv/bin/python -u train.py", False),
        ("export PYTHONUNBUFFERED=1\npython train.py", False),
        ("./train", False),
    ],
)
def test_a_script_shows_whether_python_buffers_its_output(line, is_buffered):
    assert script_words.read(Job("1", "1", "a", "RUNNING"), line, "/").buffers_output == is_buffered


@given(
    st.lists(st.sampled_from([*"$({[]})'\"`\\\n;&= /\0", "OUT", "--logdir", "cd", "$SLURM_JOB_ID", ":-"]), max_size=40)
)
def test_any_script_gives_absolute_places(pieces):
    job = Job("1", "1", "a", "RUNNING", workdir="/work")
    found = clues.gather(Attempt(job), "".join(pieces), [], "/home", MetricChoice())
    assert all(place.startswith("/") and "\0" not in place for place in [*found.places, *found.workdirs])
