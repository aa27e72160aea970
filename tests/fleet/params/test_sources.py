"""Where a run's parameters come from, and what reading them costs."""

import json
import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.demo import files
from rlconsole.fleet.launch_records import Launch
from rlconsole.fleet.params.given import of_job
from rlconsole.fleet.params.of_runs import params_of

TOKEN = "hf_" + "a1" * 17


def given_to(line, script="", launch=None, job_id="7"):
    job = Job(job_id, "7", "name", "RUNNING", workdir="/w", submit_line=f"sbatch {line}")
    return of_job(job, launch, script)


def submit(site, job_id, **fields):
    site.job(job_id, **fields)
    for script in site.work.glob("*.sh"):
        os.utime(script, (site.now - 1000,) * 2)


def read(site):
    with site.fleet() as fleet:
        runs = site.runs(fleet)
        found = params_of(fleet, list(runs.values()))
    return {job_id: found[run.key] for job_id, run in runs.items()}


@pytest.mark.parametrize(
    ("line", "script", "expected"),
    [
        ("-t 5 --mem=4G a.sh --lr 3e-4 --seed=2 --headless", "", {"lr": 3e-4, "seed": 2, "headless": True}),
        ("a.sh +algo.lr=0.1 ++net=[64,64] env=Ant-v4", "", {"algo.lr": 0.1, "net": [64, 64], "env": "Ant-v4"}),
        ("a.sh --sizes 64 64 --offset -1", "", {"sizes": "64 64", "offset": -1}),
        ("--export=ALL,LR=0.01 a.sh", "", {"LR": 0.01}),
        ("--wrap python -u train.py --lr 0.5 > out.log --time=5", "", {"lr": 0.5}),
        ("a.sh 0.01 3", "", {"arg1": 0.01, "arg2": 3}),
        ("a.sh 0.01 3", "export A=1\nsrun python t.py --lr $1 --seed $2 2>&1 | tee x", {"lr": 0.01, "seed": 3}),
        ("--export=LR=0.01 a.sh", "python -m pkg.main learning_rate=$LR", {"learning_rate": 0.01}),
        ("a.sh --lr 0.2", 'python t.py --lr 0.1 --gamma 0.9 "$@"', {"lr": 0.2, "gamma": 0.9}),
        ("a.sh", "torchrun --nproc 4 t.py --lr 1\npython plot.py", {"lr": 1}),
    ],
)
def test_a_submit_line_and_a_script_give_parameters_however_they_are_written(line, script, expected):
    params = given_to(line, script)
    assert (params.values, params.unknown) == (expected, ())


@pytest.mark.parametrize(
    "lines", ["LR=$(sed -n 1p grid)", "case $ID in\n0) LR=1;;\n1) LR=2;;\nesac", "for LR in 1 2; do", "LR=$((ID / 2))"]
)
def test_a_value_that_the_script_works_out_is_unknown_and_never_a_guess(lines):
    params = given_to("a.sh", f"{lines}\npython t.py --lr $LR --seed $SLURM_ARRAY_TASK_ID", job_id="7_3")
    assert (params.values, params.unknown) == ({"seed": 3}, ("lr",))


def test_a_launch_record_gives_what_the_submit_line_does_not_hold():
    keys = {"script": "/a.sh", "cluster": "x", "seed": "4", "env.LR": "1e-3", "args": "--gamma 0.9"}
    params = given_to("a.sh --gamma 0.9", "python t.py --lr $LR", Launch("id", "script", "x", 0, keys))
    assert (params.values, params.unknown) == ({"seed": 4, "LR": 0.001, "gamma": 0.9}, ())


@pytest.mark.parametrize(
    "line", ["a.sh --hub {}", "a.sh --api-key {}", "a.sh db.password={}", "--export=MY_TOKEN={} a.sh"]
)
def test_a_secret_is_masked_by_its_shape_or_by_its_name(line):
    secret = TOKEN if "hub" in line else "Zq8xW2mK9vB4nL7pR3tY"
    values = given_to(line.format(secret)).values
    assert len(values) == 1
    assert secret not in json.dumps(values)


@given(st.text("ab-=+ $@{}[]'\"\n\0.1>", max_size=40), st.text("ab-=$@{}()[]'\"\n 1;", max_size=40))
def test_any_words_give_parameters_that_json_can_hold(words, more):
    params = given_to(f"a.sh {words}", f"python t.py {more}")
    assert json.loads(json.dumps(params.values)).keys() == params.values.keys()


def test_a_script_that_was_edited_after_the_submission_is_not_believed(site):
    submit(site, 1, runs="python train.py --lr 0.1")
    site.job(2, runs="python train.py --lr 0.2")
    found = read(site)
    assert (found["1"].values, found["2"].values, found["2"].is_script_unseen) == ({"lr": 0.1}, {}, True)


def test_a_config_comes_from_hydra_the_trainer_or_wandb_and_a_damaged_one_is_passed_over(site):
    for number in range(1, 5):
        submit(site, number, nodes=f"g{number}")
        site.events(f"runs/{number}/tb/PPO_1", 1, host=f"g{number}")
    site.write("runs/1/.hydra/config.yaml", yaml.safe_dump({"algo": {"lr": 0.1}, "hub": TOKEN}))
    site.write("runs/2/config.json", '\ufeff{"lr": 0.2}')
    site.write("runs/3/.hydra/config.yaml", "a: [")
    site.write("runs/config.yaml", "lr: 9")
    saved = "wandb: Run data is saved locally in {}\n".format
    submit(site, 5, nodes="g5", prints=saved(site.work / "wandb/run-1"))
    site.write("wandb/run-1/files/config.yaml", "_wandb:\n  value: {a: 1}\nlr:\n  value: 0.5\n")
    submit(site, 6, nodes="g6", prints=saved(files.wandb_file(site.work / "six").parent))
    files._append(site.work / "six", files._field(5, files._items(1, {"lr": 0.6})))
    found = {job_id: params.values for job_id, params in read(site).items()}
    assert TOKEN not in found["1"].pop("hub")
    assert found == {"1": {"algo.lr": 0.1}, "2": {"lr": 0.2}, "3": {}, "4": {}, "5": {"lr": 0.5}, "6": {"lr": 0.6}}


def test_hydras_tasks_are_told_apart_by_their_overrides_which_later_polls_do_not_read_again(site, monkeypatch):
    for task, rate in enumerate((0.1, 0.2)):
        log = site.write(f"multirun/.submitit/70_{task}/70_{task}_0_log.out", "")
        submit(site, f"70_{task}", stdout=str(log), name="hy")
        site.write(f"multirun/lr={rate}/.hydra/hydra.yaml", f"hydra:\n  job:\n    id: '70_{task}'\n")
        site.write(f"multirun/lr={rate}/.hydra/overrides.yaml", f"- env=ant\n- +algo.lr={rate}\n")
    with site.fleet() as fleet:
        runs = site.runs(fleet)
        assert {run.name: run.findings.variant for run in runs.values()} == {"hy[0]": "lr=0.1", "hy[1]": "lr=0.2"}
        asked = []
        call = Connection.call
        monkeypatch.setattr(Connection, "call", lambda *words, **args: asked.append(args) or call(*words, **args))
        assert site.runs(fleet)["70_1"].findings.variant == "lr=0.2"
    assert asked
    assert ".hydra" not in str(asked)
