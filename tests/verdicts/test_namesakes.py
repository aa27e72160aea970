"""Jobs of one name that are, or are not, the same work."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.slurm.scripts.likeness import Likeness, likeness
from rlconsole.cluster.slurm.scripts.log_paths import submitted_dependency
from rlconsole.fleet.runs.run import current_step
from rlconsole.verdicts.chains import fold
from tests.support.attempts import attempt, job
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made

OUT_OF_MEMORY = logs.traceback("torch.OutOfMemoryError: CUDA out of memory")


def steps(first, last):
    return logs.skyrl([0.5] * (last - first + 1), first)


def every_fifth(*numbers):
    return "".join(logs.mirror(number, 0.5) for number in numbers)


def terra(last, *, resumed=False):
    loaded = "Loaded checkpoint from a.pkl\n" if resumed else ""
    return f"Mixed Agent Training\n{loaded}{''.join(map(made.terra_bar, range(1, last + 1)))}\n"


def sbatch(number, state, words, *texts, **fields):
    line = f"sbatch {words}"
    return attempt(job(number, state, submit_line=line, after=submitted_dependency(line), **fields), *texts)


def queued(number, state, command, *texts, **fields):
    """As the queue shows it where accounting has no submit line."""
    return attempt(job(number, state, command=command, **fields), *texts)


def folded(*attempts):
    return [[int(member.job.id) for member in chain] for chain in fold(attempts)]


APART = {
    "a failed stage, then another": [sbatch(1, "FAILED", "run.sh prep"), sbatch(2, "COMPLETED", "run.sh eval")],
    "another stage still queued": [sbatch(1, "FAILED", "run.sh prep"), sbatch(2, "PENDING", "run.sh eval")],
    "another script": [sbatch(1, "FAILED", "-J run prep.sh"), sbatch(2, "RUNNING", "-J run eval.sh")],
    "another seed": [
        sbatch(1, "FAILED", "run.sh seed=1", OUT_OF_MEMORY),
        sbatch(2, "RUNNING", "run.sh seed=2", steps(1, 3)),
    ],
    "an exported seed": [
        sbatch(1, "FAILED", "--export=ALL,SEED=1 run.sh"),
        sbatch(2, "RUNNING", "--export ALL,SEED=2 run.sh", steps(1, 3)),
    ],
    "wrapped commands": [
        sbatch(1, "FAILED", "-J run --wrap python train.py --seed 1"),
        sbatch(2, "COMPLETED", "-J run --wrap=python train.py --seed 2"),
    ],
    "the script's own --time": [sbatch(1, "FAILED", "run.sh --time=1"), sbatch(2, "RUNNING", "run.sh --time=2")],
    "a queued singleton sweep": [
        sbatch(1, "RUNNING", "-d singleton run.sh 1"),
        sbatch(2, "PENDING", "-d singleton run.sh 2"),
    ],
    "a singleton sweep of scripts": [
        sbatch(1, "RUNNING", "-d singleton a.sh"),
        sbatch(2, "PENDING", "-d singleton b.sh"),
    ],
    "one line, each from the first step": [
        sbatch(1, "COMPLETED", "-d singleton run.sh", steps(1, 5)),
        sbatch(2, "RUNNING", "-d singleton run.sh", steps(1, 2)),
    ],
    "afterany, each from the first step": [
        sbatch(1, "FAILED", "run.sh", steps(1, 5)),
        sbatch(2, "COMPLETED", "-d afterany:1 run.sh", steps(1, 9)),
    ],
    "an afterany pipeline": [sbatch(1, "FAILED", "run.sh train"), sbatch(2, "PENDING", "-d afterany:1 run.sh eval")],
    "an afterany pipeline of scripts": [sbatch(1, "FAILED", "a.sh"), sbatch(2, "COMPLETED", "-d afterany:1 b.sh")],
    "an afterok pipeline of scripts": [sbatch(1, "RUNNING", "a.sh"), sbatch(2, "PENDING", "-d afterok:1 b.sh")],
    "other arguments, from a step never reached": [
        sbatch(1, "FAILED", "run.sh seed=1", steps(1, 5)),
        sbatch(2, "RUNNING", "run.sh seed=2", steps(40, 45)),
    ],
    "another seed, from a shared checkpoint": [
        sbatch(1, "FAILED", "run.sh trainer.seed=1", steps(1, 12)),
        sbatch(2, "COMPLETED", "run.sh trainer.seed=2 init=base/step_10", steps(11, 20)),
    ],
    "Terra from the start again": [
        sbatch(1, "FAILED", "run.sh", terra(9)),
        sbatch(2, "RUNNING", "-d afterany:1 run.sh", terra(2)),
    ],
    "Terra with other settings, from a checkpoint": [
        sbatch(1, "FAILED", "run.sh --lr 1", terra(9)),
        sbatch(2, "RUNNING", "-d afterany:1 run.sh --lr 2 --resume_from a.pkl", terra(2, resumed=True)),
    ],
    "another seed, which logs less often": [
        sbatch(1, "FAILED", "run.sh --seed 1", steps(1, 4)),
        sbatch(2, "COMPLETED", "-d afterany:1 run.sh --seed 2", steps(5, 9)),
    ],
    "the queue's commands": [queued(1, "FAILED", "/work/run.sh prep"), queued(2, "RUNNING", "/work/run.sh eval")],
    "a line and a command": [sbatch(1, "FAILED", "run.sh prep"), queued(2, "PENDING", "/work/run.sh eval")],
    "commands that may lack their arguments": [
        queued(1, "FAILED", "/work/run.sh"),
        queued(2, "COMPLETED", "/work/run.sh"),
    ],
    "nothing known, and a success": [queued(1, "FAILED", ""), queued(2, "COMPLETED", "")],
    "nothing known, and steps": [queued(1, "FAILED", "", OUT_OF_MEMORY), queued(2, "RUNNING", "", steps(1, 3))],
}
TOGETHER = {
    "a later retry": [
        sbatch(1, "FAILED", "run.sh seed=1", OUT_OF_MEMORY),
        sbatch(2, "RUNNING", "--begin=now+60 ./run.sh seed=1", steps(1, 3)),
    ],
    "a wrapped retry": [
        sbatch(1, "FAILED", "--wrap python train.py -J run"),
        sbatch(2, "COMPLETED", "-J run --wrap python train.py --begin now+60 -d afterany:1"),
    ],
    "a name with spaces": [
        sbatch(1, "FAILED", "-J my run run.sh", name="my run"),
        sbatch(2, "COMPLETED", "--job-name=my run -t 5 run.sh", name="my run"),
    ],
    "exports in another order": [
        sbatch(1, "FAILED", "--export=A=1,B=2 run.sh"),
        sbatch(2, "COMPLETED", "--export=ALL,B=2,A=1 run.sh"),
    ],
    "other arguments that resume": [
        sbatch(1, "TIMEOUT", "run.sh", steps(1, 5)),
        sbatch(2, "RUNNING", "run.sh --resume", steps(5, 9)),
    ],
    "Terra's retry, which counts from the start": [
        sbatch(1, "TIMEOUT", "run.sh", terra(9)),
        sbatch(2, "TIMEOUT", "-d afterany:1 run.sh", terra(5, resumed=True)),
        sbatch(3, "RUNNING", "run.sh --resume_from a.pkl", terra(2, resumed=True)),
    ],
    "other arguments that resume, with every fifth step logged": [
        sbatch(1, "TIMEOUT", "run.sh", every_fifth(5, 10)),
        sbatch(2, "RUNNING", "run.sh --resume", every_fifth(15, 20)),
    ],
    "afternotok, with no checkpoint to resume": [
        sbatch(1, "FAILED", "run.sh", steps(1, 5)),
        sbatch(2, "RUNNING", "-d afternotok:1 run.sh", steps(1, 2)),
    ],
    "a script that resubmits $0": [
        sbatch(1, "FAILED", "run.sh a"),
        sbatch(2, "COMPLETED", "/var/spool/slurmd/job00001/slurm_script a"),
    ],
    "queued retries": [
        sbatch(1, "RUNNING", "run.sh a"),
        sbatch(2, "PENDING", "-d afterany:1 run.sh a"),
        queued(3, "PENDING", "/work/run.sh", after="afterany:2"),
        queued(4, "PENDING", "/work/run.sh a", after="singleton"),
    ],
    "a script for each job": [sbatch(1, "RUNNING", "1.sh"), sbatch(2, "PENDING", "-d afterany:1 2.sh")],
    "a crash loop with no submit lines": [
        queued(1, "FAILED", "/work/run.sh"),
        queued(2, "FAILED", "/work/run.sh", after="afterany:1"),
    ],
    "the queue's commands": [queued(1, "FAILED", "/work/run.sh a"), queued(2, "COMPLETED", "/work/run.sh a")],
}


@pytest.mark.parametrize("case", APART)
def test_other_work_under_the_same_name_stays_apart(case):
    assert folded(*APART[case]) == [[1], [2]]


@pytest.mark.parametrize("case", TOGETHER)
def test_the_same_work_again_is_one_run(case):
    assert fold(TOGETHER[case]) == [TOGETHER[case]]


@pytest.mark.parametrize("dependency", ["", "-d singleton", "-d afterany:2"])
@pytest.mark.parametrize("more", ["", "resume=true"])
def test_a_sweeps_member_resumes_its_own_job_and_not_the_latest(dependency, more):
    first, second = (sbatch(seed, "TIMEOUT", f"run.sh seed={seed}", steps(1, 9)) for seed in (1, 2))
    again = sbatch(3, "RUNNING", f"{dependency} run.sh seed=1 {more}", steps(8, 12))
    assert folded(first, second, again) == [[1, 3], [2]]


def test_a_run_that_counts_from_the_start_again_is_at_the_step_of_its_last_job():
    chain = sbatch(1, "TIMEOUT", "run.sh", terra(9)), sbatch(2, "COMPLETED", "run.sh", terra(2, resumed=True))
    assert current_step(chain) == 2


def test_a_job_that_could_resume_either_of_two_members_stays_apart():
    first, second = (sbatch(seed, "TIMEOUT", f"run.sh seed={seed}", steps(1, 9)) for seed in (1, 2))
    assert folded(first, second, sbatch(3, "RUNNING", "run.sh seed=3", steps(8, 12))) == [[1], [2], [3]]


def test_a_retry_of_one_member_of_a_parallel_sweep_joins_that_member():
    members = sbatch(1, "FAILED", "run.sh seed=1"), sbatch(2, "RUNNING", "run.sh seed=2", start=1000)
    assert folded(*members, sbatch(3, "PENDING", "run.sh seed=1")) == [[1, 3], [2]]


SCHEDULING = [
    *("--begin=now+1hour", "-b 16:00", "--dependency afterany:7", "-dsingleton", "--time 4:00:00", "-t5", "--hold"),
    *("-H", "-p gpu", "--partition=gpu", "--exclude=n[1-2]", "-x n1", "--nice", "--nice=5", "--mem 9G", "--requeue"),
    *("--exclusive", "--parsable", "--qos high", "-o %x.out", "--gres=gpu:4", "-J run", "-vv"),
]
options = st.lists(st.sampled_from(SCHEDULING), max_size=5).map(" ".join)
arguments = st.lists(st.sampled_from(["a", "seed=1", "--time=5", "-p", "b.sh"]), max_size=3).map(" ".join)


@given(options, options, arguments, arguments)
def test_only_the_scripts_arguments_tell_two_submissions_apart(old_options, new_options, old, new):
    earlier = job(1, submit_line=f"sbatch {old_options} run.sh {old}")
    later = job(2, submit_line=f"sbatch {new_options} run.sh {new}")
    assert likeness(earlier, later) == (Likeness.SAME if old == new else Likeness.OTHER_ARGUMENTS)


@given(st.text(), st.text())
def test_no_submit_line_is_other_work_than_itself(line, command):
    odd = job(1, submit_line=line, command=command)
    assert likeness(odd, odd) in (Likeness.SAME, Likeness.UNKNOWN)
