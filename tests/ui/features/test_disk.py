"""The disk screen and the prune wizard."""

import time

import pytest

from rlconsole.config.settings import load_config
from tests.support import RLCONSOLE, program
from tests.support.driving.screen import console
from tests.support.driving.tmux import Pane
from tests.support.runs import saved_runs
from tests.support.runs.weights import NAN


@pytest.fixture
def runs(home, folder):
    saved_runs.Queue(home, folder).configure(run_folders=["~/runs"])
    made = {"ppo": saved_runs.verl_run(home / "runs" / "ppo"), "dig": saved_runs.rsl_rl_run(home / "runs" / "dig")}
    saved_runs.age(home / "runs")
    return made


def left(saved):
    return [step for step, path in saved.items() if path.exists()]


async def test_marked_runs_are_pruned_in_turn_each_by_its_name(runs, folder):
    async with console(load_config(folder), (80, 24)) as screen:
        await screen.press("Q")
        await screen.see("can go", "ppo", "dig")
        await screen.press("space", "space", "enter")
        await screen.see("Prune ppo (1 of 2)", "Remove 3 checkpoints")
        await screen.press("space")
        await screen.see("Remove 2 checkpoints", "chosen")
        await screen.press("enter")
        await screen.see("Type the run's name")
        await screen.press("y", "enter")
        await screen.see("not the run's name")
        assert len(left(runs["ppo"])) == 5
        await screen.press("ctrl+u", *"ppo", "enter")
        await screen.see("Prune dig (2 of 2)", "Remove 3 checkpoints")
        await screen.press("escape")
        await screen.see("Freed 14 kB")
    assert (left(runs["ppo"]), len(left(runs["dig"]))) == ([10, 30, 50], 5)


async def test_the_list_is_shown_again_if_what_was_to_stay_is_not_sound(runs, home, folder):
    saved_runs.verl_checkpoint(runs["ppo"][50].parent, 50, NAN)
    async with console(load_config(folder), (120, 30)) as screen:
        await screen.press("Q")
        await screen.see("can go")
        await screen.press("enter")
        await screen.see("Remove 3 checkpoints")
        await screen.press("enter")
        await screen.see("Read the list again", "Remove 2 checkpoints", "is not finite")


async def test_the_wizard_ranks_by_an_evaluation_and_holds_to_it(runs, home, folder):
    log = home / "runs" / "ppo" / "train.log"
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(line.replace(":0.5 ", ":0.8 ") if "step:20 " in line else line for line in lines))
    saved_runs.age(home / "runs")
    async with console(load_config(folder), (120, 30)) as screen:
        await screen.press("Q")
        await screen.see("can go")
        await screen.press("enter")
        await screen.see("Evaluation disagrees", "rank by")
        await screen.press("b")
        await screen.see("Rank by")
        await screen.press("down", "enter")
        await screen.see("best, with val")
        await screen.press("space")
        await screen.see("Remove 2 checkpoints", "chosen")
        await screen.press("enter")
        await screen.see("Type the run's name")
        await screen.press(*"ppo", "enter")
        await screen.see("Freed")
    assert left(runs["ppo"]) == [10, 20, 50]


async def test_read_only_shows_the_plan_and_asks_for_no_name(runs, folder):
    async with console(load_config(folder, read_only=True), (80, 24)) as screen:
        await screen.press("Q")
        await screen.see("can go")
        await screen.press("enter")
        await screen.see("Remove 3 checkpoints")
        await screen.press("enter", *"ppo", "enter")
        await screen.settle()
        assert "Type the run's name" not in screen.text() and len(left(runs["ppo"])) == 5


def test_in_the_demo_a_newcomer_goes_from_a_full_disk_to_a_pruned_one_within_a_minute():
    program("tmux")
    with Pane([*RLCONSOLE, "demo"], size=(80, 24)) as pane:
        pane.see("Q disk")
        began = time.monotonic()
        pane.press("Q")
        pane.see("99% full", "TB can go")
        pane.press("Enter")
        pane.see("Prune rl__long_70b", "enter remove")
        pane.press("Enter")
        pane.see("Type the run's name")
        pane.type("rl__long_70b")
        pane.see("Freed 1.8 TB", "27% full")
        assert time.monotonic() - began < 60
        pane.press("Escape")
        pane.see("? help")
        pane.press("q")
        pane.see("exited")
