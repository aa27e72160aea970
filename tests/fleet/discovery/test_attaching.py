"""A folder or a reward that the user chooses holds for later jobs of the same script."""

import json
import os
import shutil

import pytest

from rlconsole.config.paths import state_folder


def rewards(cli, job):
    return [point["reward"] for point in cli("metrics", f"site:{job}", "--json").json["points"]]


def test_a_candidate_is_attached_for_good_and_for_every_console_until_that_is_undone(site, cli):
    for number in (1, 2):
        site.job(number, ended=10, script="train.sh", passed=f"{number}")
        site.events(f"runs/PPO_{number}", 3 - number, written=11, pid=1000 + number)
    candidates = [str(site.work / f"runs/PPO_{number}") for number in (1, 2)]
    answer = cli("metrics", "site:1", "--json").json
    assert (answer["points"], answer["candidates"], "rlconsole attach" in answer["note"]) == ([], candidates, True)
    with site.fleet() as other_console:
        assert site.rewards(other_console) == {"1": None, "2": None}
        assert cli("attach", "site:1", "runs/PPO_2", "--json").json["folder"] == candidates[1]
        assert site.rewards(other_console) == {"1": 1, "2": 2}
    for cache in state_folder().glob("cache.sqlite*"):
        cache.unlink()
    assert rewards(cli, 1) == [1] * 3
    assert cli("attach", "site:1", "--forget").status == 0
    assert site.rewards() == {"1": None, "2": None}


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2026-01-02/10-00-00/tb", "2026-01-03/09-30-12/tb"),
        ("walk/seed_1", "walk/seed_2"),
        ("job-4711/events", "job-4712/events"),
        ("brave-sun", "calm-sea"),
        ("same", "same"),
    ],
)
def test_a_remembered_folder_leads_a_later_job_to_its_own(site, cli, home, earlier, later):
    site.job(4711, began=1000, script="train.sh")
    site.events(home / "far" / earlier, 1, made=990)
    assert rewards(cli, 4711) == []
    cli("attach", "site:4711", home / "far" / earlier)
    site.job(4712, script="train.sh", nodes="g2")
    site.job(4713, script="other.sh", nodes="g3")
    assert site.rewards() == {"4711": 1, "4712": None, "4713": None}
    site.events(home / "far" / later, 2, host="g2")
    site.events(home / "far" / "unrelated", 3, host="g3")
    assert (rewards(cli, 4712), rewards(cli, 4713)) == ([2] * 3, [])
    site.end(4711)
    assert site.rewards()["4711"] == 1


def test_an_attached_folder_does_not_bring_what_other_jobs_write_there(site, cli, home):
    site.job(1, script="train.sh")
    site.events(home / "far", 7, made=5000, written=4000, pid=999)
    site.events(home / "far", 1)
    cli("attach", "site:1", home / "far")
    site.job(2, began=-60, script="train.sh")
    site.events(home / "far", 2, made=-61, written=-62, pid=1001)
    os.utime(next(home.glob("far/*.1000.0")), (site.now + 62,) * 2)
    assert (rewards(cli, 1), rewards(cli, 2)) == ([1] * 3, [2] * 3)
    site.end(1, -70)
    assert {name: len(run.sources) for name, run in site.runs().items()} == {"1": 2, "2": 2}


def test_a_chosen_reward_holds_for_later_jobs_of_the_script_until_it_is_undone(site, cli):
    for number, script in enumerate(["train.sh", "train.sh", "other.sh"], 1):
        site.job(number, began=1000 - number, ended=500, script=script, nodes=f"g{number}")
        site.events(f"runs/{number}", number, made=900, written=501, host=f"g{number}", tags={"success": number * 10})
    assert site.rewards() == {"1": 1, "2": 2, "3": 3}
    assert cli("attach", "site:1", "--reward", "success", "--json").json["reward_key"] == "success"
    assert site.rewards() == {"1": 10, "2": 20, "3": 3}
    assert cli("metrics", "site:2", "--json").json["reward_key"] == "success"
    cli("attach", "site:2", "--forget")
    assert site.rewards() == {"1": 1, "2": 2, "3": 3}


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["runs"], 2, "holds several runs"),
        (["absent"], 2, "holds no event file"),
        (["--reward", "nothing"], 2, "no such metric"),
        (["runs/a", "--read-only"], 1, "read-only"),
    ],
)
def test_a_bad_choice_is_refused_and_not_remembered(site, cli, words, status, said):
    site.job(1)
    site.events("runs/a", 1)
    site.events("runs/b", 2, pid=1001)
    answer = cli("attach", "site:1", *words)
    assert (answer.status, said in answer.err, (state_folder() / "choices.jsonl").exists()) == (status, True, False)


def test_damaged_and_newer_lines_among_the_choices_are_passed_over(site, cli, home):
    site.job(1)
    shutil.copytree(site.events(home / "far/a", 1).parent, home / "far/b")
    cli("attach", "site:1", home / "far/a")
    path = state_folder() / "choices.jsonl"
    newer = json.loads(path.read_text()) | {"version": 2, "folder": ""}
    path.write_text(f'{path.read_text()}{json.dumps(newer)}\n[1]\n{{"cluster": "si')
    assert rewards(cli, 1) == [1] * 3
    assert cli("attach", "site:1", home / "far/b", "--json").json["folder"] == str(home / "far/b")
