"""The wizard under Textual's pilot, with real workers."""

import os
import shutil
from dataclasses import replace

import pytest

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.config.settings import load_config
from rlconsole.demo.cast import STORIES
from rlconsole.demo.features.publishing import furnish
from rlconsole.demo.slurm import jobs_of
from rlconsole.errors import Refused
from rlconsole.ui.dialogs.confirm import Confirm
from tests.support.driving.cleanup_answers import SMALL, agree, review
from tests.support.driving.screen import console
from tests.support.runs.experiment import SHARDS
from tests.support.runs.finished_run import KEYS, leaked
from tests.support.runs.weights import NAN, write_floats

pytestmark = pytest.mark.usefixtures("no_worker_outlives_its_test")


async def change(screen, downs, text):
    await screen.press(*["down"] * downs)
    await screen.answer("enter", text)


async def test_a_demo_run_goes_from_not_published_to_cleaned_and_a_held_enter_gets_nowhere(world):
    root, hub = world.config.folder / "birch" / "rl__tb_8b", world.config.folder / "hub"
    async with console(world.config, SMALL) as screen:
        await screen.select("rl__tb_8b")
        await screen.see("not published (c)", "○")
        await screen.press("c")
        await screen.see("0 Cancel retries", "11 Delete folder")
        await screen.see("✔ Hub", "✔ Registry", "✔ Staging", "✔ Export", "enter review")
        await screen.press(*["enter"] * 7)
        await screen.see("★ chosen", "as in the launch line")
        await screen.press("p", *["enter"] * 7)
        assert not (world.config.state / "cleanups").exists()

        await screen.answer("enter", "step 60")
        await screen.see("demo/rl__tb_8b-60-8B", "p publish")
        await screen.lose("Checking")
        await screen.press("p")
        await agree(screen, "Publish rl__tb_8b?", "public")
        await agree(screen, "HF_TOKEN=<redacted:huggingface_token>")
        await screen.see("Published and verified. Delete rl__tb_8b", "present: 24 rows", "enter delete")
        await screen.press("1")
        assert screen.app.clipboard.endswith("demo/rl__tb_8b-60-8B")
        await screen.press(*["enter"] * 7, "y", "enter")
        await screen.see("Type rl__tb_8b exactly", f"{os.uname().nodename}:")
        await screen.press("escape", "escape")
        await screen.see("◉")
        assert (root / "logs").exists() and (hub / "models" / "demo" / "rl__tb_8b-60-8B" / "README.md").exists()

        await screen.press("V")
        await screen.see("asking")
        await screen.press("enter")
        await screen.see("enter delete")
        await screen.answer("enter", "rl__tb_8b")
        await screen.see("Published, verified and deleted.")
        await screen.press("escape", "escape")
        await screen.see("cleaned", "⊘")
    assert not root.exists()


async def test_weights_that_are_not_finite_lead_to_a_new_question_and_not_to_another_upload(site, folder):
    write_floats(site.policy / SHARDS[0], NAN)
    async with console(load_config(folder), (120, 40)) as screen:
        await review(screen, site.root)
        await screen.press("p")
        await screen.see("Publish job-a?", site.model, "n  No")
        await screen.press("y")
        await screen.see("Publish job-a?", "acme/job-a-15-8B", "Step 10 is passed over", "n  No")
        await screen.press("n")
        await screen.see("e edit")
        await screen.press("e")
        await screen.see("step 15 is whole")
    assert not site.hub.exists()


async def test_a_bad_value_is_explained_beside_its_field_and_blocks_publishing(site, folder):
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, site.root)
        await change(screen, 1, "a b")
        await screen.see("ORG/NAME", "Model repo")
        assert screen.app.screen.field.value == "a b"
        await screen.press("escape")
        await change(screen, 3, "acme/Other-32B")
        await screen.see("launch line", "Datasets")
        await screen.lose("Checking")
        lines = screen.text().splitlines()
        below = next(index for index, line in enumerate(lines) if "Base model" in line) + 1
        assert "Datasets" not in lines[below]
        await screen.press("p")
        await screen.see("Mend what is marked first.", "Clean up job-a")
        await screen.answer("m", "trials")
        await screen.answer("ctrl+u", "/nowhere")
        await screen.see("/nowhere: not a folder")
    assert not site.hub.exists()


async def test_an_existing_repo_and_a_missing_setting_are_told_in_full(site, folder):
    (site.hub / "models" / site.model).mkdir(parents=True)
    site.configure(trace_repo="")
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, site.root, first="The dataset that the trials go to")
        await screen.press("escape")
        await screen.see("publish.trace_repo: it is not set", "Enter on its field", "exists, and stays public")


async def test_read_only_shows_the_plan_and_nothing_more(site, folder):
    config = load_config(folder, read_only=True)
    async with console(config, SMALL) as screen:
        await review(screen, site.root)
        await screen.see(site.model, "read-only")
        await screen.press("p", "y")
        assert not isinstance(screen.app.screen, Confirm)
        with pytest.raises(Refused, match="read-only"):
            screen.cleanups.client("site").start(str(config.state / "cleanups" / "x"), CleanupRequest(str(site.root)))
    assert not (config.state / "cleanups").exists()


async def test_a_failed_step_offers_a_retry_and_only_an_optional_one_a_skip(site, folder):
    shutil.rmtree(site.trials)
    site.log.write_text(site.log.read_text().replace(KEYS["log"], ""))
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, site.root)
        await screen.press("p")
        await agree(screen, "Publish job-a?")
        await screen.see("redacted", "n  No")
        await screen.press("n")
        await screen.see("✖  5 Scan for secrets", "r retry")
        assert "skip" not in screen.text() and "--yes" not in screen.text()
        await screen.press("s", "r")
        await agree(screen, "redacted")
        await screen.see("✖  8 Upload traces", "s skip this step")
        await screen.press("s")
        await screen.see("Published and verified.", "not applicable")
        await screen.press("n")
        await screen.see("The folder is still there.")
    assert site.root.exists() and not leaked(site.published)


async def test_marked_runs_are_confirmed_one_by_one_and_each_deletion_asks_for_its_own_name(world):
    birch, story = world._simulators["birch"], next(one for one in STORIES if one.name == "rl__tb_8b")
    with jobs_of(birch.folder) as jobs:
        birch._set_scene(jobs, replace(story, name="rl__two_8b"), world.opened)
    furnish(birch.folder / "rl__two_8b", 10)
    async with console(world.config, SMALL) as screen:
        for name in ("rl__tb_8b", "rl__two_8b"):
            await screen.select(name)
            await screen.see("not published (c)")
            await screen.press("space")
        await screen.press("c")
        for _ in range(2):
            await screen.see("enter review")
            await screen.press("enter", "p")
            await agree(screen, "Publish rl__t")
        await screen.wait(lambda: screen.text().count("1 secret") == 2)
        await screen.press("enter")
        await agree(screen, "redacted")
        await screen.see("enter delete")
        await screen.answer("enter", "rl__two_8b")
        await screen.see("Type rl__tb_8b exactly")
        await screen.answer("ctrl+u", "rl__tb_8b")
        await screen.see("Published, verified and deleted.")
    assert [path.name for path in birch.folder.glob("rl__t*")] == ["rl__two_8b"]
