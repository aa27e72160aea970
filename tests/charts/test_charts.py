import math
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rlconsole.charts.figure import Figure
from rlconsole.charts.plot import draw
from rlconsole.charts.series import Series
from rlconsole.demo.cast import STORIES
from tests.support.driving.screen import console
from tests.support.texts import logs

BRAILLE = "[\u2801-\u28ff]"


def picture(values, **options):
    rows = draw(Figure(lines=[(Series(range(len(values)), values), "primary")]), 60, 12, **options)
    return "\n".join("".join(text for text, _ in row) for row in rows)


@given(st.integers(0, 49_999), st.integers(0, 49_999), st.integers(1, 300))
def test_thinning_keeps_a_spike_of_one_step(up, down, columns):
    values = [0.0] * 50_000
    values[up], values[down] = 9, -9
    (segment,) = Series(range(50_000), values).thin(0, 50_000, columns).segments
    assert {y for _, y in segment} >= {values[up], values[down]}
    assert len(segment) <= 2 * columns + 2


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_value_that_is_not_finite_is_a_marked_gap(bad):
    lines = picture([0, 1, bad, 1, 0]).splitlines()
    column = next(line.index("×") for line in lines if "×" in line)
    assert not any(re.match(BRAILLE, line[column + offset]) for line in lines for offset in (-3, 0, 3))


def test_one_point_a_constant_and_no_data_all_draw():
    assert "•" in picture([0.5])
    assert [line for line in picture([7] * 9).splitlines() if re.search(BRAILLE, line)][0].startswith("7┤")  # noqa: RUF015
    assert picture([]) == ""


@given(
    st.lists(st.floats(), min_size=1, max_size=40),
    st.booleans(),
    st.none() | st.tuples(st.just(0), st.floats(0, 99)),
    st.booleans(),
)
@example([math.inf, math.nan], False, None, True)
def test_no_values_can_bring_plotext_down(values, log, span, small):
    assert len(picture(values, log=log, span=span, small=small).splitlines()) == 12


def test_a_small_charts_scale_is_rounded_and_never_cut():
    lines = picture([-1.2e-05, 1.5e-05], small=True).splitlines()
    assert (lines[0][:7], lines[-1][:7]) == ("1.5e-05", "-1e-05 ")


def test_csv_has_one_row_a_step_and_no_formula(cli, home):
    (home / "a.out").write_text(logs.mirror(1, 0.5, **{"=cmd()": 2}) + logs.mirror(2, math.nan))
    assert cli("metrics", home / "a.out", "--csv").out == "step,reward,ema,avg_age,max_age\n1,0.5,0.5,,\n2,,0.5,,\n"
    assert cli("metrics", home / "a.out", "--csv", "--key", "=cmd()").out.startswith("step,'=cmd(),")
    assert "'trainer/global_step'" in cli("metrics", home / "a.out", "--key", "global_stp").err


async def test_the_chart_pane_marks_picks_zooms_and_overlays(world):
    async with console(world.config, size=(140, 50)) as screen:
        await screen.select("rl__tb_8b")
        await screen.press("]")
        await screen.see("━ EMA", "from the log", "┊ restart", "▴ saved", "★ best: step")
        assert all(screen.text().count(mark) > 1 for mark in "┊▴★")
        await screen.answer("m", "plent")
        await screen.see("━ policy/policy_entropy")
        await screen.answer("#", "31-36")
        await screen.see(" 33 ", "31-36")
        await screen.press("Y", "X")
        await screen.see("by time · log scale", "10h00")
        await screen.answer("m", "reward")
        await screen.press("X", "space")
        await screen.select("rl__math_8b")
        await screen.see("━ rl__tb_8b", "━ rl__math_8b")


async def test_the_demo_has_a_curve_for_each_of_its_trainers_and_says_where_it_came_from(world):
    async with console(world.config, size=(140, 50)) as screen:

        def drawn():
            return {entry.run.attempt.facts.trainer for entry in screen.rows.runs if entry.run.trend.spark}

        await screen.wait(lambda: drawn() == {story.trainer for story in STORIES} - {"shell"})
        await screen.select("terra-solo")
        await screen.press("]")
        await screen.see("from the .wandb file")
        await screen.select("grpo_async")
        await screen.press("a")
        await screen.see("━ maximum", "max_staleness_versions 2", "sampler ready_first")
