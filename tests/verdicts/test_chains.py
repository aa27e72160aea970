import pytest

from rlconsole.verdicts.chains import fold
from tests.support.attempts import attempt, job
from tests.support.texts import logs


def steps(first, last):
    return logs.skyrl([0.5] * (last - first + 1), first)


def walking(folder, first):
    return logs.run_folder(folder) + logs.rsl_rl(first, 1) + logs.rsl_rl(first + 50, 1)


ONE_RUN = {
    "a queued retry": [attempt(job(1)), attempt(job(2, "PENDING", after="afterany:1"))],
    "a singleton": [attempt(job(1)), attempt(job(2, "PENDING", after="singleton"))],
    "a resubmission that resumes": [attempt(job(1, "COMPLETED"), steps(1, 5)), attempt(job(2), steps(4, 9))],
    "a resubmission still queued": [attempt(job(1, "TIMEOUT"), steps(1, 5)), attempt(job(2, "PENDING"))],
    "a script that resubmits itself": [attempt(job(1, "FAILED")), attempt(job(2, submitted=1895))],
    "a resumed rsl_rl run": [
        attempt(job(1, "TIMEOUT"), walking("2026-01-01_00-00-00_a", 0)),
        attempt(job(2), walking("2026-01-02_00-00-00_a", 50)),
    ],
    "a renamed job": [attempt(job(1, name="new", first_name="run")), attempt(job(2, "PENDING", after="afterany:1"))],
    "a heterogeneous job": [attempt(job(1, id="1+0")), attempt(job(2, id="1+1", name="other"))],
}
TWO_RUNS = {
    "side by side": [attempt(job(1), steps(1, 5)), attempt(job(2), steps(4, 9))],
    "queued with no dependency": [attempt(job(1)), attempt(job(2, "PENDING"))],
    "a sweep that ran in turn": [attempt(job(1, "FAILED")), attempt(job(2, submitted=990))],
    "a sibling queued while it ran": [attempt(job(1, "FAILED")), attempt(job(2, submitted=1400))],
    "started from scratch": [attempt(job(1, "FAILED"), steps(1, 5)), attempt(job(2), steps(1, 2))],
    "another name": [attempt(job(1)), attempt(job(2, "PENDING", name="run2", after="afterok:1"))],
    "another folder": [attempt(job(1, "FAILED")), attempt(job(2, workdir="/elsewhere"))],
    "sbatch's default name": [attempt(job(1, "FAILED", "wrap")), attempt(job(2, name="wrap"))],
    "array tasks": [attempt(job(1, "FAILED", id="1_1")), attempt(job(2, id="1_2"))],
    "another rsl_rl run": [attempt(job(1, "FAILED"), walking("2026-01-01_00-00-00_a", 0)), attempt(job(2, "PENDING"))],
}


@pytest.mark.parametrize("case", ONE_RUN)
def test_these_fold_into_one_run(case):
    assert fold(reversed(ONE_RUN[case])) == [ONE_RUN[case]]


@pytest.mark.parametrize("case", TWO_RUNS)
def test_these_stay_apart(case):
    assert len(fold(TWO_RUNS[case])) == 2


def test_jobs_that_wait_for_the_same_one_are_not_jobs_of_one_chain():
    fanned = [attempt(job(1, "COMPLETED")), *(attempt(job(number, after="afterok:1")) for number in (2, 3, 4))]
    assert [len(chain) for chain in fold(fanned)] == [2, 1, 1]
