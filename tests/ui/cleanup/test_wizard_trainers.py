"""What the wizard adds for any trainer's run: the card, the conversion and the ledger."""

import pytest

from rlconsole.config.settings import load_config
from rlconsole.demo.slurm import jobs_of
from tests.support import eventually
from tests.support.driving.cleanup_answers import SMALL, agree, review
from tests.support.driving.screen import console
from tests.support.runs import trainer_runs

pytestmark = pytest.mark.usefixtures("no_worker_outlives_its_test")


async def test_the_card_is_previewed_with_its_licence_and_the_links_reach_the_ledger(site, folder, home):
    run = trainer_runs.rsl_rl(home / "runs" / "walk")
    row = "| Job | run_name | State | Artifacts |\n|---|---|---|---|\n| 41 | walk | FINISHED | NA |\n"
    ledger = trainer_runs.write(home / "ledger", {"running.md": row})
    with (folder / "config.yaml").open("a") as config:
        config.write(f"ledger: {{path: {ledger}}}\n")
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, run)
        await screen.see("not applicable: it trained from scratch")
        await screen.press(*["down"] * 5)
        await screen.answer("enter", "mit")
        await screen.see("mit  given")
        await screen.press("v")
        await screen.see("Model card", "license: mit", "library_name: rsl_rl")
        await screen.press("escape", "p")
        await agree(screen, "Publish walk?")
        await screen.see("Published and verified.")
        await screen.press("escape")
        await eventually(lambda: "models/acme/walk-20" in (ledger / "running.md").read_text())
    assert "license: mit" in (site.hub / "models/acme/walk-20/README.md").read_text()


async def test_the_deletion_names_a_checkpoint_that_the_ledger_promotes(site, folder, home):
    run = trainer_runs.rsl_rl(home / "runs" / "walk")
    ledger = trainer_runs.write(home / "ledger", {"running.md": "", "latest.md": "The best is step 10 of walk.\n"})
    with (folder / "config.yaml").open("a") as config:
        config.write(f"ledger: {{path: {ledger}}}\n")
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, run)
        await screen.press("p")
        await agree(screen, "Publish walk?")
        await screen.see("enter delete")
        await screen.press("enter")
        await screen.see("Type walk to delete", "model_10.pt goes with the folder")
        await screen.press("escape", "n")
        await screen.see("The folder is still there.")


async def test_a_conversion_is_shown_and_a_no_submits_nothing(site, folder, home):
    run = trainer_runs.verl(home / "runs" / "walk", exported=())
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, run)
        await screen.see("it is sharded", "Convert it, or", "x convert")
        await screen.press("x")
        await screen.see("The trainer's own command")
        await screen.press("enter")
        await screen.see("Convert step 20 on site?", "│   rm -rf", "│   python -m verl.model_merger", "n  No")
        await screen.press("n")
        await screen.see("x convert")
    with jobs_of(site.queue.folder) as jobs:
        assert not jobs
