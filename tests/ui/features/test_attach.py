import pytest

from rlconsole.config.settings import load_config
from tests.support.driving.screen import console
from tests.support.runs.metric_files import QuietSite


@pytest.fixture
def site(home, folder, monkeypatch):
    site = QuietSite(home, folder, monkeypatch)
    for number in (1, 2):
        site.job(number, ended=10)
        site.events(f"runs/PPO_{number}", number, written=11, pid=1000 + number, tags={"success": number / 8})
    return site


async def test_one_key_attaches_a_candidate_or_a_typed_folder_and_chooses_the_reward(site):
    async with console(load_config(site.folder), size=(80, 24), loaded=True) as screen:

        async def reward_becomes(value):
            await screen.wait(lambda: screen.rows.selected.run.trend.reward == value)

        async def choose(words):
            await screen.press("ctrl+f")
            await screen.see("The metrics of job1")
            await screen.press(*words, "enter")

        await screen.select("job1")
        await screen.press("]")
        await screen.see("Its metrics may be in runs/PPO_1 or runs/PPO_2.", "ctrl+f attaches the folder")
        await choose("PPO_2")
        await reward_becomes(2)
        await screen.lose("ctrl+f attaches the folder")
        await screen.lose("places may")

        await choose("type")
        await screen.press(*"runs", "enter")
        await screen.see("several")
        await choose("type")
        await screen.press(*"runs/PPO_1", "enter")
        await reward_becomes(1)

        await choose("reward")
        await screen.press(*"success", "enter")
        await reward_becomes(0.125)
        await screen.see("The reward is success, as you chose.")

        await choose("forget")
        await reward_becomes(None)


async def test_a_read_only_console_shows_the_candidates_and_offers_no_key(site):
    async with console(load_config(site.folder, read_only=True), size=(80, 24), loaded=True) as screen:
        await screen.press("]", "ctrl+f")
        await screen.see("Its metrics may be in")
        assert "attaches" not in screen.text() and "The metrics of" not in screen.text()
