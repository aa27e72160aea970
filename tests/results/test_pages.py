import threading
from dataclasses import replace

from rlconsole.demo.cast import SWEEP
from rlconsole.demo.world import World
from rlconsole.results import gpu
from rlconsole.results.sources import load
from tests.support.driving.screen import console

DIG = "2026-03-30_18-41-02_dig_s202"


async def test_the_demo_compares_sweeps_syncs_benchmarks_and_promotes(world):
    project = world.config.folder / "project"
    local = project / "logs" / "rsl_rl" / "excavation" / DIG
    async with console(world.config, size=(160, 36)) as screen:
        await screen.wait(lambda: all(view.loaded for view in screen.fleet.views.values()))
        await screen.answer("slash", "terra-mixed")
        await screen.press("d", *"terra-solo", "enter")
        await screen.see("tagged 'skidsteer', but its agent_types is [0]", "ent_coef", "RTX 3090")
        assert "gamma" not in screen.text()
        await screen.press("a")
        await screen.see("gamma")
        await screen.press("escape")

        await screen.answer("slash", "dig_s")
        await screen.press("W")
        await screen.see("Sweep of 2 runs", "LEVEL  SUCCESS  FULL   CLOSE  TIMEOUT  TORQUE  SAVES", "preliminary")
        await screen.answer("s", "iteration")
        await screen.answer("e", "t.csv")
        await screen.see("Wrote")
        assert (project / "t.csv").read_text().splitlines()[1].startswith(f"{DIG},RUNNING,639,")
        await screen.answer("e", "t.csv")
        await screen.see("it exists")
        await screen.press("escape")

        await screen.select(DIG)
        local.mkdir(parents=True)
        (local / "model_0.pt").write_text("mine")
        await screen.press("y", "enter")
        await screen.see("10 files", "y start")
        assert not (project / "logs" / "slurm").exists()
        await screen.press("y")
        await screen.see("9 fetched, 1 different and left alone")
        await screen.press("o", "y")
        await screen.see("1 replaced")
        assert (local / "model_0.pt.local-1").read_text() == "mine"
        assert [path.name for path in (project / "logs" / "slurm").iterdir()] == [
            f"slurm-{screen.rows.selected.job.id}.out"
        ]
        await screen.press("escape")

        await screen.press("B", *"choose", "enter")
        await screen.see("★ best")
        await screen.press("space", "up", "space", "enter")
        await screen.see("Fetches 2 checkpoints")
        with gpu.turn(world.config.state, threading.Event(), lambda: None):
            await screen.press("y")
            await screen.see("waiting for another benchmark")
            await screen.press("escape", "B")
            await screen.see("waiting for another benchmark", "x stop")
        await screen.see("at step 600 wins", "time_out")
        await screen.answer("p", "rocky")
        await screen.see("Promote it?")
        await screen.press("y")
        await screen.see("Wrote latest.md")
        assert f"{DIG}/model_600.pt" in (world.config.folder / "experiments" / "latest.md").read_text()
        assert load(screen.fleet, DIG).config["agent.seed"] == 202


async def test_read_only_mode_still_compares_and_sweeps_but_writes_nothing(world):
    async with console(replace(world.config, read_only=True), size=(80, 24)) as screen:
        await screen.wait(lambda: all(view.loaded for view in screen.fleet.views.values()))
        await screen.press("y", "B", "W")
        await screen.see("Sweep of", "ITERATION")
        await screen.press("e")
        assert "xport" not in screen.text()
        await screen.press("escape", "d", "enter", *"/nowhere", "enter")
        await screen.see("no such run or file")


async def test_the_demos_sweep_shows_its_parameters_and_folds_into_two_bands(home):
    world = World(home / "demo", stories=SWEEP)
    async with console(world.config, size=(80, 24)) as screen:
        await screen.wait(lambda: all(view.loaded for view in screen.fleet.views.values()))
        await screen.answer("slash", "lr_sweep")
        await screen.see("seed=2")
        await screen.press("W")
        await screen.see("Sweep of 4 runs", "LR    SEED", "3e-06")
        await screen.answer("s", "lr")
        await screen.press("f")
        await screen.see("CONFIGURATION", "━ lr=3e-06", "━ lr=1e-06", "░░░░", "each run")
        await screen.press("f")
        await screen.see("ITERATION")
