import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.slurm import exclusion
from rlconsole.launch import exactness, submit
from rlconsole.oncall.policies import engine
from tests.support.texts import logs

RETRY = {"when": "gpu_fault", "then": "retry"}
FORGOTTEN = 600
"""The made-up controller, as a real one, forgets a job five minutes after its end."""


def test_the_bound_and_the_excluded_nodes_hold_over_all_the_retries_of_a_run(night):
    script = '#!/bin/bash\n#SBATCH --exclude=old[1-2]\nOUT=runs/$SLURM_JOB_ID\npython train.py $OUT "$@"\n'
    night.fail(night.submit("a", script=script, line="sbatch --dependency=afterok:7 --mem=4G {} --lr 0.1 seed=3"))
    night.configure(RETRY | {"at_most": 2}, launch={"retry_after_seconds": 1e-6, "defaults": {"*": {"time": "1h"}}})
    for job in "23":
        night.look()
        night.start(job, node=f"g{job}")
        night.fail(job, ago=0)
    night.look()
    line = f"sbatch --parsable --mem=4G --job-name=a --exclude=old[1-2],{{}} {night.folder}/a.sbatch --lr 0.1 seed=3"
    assert night.jobs("SubmitLine")[1:] == [line.format("g1"), line.format("g1,g2")]
    assert {policy for _, policy in night.commands()} == {"gpu_fault → retry"}
    assert "retried job 2 as job 3 without g1, g2 (2 of 2)" in night.note("a")


def test_a_row_whose_retry_has_its_own_says_so_and_needs_nobody(night):
    night.fail(night.submit("a"))
    night.configure(RETRY | {"at_most": 1})
    night.look()
    night.start(2)
    with night.job(2) as job:
        Path(job["StdOut"]).write_text(logs.rsl_rl(0, 1) + logs.rsl_rl(1, 1))
    night.look()
    view = night.oncall.shown(night.fleet.views["site"])
    notes = {run.lead.id: run.note for run in view.runs}
    assert (sorted(notes), night.oncall.needing(view)) == (["1", "2"], 0)
    assert "retried job 1 as job 2" in notes["1"]
    night.fail(2, ago=0)
    night.look()
    assert night.oncall.needing(night.fleet.views["site"]) == 1


def test_a_retry_resumes_from_the_latest_whole_checkpoint(night):
    job = night.submit("walk", script='#!/bin/bash\npython train.py --resume "${CHECKPOINT:-}"\n')
    saves = night.folder / "logs" / "rsl_rl" / "walk" / "2026-03-30_22-10-27_walk"
    saves.mkdir(parents=True)
    for step, content in enumerate((b"weights", b"weights", b"wei")):
        (saves / f"model_{step}.pt").write_bytes(content)
    began = logs.run_folder(saves.name).replace("/work", str(night.folder))
    (night.folder / "logs" / "walk_1.out").write_text(began + "".join(logs.rsl_rl(step, 1) for step in range(3)))
    night.fail(job)
    night.configure(RETRY)
    night.look()
    assert night.commands()[0][0].startswith(f"CHECKPOINT={saves}/model_1.pt sbatch")


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"line": "sbatch --wrap python train.py"}, "the quotes of its --wrap"),
        ({"line": "sbatch {} two words"}, "the quotes of its arguments"),
        ({"line": "sbatch --comment=two words {}"}, "leads to no script"),
        ({"line": "sbatch --comment=two  words {}"}, "the quotes of its submit line"),
        ({"line": "sbatch --time=5"}, "standard input"),
        ({"line": "sbatch -D sub {}"}, "from which folder"),
        ({"line": ""}, "does not know its submit line"),
        ({"script": "#!/bin/bash\nSEED=${SEED:-1}\npython train.py $SEED\n"}, "takes $SEED from the shell"),
        ({}, "has changed since it was submitted"),
    ],
)
def test_a_job_that_cannot_be_repeated_exactly_is_not_retried_and_the_alert_says_why(night, how, reason):
    night.fail(night.submit("a", **how), ago=FORGOTTEN)
    if not how:
        (night.folder / "a.sbatch").touch()
    night.configure(RETRY)
    night.look()
    (message,) = night.told()
    assert (night.jobs(), "cannot be repeated exactly" in message, reason in message) == (["FAILED"], True, True)


def test_a_run_that_its_owner_has_resubmitted_or_left_for_a_day_is_not_retried(night):
    night.fail(night.submit("a"), ago=FORGOTTEN)
    with night.job(night.submit("a")) as again:
        again |= {"SubmitTime": int(time.time()), "StartTime": int(time.time())}
    night.fail(night.submit("b"), ago=90000)
    night.configure(RETRY)
    night.look()
    assert (len(night.jobs()), night.commands()) == (3, [])


def test_a_running_job_is_cancelled_and_then_retried(night):
    night.submit("a", silent_for=3600)
    night.configure({"when": "stalled", "then": "retry"})
    night.look()
    assert night.jobs() == ["CANCELLED"]
    night.look()
    assert night.jobs() == ["CANCELLED", "PENDING"]


def test_retry_at_the_time_limit_leaves_a_job_alone_that_is_only_near_it(night):
    job = night.submit("a")
    night.step(job, text=logs.loguru("Total training steps: 9000") + logs.mirror(112, 0.5, **{"timing/step": 10}))
    with night.job(job) as near:
        near["minutes"] = 190
    night.configure({"when": "time_limit", "then": "retry"})
    night.look()
    assert (night.jobs(), "time is up in" in night.note("a")) == (["RUNNING"], True)
    with night.job(job) as over:
        over |= {"State": "TIMEOUT", "EndTime": int(time.time()) - 1}
    night.look()
    assert night.jobs() == ["TIMEOUT", "PENDING"]


def test_a_retry_whose_console_died_after_sbatch_is_found_and_counted(night, monkeypatch):
    def dying(*arguments, real=submit.submit):
        real(*arguments)
        raise KeyboardInterrupt

    night.fail(night.submit("a"))
    night.configure(RETRY)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(submit, "submit", dying)
        night.look()
    night.start("2")
    night.fail("2", ago=0)
    night.look()
    monkeypatch.setattr(engine, "LOOK_AFTER_SECONDS", 0)
    night.look()
    assert (len(night.jobs()), ["as job 2" in message for message in night.told()]) == (2, [True])


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ('A=1; export B="$A/$C"; echo ${B} $SLURM_JOB_ID $HOME $1 $@', ["C"]),
        ("for i in 1 2; do echo $i; done\n# $NOT\nawk '{print $NF}' f; read -r x y; echo $y \\$Z", []),
        (': "${LR:=0.1}"; python t.py --seed=$seed', ["LR", "seed"]),
        ("python t.py SEED=$SEED \"name='$NAME'\"", ["SEED", "NAME"]),
    ],
)
def test_the_variables_that_a_script_inherits(code, names):
    assert exactness.inherited(code) == names


@given(st.lists(st.sampled_from(["-x", "n1", "-xn2", "--exclude=n3", "--exclude", "--exclusive", "--mem=4G"])))
def test_sbatch_gets_one_list_of_excluded_nodes_and_its_other_options(options):
    changed = exclusion.options_without(["bad"], options, ["--exclude=old"])
    assert [word for word in changed if word.startswith(("-x", "--exclude"))] == changed[-1:]
    assert changed[-1].endswith(",bad")
    assert exclusion.options_without(["bad"], changed, []) == changed


def test_a_failure_is_told_once_though_its_retry_starts_anew_in_a_row_of_its_own(night):
    night.configure()
    night.fail(night.submit("a"))
    night.look()
    night.configure(RETRY)
    night.look()
    night.look()
    assert len(night.fleet.views["site"].runs) == 1
    with night.job(2) as retry:
        retry |= {"State": "RUNNING", "StartTime": int(time.time()), "NodeList": "g2"}
    night.step(2, text=logs.mirror(1, 0.5) + logs.mirror(2, 0.5))
    night.look()
    assert (len(night.fleet.views["site"].runs), len(night.told("failed"))) == (2, 1)
