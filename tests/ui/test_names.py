"""What the table calls a run."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from rlconsole.ui.table.names import labels, shortened
from rlconsole.verdicts.findings import NO_FINDINGS


def run(job_name, name, job_id="1"):
    return SimpleNamespace(findings=NO_FINDINGS, name=name, jobs=[SimpleNamespace(name=job_name, task=None, id=job_id)])


@pytest.mark.parametrize(
    ("job", "folder", "shown"),
    [
        ("anymal", "anymal", "anymal"),
        ("anymal", "2026-12-29_04-31-40", "anymal"),
        ("anymal_s2", "2026-12-29_04-31-40_s2", "anymal_s2"),
        ("dig", "2026-12-29_04-31-40_dig_s2", "dig_s2"),
        ("train", "20261229-043140-dig_s2", "train dig_s2"),
        ("run-2026-12-29_04-31-40", "run-2026-12-29_04-31-40", "run-2026-12-29_04-31-40"),
    ],
)
def test_a_row_keeps_its_jobs_name_when_the_log_names_a_folder(job, folder, shown):
    assert labels([run(job, folder)]) == [shown]


def test_runs_that_differ_only_in_their_time_stamps_show_their_jobs():
    runs = [run("train", "2026-12-29_04-31-40", "7"), run("train", "2026-12-29_04-31-41", "8"), run("other", "other")]
    assert labels(runs) == ["train 7", "train 8", "other"]


def test_a_long_name_keeps_its_ends_or_else_the_part_that_differs():
    names = ["grpo_qwen3_8b_math_seed1", "grpo_qwen3_8b_math_seed2"]
    assert [shortened(name, names, 16) for name in names] == ["grpo_…math_seed1", "grpo_…math_seed2"]
    names = ["grpo_qwen3_lr1e-6_batch512_math", "grpo_qwen3_lr3e-6_batch512_math"]
    assert [shortened(name, names, 16) for name in names] == ["…lr1e-6_batch51…", "…lr3e-6_batch51…"]


@given(st.lists(st.text("ab_名", min_size=1, max_size=40), min_size=2, max_size=2, unique=True), st.integers(4, 30))
def test_a_shortened_name_fits(names, width):
    assert all(cell_len(shortened(name, names, width)) <= width for name in names)


def test_a_sweeps_parameters_outlast_its_name():
    assert shortened("cartpole_sweep[2] lr=0.0003 seed=1", [], 22) == "cart… lr=0.0003 seed=1"


def test_a_name_of_two_words_keeps_the_second_whole():
    assert shortened("training dig_s201", [], 15) == "train… dig_s201"


def test_parameters_that_do_not_fit_lose_their_keys_and_never_half_a_number():
    name = "grid lr=0.003 seed=2"
    assert [shortened(name, [], width) for width in (17, 16, 11)] == [
        "… lr=0.003 seed=2",
        "grid 0.003 2",
        "gr… 0.003 2",
    ]
