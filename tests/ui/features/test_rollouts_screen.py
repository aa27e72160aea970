import os

from rlconsole.fleet.fleet import Fleet
from rlconsole.results import rollouts
from tests.support.driving.screen import console
from tests.support.runs import dumps

RUN = "ppo_gsm8k"


async def test_rollouts_are_listed_sorted_searched_read_and_paired(world, home):
    said = [(f"Question {index // 2}", f"[bold]Answer\x1b[2J {index}.", index % 2 + index / 100) for index in range(60)]
    path = dumps.verl(home / "demo" / "aster" / RUN, 151, said)
    path.write_text(path.read_text() + '{"input": "cut')
    async with console(world.config, (80, 24), loaded=True) as screen:
        await screen.select(RUN)
        await screen.press("F")
        await screen.see("Step 151", "61 rollouts", "1 with a problem", "[bold]Answer 0.")
        await screen.press("end")
        await screen.see("▲ its line is not finished", "61/61")
        await screen.press("s", "enter")
        await screen.see("reward↓", "›   60    1.590")
        await screen.answer("/", "question 7")
        await screen.see("2 of 61 rollouts", "›   16")
        await screen.press("enter")
        await screen.see("Rollout 16", "Question 7", "Answer 15.", "gts: 4")
        await screen.press("tab")
        await screen.see("Best: 16", "Worst: 15")
        assert any("Answer 15." in line and "Answer 14." in line for line in screen.text().splitlines())
        await screen.press("right", "escape")
        await screen.see("›   15")
        await screen.press("left")
        await screen.see("Step 150", "None holds that text")


async def test_the_step_under_the_cursor_of_the_vital_signs_is_opened(world):
    async with console(world.config, (80, 24), loaded=True) as screen:
        await screen.select(RUN)
        await screen.press("p")
        await screen.see("Step 150")
        await screen.press("home", "F")
        await screen.see(f"Rollouts of {RUN}", "Step 1 ", "24 rollouts")
        await screen.answer("/", 'calculator", ')
        await screen.see(" of 24 rollouts")
        await screen.press("enter")
        await screen.see("tool call", "thinking", "That leaves")


async def test_a_run_with_none_names_the_setting_and_they_can_be_sought_again(world, home):
    async with console(world.config, (80, 24), loaded=True) as screen:
        await screen.select("ppo_code_fp16")
        await screen.press("F")
        await screen.see("trainer.rollout_data_dir")
        dumps.verl(home / "demo" / "aster" / "ppo_code_fp16", 60)
        await screen.press("r")
        await screen.see("Step 60", "4 rollouts")


def test_a_jobs_trials_go_with_the_step_that_ran_when_they_ended(world, home):
    trials = sorted((home / "demo" / "birch" / "rl__tb_8b" / "rl__tb_8b" / "trace_jobs").iterdir())
    for trial in trials[:5]:
        two_steps_earlier = trial.stat().st_mtime - 2 * 600
        os.utime(trial, (two_steps_earlier, two_steps_earlier))
    with Fleet(world.config) as fleet:
        reader = rollouts.find(fleet, "rl__tb_8b")
        latest = reader.page(rollouts.Query())
        assert (latest.steps, latest.total, reader.page(rollouts.Query(78)).total) == ([78, 80], 19, 5)
        assert "Trials state no step" in latest.notes[0]
