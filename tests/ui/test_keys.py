"""Keys in dialogs: rebinding, typing ahead, holding, and editing a field."""

from collections import Counter
from dataclasses import replace

from rlconsole.config.settings import Settings
from rlconsole.demo.slurm import jobs_of
from rlconsole.ui.actions import MAIN_ACTIONS
from rlconsole.ui.dialogs.confirm import Confirm
from tests.support.driving.screen import console
from tests.support.runs.finished_run import KEYS

RUNNING = "rl__swe_32b"


def cancelled(world):
    with jobs_of(world.config.folder / "birch") as jobs:
        return sum(job["State"].startswith("CANCELLED") for job in jobs.values())


async def test_a_dialogs_keys_can_be_rebound_and_its_footer_says_so(world):
    keys = {"confirm_yes": ("j",), "dialog_close": ("ctrl+g",)}
    async with console(replace(world.config, settings=Settings(keys=keys))) as screen:
        before = cancelled(world)
        await screen.select(RUNNING)
        await screen.press("i")
        await screen.see("ctrl+g close")
        await screen.press("escape")
        assert screen.app.screen is not screen.app.main
        await screen.press("ctrl+g", "x")
        await screen.see("j  Cancel")
        await screen.press("y")
        await screen.settle()
        assert isinstance(screen.app.screen, Confirm) and cancelled(world) == before
        await screen.press("j")
        await screen.wait(lambda: cancelled(world) > before)


async def test_a_held_key_confirms_nothing(world):
    async with console(world.config) as screen:
        before = cancelled(world)
        await screen.select(RUNNING)
        screen.send(*["x"] * 10, *["enter"] * 10)
        await screen.settle()
        assert screen.app.screen is screen.app.main and cancelled(world) == before


async def test_keys_typed_ahead_go_through_the_palette_to_the_dialog_that_it_opens(world):
    async with console(world.config) as screen:
        await screen.select(RUNNING)
        screen.send(":", *"filter the runs", "enter", *"sql", "enter")
        await screen.settle()
        assert screen.rows.filter == "sql"


async def test_a_key_typed_before_the_first_frame_reaches_its_feature(world):
    async with console(world.config, typed="b") as screen:
        await screen.see("Launch a run")


async def test_a_field_has_a_caret_and_shows_no_token(world):
    async with console(world.config) as screen:
        await screen.select(RUNNING)
        await screen.press("/", *"se_3", "home", "right", "w", "end", "2", "enter")
        assert screen.rows.filter == "swe_32"
        await screen.press("/", "ctrl+u", *KEYS["log"])
        await screen.see("••••")
        assert KEYS["log"][8:] not in screen.text()


async def test_the_launch_form_edits_a_default_in_place(launch_site):
    async with console(launch_site.config, (110, 50)) as screen:
        await screen.press("b")
        await screen.see("Launch a run")
        await screen.press("enter")
        await screen.see("No rule is broken")
        await screen.press(*["down"] * 5, "home", "delete", "delete", "3")
        assert screen.app.focused.value == "3h"
        await screen.see("✖ real-run-24h")


async def test_news_does_not_take_the_place_of_the_answer_to_a_key(world, monkeypatch):
    monkeypatch.setattr("rlconsole.ui.main.screen.FLASH_SECONDS", 600)
    async with console(replace(world.config, clusters=())) as screen:
        await screen.press("L")
        screen.app.flash("A run has failed.", is_news=True)
        await screen.settle()
        assert "no cluster needs one" in screen.text()
        screen.app.main._end_flash()
        await screen.see("A run has failed.")


def test_no_key_is_given_to_two_actions_of_the_main_screen_but_the_two_kinds_of_search():
    counts = Counter(key for action in MAIN_ACTIONS for key in action.keys)
    assert [key for key, count in counts.items() if count > 1] == ["/"]
