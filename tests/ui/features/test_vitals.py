"""The page of vital signs, on the demo's runs."""

import os
import re
from dataclasses import replace

import pytest

from rlconsole.charts import figure, vitals
from rlconsole.charts.series import Series
from rlconsole.fleet import targets
from rlconsole.trainers.parsing.facts import Facts, Usage
from rlconsole.ui.learning.grid import LOWEST, Grid, shape_for
from rlconsole.ui.preferences import load_preferences
from rlconsole.verdicts.attempt import Log
from tests.support.driving.screen import console
from tests.support.runs.metric_files import QuietSite

TITLES = ("Reward", "Evaluation", "KL", "Entropy", "Length", "Gradient norm", "Step time")


def logged(world, name, step, key):
    [log] = world.config.folder.rglob(f"{name}_*.out")
    return float(re.search(rf"step:{step} - .*{re.escape(key)}:(\S+)", log.read_text())[1])


async def open_vitals(screen, name):
    await screen.select(name)
    await screen.press("p")
    await screen.see(f"Vital signs of {name}", "Step ")


async def test_one_cursor_reads_every_chart_at_80_by_24_and_enter_enlarges_one(world):
    async with console(world.config, (80, 24), loaded=True) as screen:
        await open_vitals(screen, "ppo_gsm8k")
        await screen.see(*TITLES, "Step 150", "Not reported: GPU use")
        await screen.press("left", "left")
        step = int(re.search(r"Step (\d+)", screen.text())[1])
        assert 100 < step < 150
        for title, key in (("Reward", "critic/score/mean"), ("Entropy", "actor/entropy")):
            assert re.search(rf"{title} +{logged(world, 'ppo_gsm8k', step, key):.3f}", screen.text())
        await screen.press("down", "down", "enter")
        await screen.lose("Entropy")
        await screen.see("KL actor/kl_loss", f"{logged(world, 'ppo_gsm8k', step, 'actor/kl_loss'):.3f}")
        await screen.press("escape", "home")
        await screen.see(*TITLES, "Step 1 ")


async def test_zooming_in_lets_the_cursor_reach_each_step(world):
    async with console(world.config, (80, 24), loaded=True) as screen:
        await open_vitals(screen, "ppo_gsm8k")
        await screen.press(*"++++")
        await screen.see(" 141 ─")
        await screen.press("left")
        await screen.see("Step 149")


async def test_restarts_saves_and_warnings_are_marked_and_read_out(world):
    async with console(world.config, (120, 30), loaded=True) as screen:
        await open_vitals(screen, "rl__swe_32b")
        await screen.see("▲ no step for", "┊", "▴")
        read = ""
        while "Step 1 " not in read:
            await screen.press("left")
            read += screen.text().splitlines()[1]
        assert "▴ saved step 30" in read and "┊ restarted at step" in read


async def test_marked_runs_are_laid_over_each_other_by_role_whatever_their_trainers_call_it(world):
    async with console(world.config, (160, 45), loaded=True) as screen:
        await screen.select("rl__math_8b")
        await screen.press("space")
        await open_vitals(screen, "ppo_gsm8k")
        await screen.see("━ ppo_gsm8k", "━ rl__math_8b", "Step 212")
        assert re.search(r"Entropy actor/entropy +- 0\.\d{3} ", screen.text())  # the first has not come so far
        await screen.press("home")
        assert re.search(r"Entropy actor/entropy +0\.\d{3} 0\.\d{3} ", screen.text())


async def test_a_pinned_metric_is_kept_until_it_is_unpinned(world):
    key = "Curriculum/level"
    async with console(world.config, (120, 36), loaded=True) as screen:
        await open_vitals(screen, "2026-03-30_18-41-02_dig_s202")
        await screen.press("m", *"curric", "enter")
        await screen.see("Vital signs", key)
        await screen.wait(lambda: load_preferences(world.config).pinned == (key,))
        await screen.press("escape", "p")
        await screen.see("Vital signs", key)
        await screen.press("m", "enter")
        await screen.lose(key)


async def test_gpu_use_is_drawn_where_it_is_known_and_a_run_with_no_steps_says_why(world):
    async with console(world.config, (120, 36), loaded=True) as screen:
        await open_vitals(screen, "terra-mixed")
        await screen.wait(lambda: re.search(r"GPU use % busy +1\.000", screen.text()))
        await screen.press("escape")
        await screen.select("rl__sql_14b")
        await screen.press("p")
        await screen.see("Nothing has been written yet.")


def test_a_long_runs_sketch_spans_all_of_it_and_the_whole_keeps_a_spike(fleet, home):
    log = home / "train.out"
    norms = {step: 50 if step == 3333 else 1 for step in range(1, 6001)}
    log.write_text("".join(f"step:{step} - critic/score/mean:0.5 - actor/grad_norm:{norms[step]}\n" for step in norms))
    found = [targets.resolve(fleet, [str(log)])]
    assert vitals.is_long(found)
    sketch = vitals.load(found, (), sketch=True)
    whole = vitals.load(found, ())
    assert sketch.extent == whole.extent == (1, 6000)
    assert len(sketch.charts[1].readings[0][0].xs) < 1100
    assert list(whole.charts[1].readings[0][0].ys) == list(norms.values())


@pytest.mark.parametrize("size", [(78, 19), (118, 31), (158, 40), (18, 1)])
def test_the_grid_fits_its_room_and_shows_eight_charts_from_80_by_24(size):
    for count in range(1, 30):
        shape = shape_for(count, *size)
        assert shape.columns * shape.width <= size[0] and shape.rows * shape.height <= size[1]
        if size[0] >= 78 and count <= 12:
            assert shape.columns * shape.rows >= count and shape.height >= LOWEST


def verl_steps(count):
    return "".join(f"step:{step} - critic/score/mean:0.5 - actor/grad_norm:1\n" for step in range(1, count + 1))


def test_gpu_samples_stand_at_the_steps_during_which_they_were_taken(home, folder, monkeypatch):
    site = QuietSite(home, folder, monkeypatch)
    site.job(1, began=10_100, prints=verl_steps(101))
    os.utime(site.work / "slurm-1.out", (site.now - 100,) * 2)
    usage = [Usage(site.now - ago, busy) for ago, busy in ((1100, 90), (600, 80), (50, 70), (0, 0))]
    with site.fleet() as fleet:
        target = targets.resolve(fleet, ["site:1"])
        sampled = replace(target.attempts[0], records=(Log("", Facts(usage=usage)),))
        series, _ = vitals.load([replace(target, attempts=(sampled,))], ()).charts[-1].readings[0]
    assert ([round(step) for step in series.xs], list(series.ys)) == ([91, 96, 101], [90, 80, 0])


async def test_overlaid_runs_of_one_name_are_told_apart_at_80_by_24(home, folder, monkeypatch):
    site = QuietSite(home, folder, monkeypatch)
    for job, passed in enumerate(("lr=1e-6 seed=1", "lr=3e-6 seed=1", "lr=3e-6 seed=2", "lr=3e-6 seed=2"), 1):
        site.job(job, script="sweep.sh", passed=passed, prints=verl_steps(5), name="sweep")
    names = ["lr=1e-06 seed=1", "lr=3e-06 seed=1", "lr=3e-06 seed=2 (3)", "lr=3e-06 seed=2 (4)"]
    with site.fleet() as fleet:
        site.runs(fleet)
        found = [targets.resolve(fleet, [f"site:{job}"]) for job in range(1, 5)]
        legend = [text for text, _ in figure.compose(found, "reward", fleet.catalog).legend if "━" in text]
    assert legend == [f"━ sweep {name} 0.500" for name in names]
    async with console(fleet.config, (80, 24), loaded=True) as screen:
        await screen.see("seed=2")
        await screen.press("ctrl+a", "p")
        await screen.see("Gradient norm", *(f"━ sweep {name}" for name in names))


async def test_values_that_do_not_fit_are_marked_and_the_chosen_charts_are_all_at_the_top(home, folder, monkeypatch):
    site = QuietSite(home, folder, monkeypatch)
    for job in range(1, 7):
        more = "actor/entropy:1 - actor/kl_loss:1 - response_length/mean:9 - timing_s/step:3"
        site.job(job, prints=f"step:1 - critic/score/mean:0.{job} - actor/grad_norm:1 - {more}\n" * 2)
    with site.fleet() as fleet:
        site.runs(fleet)
    async with console(fleet.config, (80, 24), loaded=True) as screen:
        await screen.see("job1", "job6")
        await screen.press("ctrl+a", "p")
        await screen.see("Step 1  ›", " …")
        heading = screen.text().splitlines()[1]
        assert sorted(re.findall(r"0\.\d+", heading)) == [f"0.{job}00" for job in range(1, 7)]
        await screen.press("enter")
        await screen.lose("Step 1  ›")


@pytest.mark.parametrize("steps", [[0], [1, 2, 9]])
def test_the_grid_is_drawn_in_a_terminal_of_any_size(steps):
    series = Series(steps, steps)
    chart = vitals.Vital("Reward", "reward", figure.Figure(lines=[(series, "primary")]), [(series, "primary")])
    found = vitals.Vitals((chart,) * 3, (), (vitals.Mark(steps[-1], "▴", "accent", "saved"),), False)
    for width in range(-1, 30):
        for height in (1, 2, 5):
            assert Grid.of(found, range(3), (width, height), found.extent).lines(steps[-1], 2)


async def test_a_mark_at_the_last_step_leaves_its_number_whole_and_no_title_is_said_twice(home, folder, monkeypatch):
    site = QuietSite(home, folder, monkeypatch)
    site.job(1, prints="".join(f"step={step} reward={0.5 if step < 24 else 'nan'}\n" for step in range(1, 25)))
    with site.fleet() as fleet:
        site.runs(fleet)
    async with console(fleet.config, (80, 24), loaded=True) as screen:
        await screen.press("p")
        await screen.see("Step 24", "─ 24▲")
        assert "Reward reward" not in screen.text()
