"""The wizard with nothing configured."""

import pytest

from rlconsole.config.settings import load_config
from tests.support.driving.cleanup_answers import SMALL, agree, review
from tests.support.driving.screen import console

OWN = "# my own words\nhistory_days:   3\n"


async def answer_where(screen):
    await screen.press("down", "enter")
    await screen.see("~/published")
    await screen.press("enter")
    await screen.see("OWNER/JOB-STEP")
    await screen.answer("ctrl+u", "lab")


@pytest.mark.parametrize("saves", [True, False])
async def test_it_asks_where_to_publish_and_saves_that_only_when_told_to(site, folder, saves):
    config = folder / "config.yaml"
    config.write_text(OWN)
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, site.root, first="Where should models be published?")
        await answer_where(screen)
        if saves:
            await agree(screen, "Remember this?", "lab/{job}-{step}")
        else:
            await screen.see("Remember this?")
            await screen.press("n")
        await screen.see("lab/job-a-10", "lab/job-a-traces")
        assert config.read_text().startswith(OWN) and (config.read_text() != OWN) == saves
        await screen.lose("Checking")
        config.write_text("publish: {model_repo: [")
        await screen.press("r")
        await screen.see("not valid YAML")
        config.write_text(
            "publish: {model_repo: 'other/{job}', trace_repo: other/traces, hub: {kind: folder, path: ~/hub}}"
        )
        await screen.press("r")
        await screen.see("other/job-a", "other/traces")
