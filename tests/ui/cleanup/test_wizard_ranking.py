"""The wizard on a run whose evaluation disagrees with its reward."""

from rlconsole.config.settings import load_config
from tests.support.driving.cleanup_answers import SMALL, review
from tests.support.driving.screen import console
from tests.support.texts import logs


async def test_the_review_shows_evaluations_and_can_rank_by_them(site, folder):
    with max((site.root / "logs").glob("*.out")).open("a") as log:
        for step, score in ((10, 0.25), (15, 0.75)):
            log.write(logs.loguru(f'WANDB_MIRROR kind=eval step={step} metrics={{"eval/all/avg_score": {score}}}'))
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, site.root)
        await screen.see("eval 0.25", "Ranked by", "Evaluation disagrees")
        await screen.press("down")
        await screen.answer("enter", "avg_score")
        await screen.see("step 15", "eval 0.75", "the highest eval/all", "acme/job-a-15-8B")
        await screen.lose("Evaluation disagrees")
