from rlconsole.demo import slurm
from tests.support.driving.screen import console


async def test_a_stalled_run_offers_its_stacks_and_the_odd_rank_comes_first(world, home):
    async with console(world.config, (80, 24)) as screen:
        await screen.select("rl__swe_32b")
        await screen.see("@ stacks")
        await screen.press("@")
        await screen.see("Stacks of rl__swe_32b", "Taken at")
        text = screen.text()
        assert text.index("▲ 1 process") < text.index("rank 2") < text.index("readinto") < text.index("3 processes")

        with slurm.jobs_of(home / "demo" / "birch") as jobs:
            jobs[screen.rows.selected.job.raw_id]["due"] = 0  # it goes on
        await screen.press("r")
        await screen.see("4 processes")
        assert "▲" not in screen.text()

        await screen.press("escape")
        await screen.select("rl__sql_14b")
        await screen.press("@")
        await screen.see("No stacks", "it is PENDING, so it has no processes")
