"""A screen says only what holds for the run that it shows, and offers only keys that do something."""

import re
from dataclasses import replace

from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.parts.oncall import KeyCommand
from tests.support import eventually
from tests.support.driving.screen import console
from tests.support.sites.small_site import Site
from tests.support.texts import logs


async def test_a_chosen_metric_is_charted_only_for_the_runs_that_have_it(world):
    async with console(world.config, (80, 24), loaded=True) as screen:
        await screen.select("grpo_windowed")
        await screen.press("]", "a")
        await screen.see("━ average")
        await screen.select("ppo_gsm8k")
        await screen.see("━ reward", "━ EMA")
        await screen.press("a")
        await screen.see("no trajectory age is known for this run")
        await screen.select("grpo_windowed")
        await screen.see("━ average")


async def test_a_run_that_waits_or_has_ended_does_not_read_as_a_fault(world):
    async with console(world.config, (160, 45), loaded=True) as screen:
        await screen.press("[", "[")
        for name, words in (("rl__sql_14b", "it has not started"), ("rl__tb_8b", "it has ended")):
            await screen.select(name)
            await screen.wait(lambda words=words: re.search(rf"Health +{words}", screen.text()))
            assert "gpu_sample_seconds" not in screen.text()


async def test_the_gate_of_a_run_that_failed_in_training_does_not_open_as_good_news(world):
    async with console(world.config, (160, 45), loaded=True) as screen:
        await screen.select("terra-long")
        await screen.press("]", "]")
        await screen.see("verified at its start, but it did not finish")


async def test_sideways_keys_are_offered_only_while_a_table_is_cut(world):
    async with console(world.config, (80, 24), loaded=True) as screen:
        await screen.select("ppo_gsm8k")
        await screen.press("space", "W")
        await screen.see("←→ columns")
        screen.resize(400, 24)
        await screen.lose("←→ columns")
        await screen.see("s sort")


async def test_with_no_rows_no_key_for_a_row_is_offered(world):
    async with console(replace(world.config, clusters=()), (160, 45)) as screen:
        await screen.see("You have no jobs", "b launch")
        assert not re.search("vital signs|enter open|space mark", screen.text())
        await screen.press("V")
        await screen.see("n clean up a folder")
        assert "enter open" not in screen.text()


async def test_a_cluster_that_never_answered_is_not_said_to_have_no_runs(world):
    broken = ClusterConfig("broken", transport="local", python="/no/such/python")
    async with console(replace(world.config, clusters=(broken,)), (80, 24)) as screen:
        await screen.press("i")
        await screen.see("never polled")
        assert "0 runs" not in screen.text()


async def test_a_sync_that_knows_no_folder_says_how_to_name_one(folder):
    site = Site(folder)
    site.job(1, logs.rsl_rl(1, 0.5), ended_ago=10)
    async with console(site.config, (80, 24), loaded=True) as screen:
        await screen.press("y", "enter")
        await screen.see("names no folder", "CLUSTER:/PATH")


async def test_a_users_command_is_logged_only_if_it_changes_something(folder, monkeypatch):
    site = Site(folder)
    site.job(1, logs.rsl_rl(1, 0.5))
    commands = {
        "look": KeyCommand("ctrl+t", ("touch", str(folder / "looked")), changes=False),
        "act": KeyCommand("ctrl+e", ("touch", str(folder / "acted"))),
    }
    monkeypatch.setattr("rlconsole.ui.terminal.hand_over", lambda _, work: work())
    monkeypatch.setattr("builtins.input", lambda _: "")
    config = replace(site.config, settings=replace(site.config.settings, commands=commands))
    async with console(config, (80, 24), loaded=True) as screen:
        await screen.press("ctrl+t")
        await eventually((folder / "looked").exists)
        await screen.press("ctrl+e")
        await screen.see("Run act?")
        await screen.press("y")
        await eventually((folder / "acted").exists)
    log = (config.state / "commands.jsonl").read_text()
    assert ("acted" in log, "looked" in log) == (True, False)
