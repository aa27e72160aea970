from rlconsole.config.settings import load_config
from tests.support.driving.screen import console
from tests.support.texts import logs


def test_the_digest_comes_first_and_says_what_needs_you_what_ended_and_what_policies_did(night, cli):
    night.fail(night.submit("mended"))
    night.fail(night.submit("broken"), "Traceback (most recent call last):\nValueError: no luck\n")
    night.fail(night.submit("old"), "Traceback (most recent call last):\nValueError: long ago\n", ago=7200)
    night.submit("fine")
    night.configure({"when": "gpu_fault", "then": "retry"})
    night.look()
    digest = cli("timeline", "--since", "1h", "--json").json["digest"]
    names = {section: sorted(item["name"] for item in items) for section, items in digest.items()}
    assert names == {"needs_you": ["broken", "old"], "ended": ["broken"], "policies": ["mended"]}
    text = cli("timeline", "--since", "1h").out
    order = ["Needs you", "no luck", "Ended", "ended at step", "Policies", "retried job 1 as job 5", "TIME", "sbatch"]
    assert [text.index(words) for words in order] == sorted(text.index(words) for words in order)
    assert "(policy 'gpu_fault → retry')" in text


async def test_each_warning_of_a_run_has_its_own_fix_and_empty_sections_are_left_out(night, cli, folder):
    night.step(night.submit("twice"), ago=3600, text=logs.mirror(200, float("nan"), **{"timing/step": 10}))
    night.configure()
    night.look()
    (run,) = night.fleet.views["site"].runs
    pairs = [(concern.message[:11], concern.fix) for concern in run.health.concerns]
    assert len({fix for _, fix in pairs}) == 2
    printed = cli("timeline").out.splitlines()
    assert all(any(message in line and line.endswith(fix) for line in printed) for message, fix in pairs)
    answer = cli("timeline", "--json").json
    assert list(answer["digest"]["needs_you"][0]) == ["at", "cluster", "name", "job", "kind", "text", "fix", "run"]
    assert list(answer["events"][0]) == ["at", "cluster", "name", "kind", "text"]
    async with console(load_config(folder), (160, 45), loaded=True) as screen:
        await screen.press("O")
        await screen.see("1 needs you", *(f"→ {fix}" for _, fix in pairs))
        assert not [words for words in ("Ended", "Policies", "by policies") if words in screen.text()]
