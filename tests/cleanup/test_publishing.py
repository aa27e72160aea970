import json
import shutil
from pathlib import Path

import pytest
import yaml

from rlconsole.cleanup.request import STEPS
from rlconsole.demo.trials import write_trial
from tests.support.driving.cleanup_answers import Typed
from tests.support.runs.experiment import SHARDS
from tests.support.runs.finished_run import BASE, DATASET, FLAGS, KEYS, REWARDS, WANDB, leaked, rows, tree
from tests.support.sites.cleanup_site import statuses
from tests.support.texts import logs

REPORTS = ("metrics.csv", "vllm_metrics.csv", "trial_stats.csv", "report.md", "reward_plot.png")
BELOW = """password:
  aPq8L2
args:
- --hf-token
- bPq8Lm2w
secret: |
  cPq8Lm2w1
  dPq8Lm2w2
env:
- name: JUDGE_API_KEY
  value: ePq8Lm2w3
"""


def test_a_run_is_published_whole_and_yes_keeps_its_folder(site):
    (site.root / site.job / "trainer_log.jsonl").write_text('{"note": 1}\n')
    (site.policy / ".env").write_text("PRIVATE=1")
    before, answer = tree(site.root), site.publish()
    assert (answer.status, answer.json["complete"]) == (0, True), answer.err
    assert statuses(answer) == dict.fromkeys(STEPS, "done") | {"delete": "skipped"}
    assert set(answer.json["artifacts"].values()) == {"present"}
    assert tree(site.root) == before
    model, exported = site.published, {name: data for name, data in tree(site.policy).items() if name != ".env"}
    logged = (*REPORTS, site.log.name, "trainer_log.jsonl")
    assert set(model) == {*exported, "rl_config.yaml", "README.md", *(f"training_logs/{name}" for name in logged)}
    assert exported.items() <= model.items()
    assert yaml.safe_load(model["rl_config.yaml"])["trainer"]["hf_save_interval"] == 5
    assert b"#" not in model["rl_config.yaml"]
    assert len(rows(site.traces)) == 7
    (row,) = site.registry.rows("models", name=site.model)
    (base,) = site.registry.rows("models", name=BASE)
    assert (row["training_type"], row["base_model_id"], row["wandb_link"]) == ("RL", base["id"], WANDB)
    assert row["training_start"].startswith("2026-0")


def test_planted_keys_reach_no_repo_output_or_record(site, home):
    flagged, tunnel, exported, logged = bare = [f"Xk3vPq{number}Lm2w" for number in range(4)]
    config = json.loads((path := next(site.root.glob("configs/*"))).read_text())
    config["skyrl_hydra_args"].append(f'+engine.extra=["--api-key","{flagged}","--password","Sh0rt1"]')
    path.write_text(json.dumps(config | {"pinggy_token": tunnel, "db": "postgres://me:postgres@db"}))
    (site.root / "sbatch").mkdir()
    (site.root / "sbatch" / "job-a_rl.sbatch").write_text(f"export SERVICE_SECRET={exported}\n")
    launch = f"Running SkyRL: python -m main judge.api_key={logged}\n"
    site.log.write_text(f"{launch}ssh {' '.join(bare)}@tunnel\n{site.log.read_text()}")
    write_trial(site.trials, 7, says=f"postgres {' '.join(bare)}")
    answer = site.publish()
    assert not leaked(site.published, site.traces) and "postgres <redacted:launch_secret>" in repr(rows(site.traces))
    kept = tree(Path(answer.json["journal"]))
    said = answer.out + answer.err + repr([kept, site.published, rows(site.traces)])
    assert not [key for key in (*KEYS.values(), *bare, "Sh0rt1") if key in said]
    assert yaml.safe_load(site.published["rl_config.yaml"])["engine"]["extra"][0] == "--api-key"
    places = {one["location"].split("/")[0].partition("__")[0] for one in json.loads(kept["secrets.json"])["findings"]}
    assert places == {"rl_config.yaml", "training_logs", "repair-makefile"}
    assert KEYS["log"] in site.log.read_text()


def test_a_key_in_the_tokenizer_stops_the_run_before_any_upload(site):
    (site.policy / "tokenizer.json").write_text(json.dumps({"added": KEYS["log"]}))
    answer = site.clean()
    assert (answer.status, statuses(answer)["secrets"], site.hub.exists()) == (1, "failed", False)
    assert "tokenizer.json" in answer.err and KEYS["log"] not in answer.err


def test_staging_links_the_weights_and_a_second_run_changes_nothing(site, home):
    site.configure(staging="~/staging")
    site.publish()
    assert (home / "staging" / "job-a-10" / SHARDS[0]).readlink() == site.policy / SHARDS[0]
    first = site.published, site.traces
    again = site.publish()
    assert (site.published, site.traces) == first
    assert sum("already there" in step["detail"] for step in again.json["steps"]) == 3
    assert len(site.registry.rows("models", name=site.model)) == 1
    assert site.published["README.md"].count(b"## Training Traces") == 1


def test_an_existing_card_keeps_its_text_and_the_exports_own_files_are_not_displaced(site):
    (site.policy / "README.md").write_text("the export's card")
    (site.policy / "rl_config.yaml").write_text("the export's config")
    card = site.hub / "models" / site.model / "README.md"
    card.parent.mkdir(parents=True)
    card.write_bytes(own := b"# Ours\r\n\r\nCaf\xc3\xa9 notes")
    assert site.publish().json["complete"]
    assert card.read_bytes().startswith(own + b"\r\n\r\n## Training Traces\r\n")
    assert (site.hub / "datasets" / site.dataset).as_uri() in card.read_text()
    assert site.published["README.export.md"] == b"the export's card"
    assert site.published["rl_config.export.yaml"] == b"the export's config"


def test_other_weights_in_the_repo_need_more_than_yes(site):
    theirs = site.hub / "models" / site.model / SHARDS[0]
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(b"other weights")
    answer = site.clean()
    assert (answer.status, list(site.published), site.root.exists()) == (1, [SHARDS[0]], True)
    assert "--overwrite" in answer.err
    assert site.publish("--overwrite").json["complete"]


def test_step_config_privacy_and_datasets_can_be_chosen(site, home):
    (home / "own.yaml").write_text(f"lr: 1  # mine\ntoken: {KEYS['config']}\n{BELOW}")
    answer = site.publish("--step", 15, "--launch-config", home / "own.yaml", "--private", "--dataset", "acme/more")
    repo = site.hub / "models" / "acme" / "job-a-15-8B"
    assert answer.json["complete"] and not repo.stat().st_mode & 0o077
    assert (repo / "rl_config.yaml").read_text().startswith("lr: 1  # mine\ntoken: <redacted:")
    assert "Pq8" not in (repo / "rl_config.yaml").read_text()
    assert "to acme/job-a-15-8B, private" in site.plan("--step", 15).out
    assert site.plan("--json").json["visibility"] == "model public, traces private"
    assert site.registry.rows("models", name="acme/job-a-15-8B")[0]["dataset_names"] == f"{DATASET},acme/more"


def test_the_config_comes_from_the_log_and_the_size_from_the_weights(site, cli):
    shutil.rmtree(site.root / "configs")
    launch = (
        "Executing command with srun: srun --nodes=1 python -m main trainer.hf_save_interval=5 +a.b={k: v} c=1e-5\n"
    )
    site.log.write_text(launch + logs.skyrl(REWARDS))
    assert cli("cleanup", "run", site.root, "--base-model", "acme/plain", "--dataset", DATASET, "--yes").status == 0
    config = yaml.safe_load((site.hub / "models" / "acme" / "job-a-10-2K" / "rl_config.yaml").read_text())
    assert config == {"trainer": {"hf_save_interval": 5}, "a": {"b": {"k": "v"}}, "c": 1e-5}


def test_unreadable_trials_are_counted_and_named(site):
    broken = write_trial(site.trials, 50)
    (broken / "agent" / "trajectory.json").write_text("{")
    answer = site.clean()
    assert "8 trials, 7 written, 1 unreadable" in answer.err
    assert "1 unreadable trial" in answer.err.partition("for good?")[2]
    assert broken.name.encode() in site.traces["README.md"]


def test_missing_trials_block_completion_unless_the_launcher_uploaded_them_or_they_are_given_up(site, home):
    assert site.publish("--skip", "traces").status == 2
    site.publish("--trace-repo", "acme-traces/earlier", "--model-repo", "acme/earlier")
    shutil.rmtree(site.trials)
    answer = site.clean()
    assert (answer.status, statuses(answer)["traces"], site.root.exists()) == (1, "failed", True)
    assert site.publish("--skip", "traces").json["artifacts"]["traces"] == "not_applicable"
    assert "asks to take the 1 Parquet file" in site.plan("--trace-repo", "acme-traces/earlier").out
    answer = site.publish("--trace-repo", "acme-traces/earlier")
    assert answer.json["complete"] and "Take the 7 rows in acme-traces/earlier for this run's?" in answer.err


def test_the_users_own_duplicate_goes_and_its_repo_only_with_the_flag(site):
    site.registry.add_model("acme/job-a", "user-a")
    (repo := site.hub / "models" / "acme" / "job-a").mkdir(parents=True)
    site.publish()
    assert (site.registry.rows("models", name="acme/job-a"), repo.exists()) == ([], True)
    site.publish("--delete-duplicate-repo")
    assert not repo.exists()


def test_a_duplicate_that_another_user_refers_to_stays_with_its_repo(site):
    site.registry.add_job(site.registry.add_model("acme/job-a", "user-a"), "user-b")
    (repo := site.hub / "models" / "acme" / "job-a").mkdir(parents=True)
    answer = site.publish("--delete-duplicate-repo")
    assert answer.json["complete"] and "user-b" in answer.err
    assert (len(site.registry.rows("models", name="acme/job-a")), repo.exists()) == (1, True)


def test_a_plan_names_everything_and_changes_nothing(site, cli, home):
    before = tree(home / "experiments")
    answer = cli("cleanup", "plan", site.root)
    assert answer.status == 0
    assert all(text in answer.out for text in ("step 10", site.model, site.dataset, BASE, str(site.root), "7 trials"))
    assert (tree(home / "experiments"), len(list((home / "experiments").iterdir()))) == (before, 1)
    assert not (site.hub.exists() or (home / "registry.db").exists())
    assert cli("cleanup", "status", "--json").json == {"cleanups": []}


def test_status_reads_the_journal_after_the_folder_has_gone(site, cli):
    site.publish()
    assert cli("cleanup", "status", site.root, "--json").json["state"] == "published"
    moved = site.root.rename(site.root.with_name("moved"))
    assert f"kept only {moved.parent}/.rlconsole-staging/job-a-10." in site.publish().err
    assert f"removed the staging; {site.root} was no longer there" in site.clean().err
    assert list(moved.parent.iterdir()) == [moved]
    assert "job-a: cleaned" in cli("cleanup", "status", site.root).out
    assert [one["state"] for one in cli("cleanup", "status", "--json").json["cleanups"]] == ["cleaned"]


@pytest.mark.parametrize(
    ("typed", "published", "kept"),
    [("\n", False, True), ("y\nn\n", False, True), ("y\ny\ny\n", True, True), ("y\ny\njob-a\n", True, False)],
)
def test_on_a_terminal_it_asks_and_only_the_name_deletes(site, cli, monkeypatch, typed, published, kept):
    monkeypatch.setattr("sys.stdin", Typed(typed))
    cli("cleanup", "run", site.root, *FLAGS)
    assert (site.hub.exists(), site.root.exists()) == (published, kept)


def test_the_teams_preset_names_the_repos_and_the_staging_root(site, cli, folder, home, monkeypatch):
    places = {"hub": {"kind": "folder", "path": "~/hub"}, "registry": site.registry.config()}
    (folder / "config.yaml").write_text(yaml.safe_dump({"publish": {"based_on": "ot-agent", **places}}))
    monkeypatch.delenv("SCRATCH", raising=False)
    assert "$SCRATCH is not set" in cli("cleanup", "plan", site.root).err
    monkeypatch.setenv("SCRATCH", str(home))
    plan = cli("cleanup", "plan", site.root, "--json").json
    assert (plan["model_repo"], plan["staging"]) == ("laion/job-a-10-8B", f"{home}/upload_staging/job-a-10")
