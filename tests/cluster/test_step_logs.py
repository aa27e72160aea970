import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.slurm.scripts import step_logs
from tests.support.attempts import job


@pytest.mark.parametrize(
    ("script", "patterns"),
    [
        ("srun --output=a-%j-%t.out --error 'b %j.err' train", ["a-%j-%t.out", "b %j.err"]),
        ("export OUT=logs/$SLURM_JOB_ID\r\ntime srun -N2 \\\r\n -o${OUT}/%t.log train &", ["logs/%j/%t.log"]),
        ("# srun -o old-%j.log train", []),
        ("srun -o shared-%t.log train", []),
        ("srun -o $ELSEWHERE/%j.log train", []),
    ],
)
def test_a_script_names_its_steps_logs(script, patterns):
    assert step_logs.patterns(script) == patterns


def test_a_name_fits_every_rank_of_this_job_and_no_other_job():
    folder, names = step_logs.place("logs/%x/%j-%t.out", job(5, name="a+b"))
    fitting = [name for name in ("5-0.out", "5-12.out", "15-0.out", "7-5.out", "5-0Xout") if re.fullmatch(names, name)]
    assert (folder, fitting) == ("/work/logs/a+b", ["5-0.out", "5-12.out"])


def test_a_file_that_all_of_an_arrays_tasks_share_is_no_tasks_own():
    assert step_logs.place("%A-%t.out", job(9, id="5_1")) is None


@given(st.lists(st.sampled_from([*"%$'\"\\{}=/ \n(", "srun ", "-o", "%j", "A=", "$A", "%9"]), max_size=20).map("".join))
def test_any_script_gives_expressions_that_compile(script):
    for pattern in step_logs.patterns(f"srun -o %j{script}"):
        re.compile(step_logs.place(pattern, job(1))[1])
