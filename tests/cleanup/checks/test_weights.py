"""Weights that are not finite are never published, and a doubtful model is not deleted in silence."""

import json
import math
import pickle
import random
import time

import pytest

from rlconsole.cleanup.checks import weights
from rlconsole.cleanup.hubs.base import digest_of
from rlconsole.cleanup.steps import staging
from rlconsole.cli.workflows import cleanup as command
from tests.support.runs.experiment import SHARDS
from tests.support.runs.finished_run import FLAGS, REWARDS, tree
from tests.support.runs.weights import NAN, SOUND, safetensors, write_floats
from tests.support.texts import logs

REASON = f"{SHARDS[1]} is not finite: tensor lm_head.weight holds NaN"
RISING = [step / 50 for step in range(1, 21)]
TIME_LIMIT = "slurmstepd: error: *** JOB 99 ON n1 CANCELLED AT 2026-06-01T11:00:00 DUE TO TIME LIMIT ***\n"


def spoil(site, *steps):
    for step in steps:
        write_floats(site.exports[step] / SHARDS[1], NAN)


def models(site):
    return sorted(path.name for path in site.hub.glob("models/acme/*"))


def warnings(site, *more):
    return site.plan("--json", *more).json["warnings"]


def test_a_bad_export_is_passed_over_and_the_next_best_is_published_under_its_own_name(site):
    spoil(site, 10)
    write_floats(site.exports[15] / SHARDS[1], SOUND)
    sound = (site.exports[15] / SHARDS[1]).read_bytes()
    answer = site.clean()
    assert (answer.status, answer.json["deleted"], models(site)) == (0, True, ["job-a-15-8B"])
    assert tree(site.hub / "models" / "acme" / "job-a-15-8B")[SHARDS[1]] == sound
    assert answer.err.count("Publish job-a?") == 2
    assert f"Step 10 is passed over: {REASON}." in answer.err.partition("Delete job-a for good?")[2]
    assert not list((site.root.parent / ".rlconsole-staging").glob("job-a-*"))


def test_a_yes_to_one_step_does_not_publish_another_and_the_finding_lasts_as_long_as_the_file(site, cli, monkeypatch):
    spoil(site, 10)
    answers = [True, False]
    monkeypatch.setattr(command, "confirmed", lambda question: answers.pop(0))
    answer = cli("cleanup", "run", site.root, *FLAGS, "--delete", site.job)
    assert (answer.status, answers, models(site), site.log.exists()) == (1, [], [], True)
    assert "acme/job-a-15-8B" in answer.err.rpartition("Publish job-a?")[2]

    for found in (site.plan("--json").json, cli("best", site.root, "--json").json):
        assert (found["step"], found["candidates"][1]["passed_over"]) == (15, REASON)
    write_floats(site.policy / SHARDS[1], SOUND)
    assert (site.plan("--json").json["step"], warnings(site)) == (10, [])
    assert (site.publish().status, models(site)) == (0, ["job-a-10-8B"])


@pytest.mark.parametrize(("bad", "flags"), [((10,), ("--step", "10")), ((5, 10, 15, 20), ()), ((10, 15, 20), ())])
def test_nothing_is_published_or_deleted_if_the_named_export_is_bad_or_no_candidate_is_sound(site, bad, flags):
    spoil(site, *bad)
    before = tree(site.root)
    answer = site.clean(*flags)
    assert (answer.status, answer.json["complete"], tree(site.hub), tree(site.root)) == (1, False, {}, before)
    assert REASON in answer.json["error"]
    assert REASON in site.plan(*flags).err


def test_a_repo_name_that_was_given_for_the_bad_step_does_not_get_another(site):
    spoil(site, 10)
    answer = site.clean("--model-repo", "acme/mine-step10")
    assert (answer.status, models(site)) == (1, [])
    assert "named for step 10" in answer.json["error"]
    assert (site.publish("--model-repo", "acme/mine-10B").status, models(site)) == (0, ["mine-10B"])


def test_weights_that_were_hashed_and_published_without_the_check_do_not_justify_a_deletion(site, monkeypatch):
    spoil(site, 10, 15, 20)
    with monkeypatch.context() as unchecking:
        unchecking.setattr(staging, "PROVES", "secrets")
        unchecking.setattr(weights, "checked_digest", lambda name, path, advance: digest_of(path))
        assert site.publish().json["complete"]
    answer = site.clean()
    assert (answer.status, answer.json["complete"], site.log.exists()) == (1, False, True)


class Marks:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_weights_that_cannot_be_checked_are_named_and_never_loaded(site, home):
    (site.policy / "value_head.pt").write_bytes(pickle.dumps(Marks(home / "loaded")))
    (site.policy / "training_args.bin").write_bytes(b"settings")
    (site.policy / SHARDS[0]).write_bytes(safetensors({"w": ("F12", 3, bytes(6))}))
    said = (
        f"These weights cannot be checked for NaN and infinities: {SHARDS[0]} (1 tensor of an unknown type, "
        "such as F12), value_head.pt (not safetensors)."
    )
    assert warnings(site) == [said]
    assert said in site.clean().err.partition("Delete job-a for good?")[2]
    assert not (home / "loaded").exists()


def test_the_plan_and_the_deletion_question_warn_of_a_doubtful_model(site):
    for policy in site.exports.values():
        (policy / "tokenizer.json").rename(policy / "tokenizer_config.json")
        (policy / "config.json").unlink()
    lost = logs.mirror(20, RISING[-1], **{"policy/raw_grad_norm": math.inf})
    site.log.write_text(logs.skyrl(RISING[:-1]) + lost + TIME_LIMIT)
    shown = site.plan().out, site.clean().err.partition("Delete job-a for good?")[2]
    for text in ("no tokenizer", "no config.json", "timed out while it was still improving", "raw_grad_norm was not"):
        assert all(text in place for place in shown), text


def noisy(slope):
    chance = random.Random(1)
    return [0.3 + slope * step + chance.gauss(0, 0.05) for step in range(80)]


@pytest.mark.parametrize(
    ("rewards", "ending", "said"),
    [
        ([0.0] * 20, TIME_LIMIT, "The reward never moved: it was 0"),
        ([0.5] * 19 + [math.nan], "", "The reward never moved"),
        (noisy(0), "", "The reward never moved: it stayed within its noise"),
        (noisy(0.002), "", None),
        (REWARDS, TIME_LIMIT, None),
        (RISING, "", None),
        (RISING, logs.loguru("Training done!") + TIME_LIMIT, None),
        (RISING, TIME_LIMIT.replace(" DUE TO TIME LIMIT", ""), None),
        (RISING, TIME_LIMIT, "The run timed out while it was still improving"),
    ],
)
def test_only_a_still_reward_or_a_gain_cut_short_is_warned_of(site, rewards, ending, said):
    site.log.write_text(logs.skyrl(rewards) + ending)
    assert [text[: len(said or "")] for text in warnings(site)] == ([said] if said else [])


def test_a_time_limit_that_only_accounting_knows_of_is_warned_of(site):
    job = site.enqueue(site.job, State="TIMEOUT", Start=time.time() - 900, End=time.time() - 600).partition(":")[2]
    site.log.unlink()
    site.log.with_name(f"{site.job}_{job}.out").write_text(logs.skyrl(RISING))
    assert "timed out while it was still improving" in json.dumps(warnings(site))
