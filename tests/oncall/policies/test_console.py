from dataclasses import replace

from rlconsole.config.settings import load_config
from tests.support.driving.screen import console

REQUEUE = {"when": "stalled", "runs": "rl__*", "then": "requeue"}
HOUR = 3600


def outage(night):
    for name in "abc":
        night.submit(f"rl__{name}", silent_for=HOUR)
    night.configure(REQUEUE)


async def test_what_a_policy_did_is_in_the_note_the_command_log_and_the_digest_before_the_events(night, folder):
    night.submit("rl__[b]a", silent_for=HOUR)
    night.fail(night.submit("broken"), "Traceback (most recent call last):\nValueError: no luck\n")
    night.configure(REQUEUE)
    async with console(load_config(folder), (160, 40)) as screen:
        await screen.select("rl__[b]a")
        await screen.see("policy 'stalled → requeue' requeued job 1 (1 of 1)")
        await screen.press("!")
        await screen.see("scontrol requeue 1", "by policy 'stalled → requeue'")
        await screen.press("escape", "O")
        order = [
            "1 needs you · 1 ended · 1 by policies",
            "Needs you",
            "broken: crashed",
            "Ended",
            "job 2 ended",
            "Policies",
            "rl__[b]a: policy",
            "Events",
        ]
        await screen.see(*order)
        assert sorted(order, key=screen.text().index) == order


async def test_a_pause_is_answered_only_by_a_confirmation(night, folder):
    outage(night)
    async with console(load_config(folder), (80, 24)) as screen:
        await screen.see("I paused policies")
        await screen.press("I")
        await screen.see("Policies hold 3 actions", "requeue job 3 (rl__c)")
        await screen.press(*"carry", "enter")
        await screen.see("Carry out 3 actions?")
        await screen.press("enter")
        await screen.settle()
        assert (night.commands(), len(screen.app.watched.oncall.paused)) == ([], 3)
        await screen.press("I", *"carry", "enter", "y")
        await screen.wait(lambda: night.jobs("RestartCnt") == [1, 1, 1])


async def test_a_pause_can_be_called_off_but_not_from_a_read_only_console(night, folder):
    outage(night)
    night.look()
    async with console(replace(load_config(folder), read_only=True)) as screen:
        await screen.see("asks whether to requeue")
        await screen.press("I")
        assert "Policies hold" not in screen.text()
    async with console(load_config(folder)) as screen:
        await screen.see("asks whether to requeue")
        await screen.press("I", *"leave", "enter", "y")
        await screen.see("did not requeue job 3")
    assert night.jobs("RestartCnt") == [0, 0, 0]
