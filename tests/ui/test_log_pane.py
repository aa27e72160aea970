from pathlib import Path

import pytest

from rlconsole.demo import slurm
from tests.support.driving.screen import console
from tests.support.texts.secret_samples import HIDDEN, LOG

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: late\n'


@pytest.fixture
def out(world):
    """The stdout of datagen__shards, whose stderr is the same name with .err."""
    with slurm.jobs_of(world.config.folder / "cedar") as jobs:
        job = list(jobs.values())[-1]
        job["StdErr"] = job["StdOut"] + ".err"
    return Path(job["StdOut"])


async def open_log(screen):
    await screen.select("datagen__shards")
    await screen.press("enter")


@pytest.mark.parametrize("key", ["E", "e"])
async def test_the_error_keys_lead_to_a_traceback_in_the_other_file(world, out, key):
    out.write_text("all is well\n")
    async with console(world.config) as screen:
        await open_log(screen)
        await screen.see("all is well")
        await screen.press(key)
        await screen.see("No error in the log")
        Path(f"{out}.err").write_text(TRACEBACK + "noise\n" * 5000)
        await screen.press(key)
        await screen.see('File "a.py", line 1', f"This error is in {out.name}.err")
        await screen.press("o")
        await screen.see("all is well")


async def test_the_pane_hides_a_secret_of_several_lines_wherever_it_opens(world, out):
    out.write_text("filler\n" * 500 + LOG + "filler\n" * 280)  # the last page starts inside the key
    async with console(world.config) as screen:
        await open_log(screen)
        await screen.see("filler")
        for key, text, shown in [("/", "api_key", "<redacted:named_secret>"), ("&", "==", "&==")]:
            await screen.answer(key, text)
            await screen.see(HIDDEN, shown)
            assert "Zq7" not in screen.text() and "Xk3" not in screen.text()


async def test_another_run_opens_on_its_stdout_after_one_was_switched_to_stderr(world, out):
    Path(f"{out}.err").write_text("a complaint\n")
    async with console(world.config) as screen:
        await screen.select("datagen__shards")
        await screen.press("o")
        await screen.see("a complaint")
        await screen.select("ppo_gsm8k")
        await screen.select("datagen__shards")
        await screen.see("shard 420/4000")
