import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cleanup import engine
from rlconsole.cleanup.checks import base_model
from rlconsole.cleanup.reports import model_card
from rlconsole.cleanup.state.journal import Journal, fold
from rlconsole.cleanup.state.lease import Lease
from rlconsole.demo.trials import write_trial
from rlconsole.errors import Refused
from rlconsole.trainers.layouts import hydra
from tests.support.runs.experiment import SHARDS, experiment, export
from tests.support.runs.finished_run import BASE, DATASET, FLAGS, REWARDS, tree
from tests.support.sites.cleanup_site import statuses


def refused(site, answer, text, status=1):
    assert (answer.status, site.hub.exists(), site.log.exists()) == (status, False, True), answer.err
    assert text in answer.err
    if answer.out:
        assert (answer.json["complete"], len(answer.json["steps"]), answer.json["artifacts"]) == (False, 12, {})
        assert "resume" not in answer.err


def test_deletion_takes_the_job_and_staging_folders_and_follows_no_link(site, home):
    (outside := home / "experiments" / "job-a2" / "data").mkdir(parents=True)
    (outside / "precious").write_text("kept")
    (site.root / "link").symlink_to(outside)
    (site.trials.parent / "checkpoints").symlink_to(outside)
    answer = site.clean()
    assert (answer.status, answer.json["deleted"]) == (0, True), answer.err
    assert [path.name for path in (home / "experiments").iterdir()] == ["job-a2"]
    assert tree(outside) == {"precious": b"kept"}
    assert json.loads((Path(answer.json["journal"]) / "record.json").read_text())["complete"]
    assert site.clean().json["complete"]


def test_a_wrong_name_or_read_only_mode_changes_nothing(site):
    refused(site, site.publish("--delete", "job-a2"), "this run is called job-a", 2)
    refused(site, site.clean("--read-only"), "read-only")


def test_without_yes_or_a_terminal_nothing_is_published(site, cli):
    refused(site, cli("cleanup", "run", site.root, *FLAGS, "--delete", site.job), "not confirmed")


def test_the_base_model_has_no_default_and_a_contradiction_stops_everything(site, cli):
    site.enqueue(site.job)
    refused(site, cli("cleanup", "run", site.root, "--dataset", DATASET, "--json"), "--base-model", 2)
    refused(site, site.clean("--base-model", "acme/Other-8B"), f"the launch line trained from {BASE}")
    assert "PENDING" in (site.queue.folder / "jobs.json").read_text()


def test_the_teams_notes_can_contradict_and_be_overruled(site, home):
    notes = (
        "| Job | Data | Base model |\r\n|-|-|-|\r\n| job-a2 | a/b | acme/Third |\r\n| job-a | a/b | acme/Other |\r\n"
    )
    (home / "notes.md").write_text("\ufeff" + notes)
    site.configure(notes="~/notes.md")
    refused(site, site.clean(), "the team's notes say acme/Other.")
    assert site.publish("--overrule", "notes").json["complete"]


@pytest.mark.parametrize(
    ("job", "base", "agrees"),
    [
        ("rl__cfg_32b__swe__Qwen3-8B", "Qwen/Qwen3-8B", True),
        ("rl__swe_32b", "Qwen/Qwen3-8B", False),
        ("rl__swe__llama3-8b", "Qwen/Qwen3-8B", False),
        ("rl__swe__qwen2_5-7b", "Qwen/Qwen3-7B", False),
        ("rl__swe__qwen3-1_7b", "Qwen/Qwen3-1.7B", True),
        ("rl__swe__qwen-8b-r2", "Qwen/Qwen3-8B", True),
        ("swe-30b", "Qwen/Qwen3-30B-A3B", True),
        ("myjob", "Qwen/Qwen3-8B", True),
    ],
)
def test_a_jobs_suffix_contradicts_by_size_or_family(job, base, agrees):
    if agrees:
        assert base_model.check(base, job=job, launched="", notes=[]) == []
    else:
        with pytest.raises(Refused, match="the job's name ends in"):
            base_model.check(base, job=job, launched="", notes=[])


def test_a_running_run_or_a_silent_scheduler_is_refused(site, folder):
    site.enqueue(site.job, State="RUNNING")
    refused(site, site.clean(), "it has not ended")
    (site.queue.folder / "down").touch()
    refused(site, site.clean(), "Unable to contact slurm controller", 3)


def test_another_job_that_writes_into_the_folder_blocks_only_the_deletion(site):
    site.enqueue("evaluate", WorkDir=str(site.root))
    answer = site.clean()
    assert (answer.status, answer.json["complete"], statuses(answer)["delete"]) == (1, True, "failed")
    assert site.log.exists()


def test_an_sft_run_and_shared_roots_are_refused(site, cli, home):
    def attempt(folder):
        return cli("cleanup", "run", folder, *FLAGS, "--yes", "--delete", site.job)

    (home / "sft" / "checkpoint-500").mkdir(parents=True)
    (home / "sft" / "checkpoint-500" / "trainer_state.json").write_text('{"log_history": [{"loss": 1, "step": 500}]}')
    refused(site, attempt(home / "sft"), "an SFT run")
    refused(site, attempt(site.root.parent), "not a SkyRL run")
    shutil.copytree(site.root, home / "data")
    refused(site, attempt(home / "data"), f"Name the run's own folder, {home}/data/job-a.")
    for theirs in ("checkpoints/llama-sft/model.pt", "exports/table.csv", "logs/slurm-7.out"):
        (site.root / theirs).parent.mkdir(parents=True, exist_ok=True)
        (site.root / theirs).touch()
    refused(site, site.clean(), "it holds logs/slurm-7.out, checkpoints/llama-sft, exports/table.csv. Move that out")
    (site.root / "logs" / "slurm-7.out").unlink()
    experiment(site.root / "job-b", REWARDS, [5], "job-b")
    refused(site, site.clean(), "job-b")


def test_in_a_shared_root_only_the_runs_own_folder_goes(site, home):
    (site.root / "logs" / "job-b_7.out").write_text("theirs")
    shared = site.root.rename(home / "data")
    site.root = shared / site.job
    assert site.clean().json["deleted"]
    assert (site.root.exists(), (shared / "logs" / "job-b_7.out").exists()) == (False, True)


@pytest.mark.parametrize("key", ["hub", "registry", "linked hub", "staging"])
def test_a_folder_that_holds_the_hub_the_registry_or_the_staging_is_refused(site, home, key):
    inside = site.root / "inside"
    (home / "way").symlink_to(inside)
    places = {
        "hub": {"hub": {"kind": "folder", "path": str(inside)}},
        "linked hub": {"hub": {"kind": "folder", "path": str(home / "way")}},
        "registry": {"registry": {"kind": "sqlite", "path": str(inside)}},
        "staging": {"staging": str(inside)},
    }
    site.configure(**places[key])
    refused(site, site.clean(), "overlaps" if key == "staging" else "it holds the")
    assert not inside.exists()


def test_a_staging_folder_that_someone_else_made_is_left_alone(site, home):
    (home / "staging" / "job-a-10").mkdir(parents=True)
    (home / "staging" / "job-a-10" / "theirs").touch()
    site.configure(staging="~/staging")
    refused(site, site.clean(), "this cleanup did not make it")


def test_a_cut_shard_is_named_and_the_run_resumes_once_it_is_whole(site):
    shard = site.policy / SHARDS[1]
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-9])
    refused(site, site.clean("--step", 10), f"shard {SHARDS[1]} is cut")
    shard.write_bytes(whole)
    assert site.clean("--step", 10).json["deleted"]


def test_trials_in_an_image_or_a_second_folder_are_not_overlooked(site, home):
    (image := site.trials.parent / "artifact_store.img").touch()
    refused(site, site.clean(), "fuse2fs")
    write_trial(mounted := home / "mounted", 9)
    refused(site, site.clean("--trials", mounted), f"{site.trials}: it holds trials besides")
    image.unlink()
    write_trial(site.root / "trace_jobs", 9)
    refused(site, site.clean(), f"{site.root}/trace_jobs: it holds trials besides")


@pytest.mark.parametrize("name", ["../../out", "acme/../x", "acme/a b", "acme/" + "x" * 97, "plain"])
def test_a_bad_repo_name_is_explained(site, name):
    refused(site, site.clean("--model-repo", name), f"rlconsole: {name}: ", 2)


def test_an_export_without_its_siblings_config_or_tokenizer_is_passed_over(site):
    (site.exports[20] / "merges.txt").write_text("added by hand")
    assert site.plan("--json").json["step"] == 10
    (site.policy / "config.json").unlink()
    (site.exports[15] / "tokenizer.json").write_text('{"model": {"voc')
    plan = site.plan("--json").json
    assert plan["step"] == 20
    refused(site, site.clean("--step", 10), "it lacks config.json")


def test_a_namesake_that_logs_into_another_runs_root_is_left_in_the_queue(site, home):
    def queued(root, export_path=None):
        if export_path:
            experiment(root, REWARDS, [], arguments=[f"trainer.export_path={export_path}"])
        return site.enqueue(site.job, StdOut=f"{root}/logs/job-a_500.out")

    beside = site.root.with_name
    experiment(beside("job-a_2"), REWARDS, [5])
    experiment(beside("job-a_5"), REWARDS, [])
    experiment(home / "other" / "job-a", REWARDS, [])
    for root in (beside("job-a_2"), home / "other" / "job-a"):
        queued(root)
    queued(beside("job-a_3"), beside("job-a_3") / "job-a" / "exports")
    own = [queued(site.root), queued(beside("job-a_4"), site.policy.parents[1]), queued(beside("job-a_5"))]
    assert set(site.plan("--json").json["retries"]) == set(own)
    assert site.clean().json["deleted"]
    assert (site.queue.folder / "jobs.json").read_text().count("PENDING") == 3


@pytest.mark.parametrize(
    ("launched", "verdict"),
    [
        ("models/Qwen3-8B", "confirms"),
        ("/scratch/Qwen_Qwen3-8B/", "confirms"),
        ("/scratch/Qwen3-8B-Base", "contradicts"),
        ("./qwen3-8b-instruct", "contradicts"),
        ("mine/Qwen3-8B", "contradicts"),
        ("/scratch/sft/policy", "is silent"),
    ],
)
def test_a_local_path_in_the_launch_line_is_judged_by_its_last_part(launched, verdict):
    try:
        found = "confirms" if base_model.check("Qwen/Qwen3-8B", job="", launched=launched, notes=[]) else "is silent"
    except Refused:
        found = "contradicts"
    assert found == verdict


def test_the_launch_line_can_be_overruled_and_the_question_says_so(site, cli):
    words = "--base-model", "acme/Other-8B", "--dataset", DATASET, "--overrule", "launch"
    refused(site, cli("cleanup", "run", site.root, *words), "The launch line does not confirm acme/Other-8B")


WRITES = {
    "log": lambda site: site.log.write_text(site.log.read_text() + "more\n"),
    "link": lambda site: (site.root / "logs" / "job-a_100.out").write_text("a later link"),
    "export": lambda site: export(site.root, site.job, 25),
    "trial": lambda site: write_trial(site.trials, 50),
    "result": lambda site: next(site.trials.glob("*/result.json")).write_text("{}"),
    "file": lambda site: (site.root / "notes.txt").touch(),
}


@pytest.mark.parametrize(
    ("kind", "written"),
    [
        ("publish", "log"),
        ("publish", "export"),
        ("publish", "trial"),
        *(("delete", one) for one in ("link", "result", "file")),
    ],
)
def test_a_write_while_a_question_waits_is_noticed(site, monkeypatch, kind, written):
    def ask(terminal, question):
        if question.kind == kind:
            WRITES[written](site)
        return question.typed or "yes"

    monkeypatch.setattr("rlconsole.cli.workflows.cleanup.Terminal.ask", ask)
    answer = site.clean()
    assert (answer.status, site.log.exists(), site.hub.exists()) == (1, True, kind == "delete")
    assert "has written to it since" in answer.err


def test_a_second_cleanup_of_one_folder_is_refused_while_the_first_lives(site, fleet):
    with Lease(engine.journal_folder(fleet.config.state, str(site.root))):
        refused(site, site.clean(), "a cleanup of this folder is running")
    assert site.publish().json["complete"]


def test_a_journal_survives_a_torn_line_and_refuses_a_newer_version(site, fleet):
    site.publish()
    journal = Journal(engine.journal_folder(fleet.config.state, str(site.root)))
    journal.path.write_text(journal.path.read_text()[:-20])
    assert site.publish().json["complete"]
    journal.path.write_text('{"version": 2}\n')
    answer = site.clean()
    assert (answer.status, site.log.exists()) == (2, True) and "Upgrade rlconsole" in answer.err


@given(st.text())
def test_any_text_is_survived_by_the_parsers(text):
    assert not fold(text.replace("{", ""), "journal").complete
    assert isinstance(hydra.config_text(hydra.parse_arguments(f"a.b={text} a={text} {text}")), str)
    assert all("/" in one for one in base_model.noted(f"job {text}", "job", ()))


@given(
    st.lists(st.sampled_from(["# Title\n", "text", "\n", "\r\n", "## Training Traces\n", "http://h/x2\n", "## More\n"]))
)
def test_a_card_gains_its_link_once_and_keeps_every_line(parts):
    old = "".join(parts)
    new = model_card.with_traces(old, "a/x", "http://h/x")
    assert model_card.links_traces(new, "http://h/x") and model_card.with_traces(new, "a/x", "http://h/x") == new
    remaining = iter(new.splitlines())
    assert all(line in remaining for line in old.splitlines())
