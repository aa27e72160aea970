import io
import json
import random
import shutil
import zipfile
from functools import partial
from pathlib import Path

import pytest
import yaml

from rlconsole.trainers.publishing import torch_files
from rlconsole.trainers.publishing.pickles import UnreadablePickle
from tests.support.runs import trainer_runs as runs
from tests.support.runs.finished_run import rows, tree
from tests.support.runs.trainer_runs import BASE, MOMENT, write
from tests.support.sites.cleanup_site import statuses

EXPORT = {"model.safetensors", "config.json", *runs.TOKENIZER}
ADAPTER = {"adapter_model.safetensors", "adapter_config.json", *runs.TOKENIZER}
KEY = "ghp_" + "L0g" * 12


def details(answer):
    return {step["name"]: step["detail"] for step in answer.json["steps"]}


def front_matter(card):
    return yaml.safe_load(card.split("---\n")[1])


@pytest.mark.parametrize(
    ("make", "repo", "files", "library", "algorithm"),
    [
        (runs.verl, "walk-20-8B", EXPORT, "transformers", "GRPO"),
        (runs.trl, "walk-20-8B", EXPORT, "transformers", "GRPO"),
        (partial(runs.trl, lora=True), "walk-20-8B", ADAPTER, "peft", "GRPO"),
        (runs.openrlhf, "walk-20-8B", EXPORT, "transformers", "RLOO"),
        (runs.nemo_rl, "walk-20-8B", EXPORT, "transformers", "GRPO"),
        (runs.rlinf, "walk-20", {"full_weights.pt"}, "rlinf", "PPO"),
        (runs.rsl_rl, "walk-20", {"model_20.pt"}, "rsl_rl", "PPO"),
        (runs.sb3, "walk-20", {"ppo_20_steps.zip", "ppo_vecnormalize_20_steps.pkl"}, "stable-baselines3", "PPO"),
    ],
)
def test_each_trainers_best_model_is_published_without_its_optimizer(desk, make, repo, files, library, algorithm):
    make(desk.run)
    answer = desk.clean()
    assert (answer.status, answer.json["deleted"], desk.run.exists()) == (0, True, False), answer.err
    published = desk.published
    assert desk.model.name == repo
    assert {name for name in published if "/" not in name} == {*files, "README.md", "rl_config.yaml"}
    assert [name for name, data in published.items() if MOMENT in data or b"Zq7Zq7" in data] == []
    card = published["README.md"].decode()
    metadata = front_matter(card)
    assert (metadata["library_name"], metadata.get("base_model")) == (library, BASE if "8B" in repo else None)
    assert f"after 20 steps of {algorithm} with" in card
    assert f'"acme/{repo}"' in card
    if make is not runs.verl:
        assert answer.json["artifacts"]["traces"] == "not_applicable"
        assert details(answer)["traces"].startswith("not applicable: ")


@pytest.mark.parametrize("cluster", ["", "site:"])
def test_a_promoted_checkpoint_is_named_before_its_folder_goes(desk, home, monkeypatch, cluster):
    runs.trl(desk.run)
    latest = "| Condition | Checkpoint | run_name |\n|---|---|---|\n| dig | step 10 | walk |\n| b | step 30 | other |\n"
    write(home / "project", {".git": "", "docs/experiments/running.md": "", "docs/experiments/latest.md": latest})
    monkeypatch.chdir(home / "project")
    desk.run = f"{cluster}{desk.run}"
    warning = "checkpoint-10 goes with the folder, but the ledger promotes it for dig."
    assert [text for text in desk.plan().json["warnings"] if "ledger" in text] == [warning]
    answer = desk.clean()
    assert answer.json["deleted"] and warning in answer.err


def test_a_card_says_how_the_model_was_made_and_how_good_it_is(desk):
    runs.verl(desk.run)
    with (desk.run / "logs/train-41.out").open("a") as log:
        log.write("wandb: 🚀 View run at https://wandb.ai/acme/rl/runs/abc123\n")
    flags = ("--license", "apache-2.0", "--dataset", "openai/gsm8k")
    shown = desk.plan(*flags).json["card"]
    assert desk.publish(*flags).status == 0
    card = desk.published["README.md"].decode()
    assert card.startswith(shown)
    assert front_matter(card) == {
        "base_model": BASE,
        "base_model_relation": "finetune",
        "datasets": ["openai/gsm8k"],
        "library_name": "transformers",
        "license": "apache-2.0",
        "pipeline_tag": "text-generation",
        "tags": ["reinforcement-learning", "verl", "grpo"],
    }
    for words in (
        "| Learning rate | 1e-06 |",
        "| Samples for each prompt | 5 |",
        "| Compute | not recorded |",
        "step 20 is where the reward's exponential moving average",
        "| `val-core/gsm8k/acc/mean@1` | 0.200 | 20 |",
        "(training_logs/reward_plot.png)",
        "https://wandb.ai/acme/rl/runs/abc123",
        "## Training Traces",
    ):
        assert words in card
    assert "not the Hub's id of a licence" in desk.plan("--license", "MIT License").err


def test_a_card_that_exists_is_only_added_to(desk):
    runs.verl(desk.run)
    write(desk.site.hub / "models/acme/walk-20-8B", {"README.md": "# Ours\n"})
    assert desk.publish().status == 0
    assert desk.published["README.md"].startswith(b"# Ours\n\n## Training Traces\n")


def test_every_dumped_rollout_becomes_a_row_without_its_secrets(desk):
    runs.verl(desk.run)
    with (desk.run / "rollouts/30.jsonl").open("a") as dump:
        dump.write(json.dumps({"input": "Key?", "output": f"It is {KEY}", "score": 0.5}) + '\n{"input": "cut')
    answer = desk.publish()
    assert "Publish without 1 unreadable rollout?" in answer.err
    table = rows(desk.traces)
    assert [row["step"] for row in table] == [*sorted([*range(1, 31)] * 2), 30]
    assert [table[1][key] for key in ("prompt", "response", "reward")] == ["Question 1", "Answer 1", 1]
    assert (json.loads(table[1]["details"]), KEY in str(table)) == ({"gts": "7"}, False)
    assert "30.jsonl, row 4" in desk.traces["README.md"].decode()
    again = desk.clean()
    assert (again.status, "already there" in details(again)["traces"]) == (0, True)
    assert "the dumps, whose rollouts are in the dataset (30 files)" in again.err


def test_dumps_may_be_left_out_and_no_line_has_a_hole_where_no_repo_is_set(desk):
    runs.verl(desk.run)
    desk.configure(model_repo="", trace_repo="")
    said = details(desk.plan())
    assert (said["upload"], said["traces"]) == (
        "no repo is named",
        "the rollouts in 30 files, for which no repo is named",
    )
    answer = desk.publish("--model-repo", "acme/walk", "--skip", "traces")
    assert (answer.status, answer.json["artifacts"]["traces"]) == (0, "not_applicable")


def test_a_registry_takes_a_tuned_model_and_does_not_apply_to_a_policy_from_scratch(desk, home):
    desk.configure(registry=desk.site.registry.config("user-a"))
    runs.sb3(desk.run)
    answer = desk.clean()
    assert (answer.status, answer.json["artifacts"]["registry"]) == (0, "not_applicable")
    assert "cannot be checked for NaN and infinities: ppo_vecnormalize_20_steps.pkl" in answer.err
    runs.trl(desk.run)
    assert desk.clean().json["artifacts"]["registry"] == "present"


def test_a_cut_checkpoint_is_passed_over(desk):
    cut = runs.rsl_rl(desk.run) / "model_20.pt"
    cut.write_bytes(cut.read_bytes()[:-30])
    plan = desk.plan().json
    assert (plan["step"], plan["candidates"][1]["passed_over"]) == (30, "model_20.pt is cut")


def test_checkpoints_past_the_logs_end_are_doubted_before_they_go(desk):
    write(runs.rsl_rl(desk.run), {"model_40.pt": "x", "model_50.pt": "x"})
    assert "Steps 40, 50 lie past the logs' last, 30, and may be another run's." in desk.plan().json["warnings"]


def test_a_printed_config_that_was_broken_into_gives_its_start_and_a_path_is_no_base_model(desk):
    log = runs.verl(desk.run) / "logs/train-41.out"
    log.write_text(
        log.read_text().replace(BASE, "sft/global_step_58").replace("parquet'},", "parq(Worker pid=8) Hello")
    )
    plan = desk.plan().json
    assert (plan["base_model"], "| Algorithm | GRPO |" in plan["card"]) == ("", True)


def test_advice_about_the_card_is_given_before_publishing_and_not_at_the_deletion(desk):
    log = runs.verl(desk.run) / "logs/train-41.out"
    log.write_text(log.read_text().replace(BASE, "sft/global_step_58"))
    assert any("--base-model" in warning for warning in desk.plan().json["warnings"])
    answer = desk.clean()
    assert answer.json["deleted"]
    journal = "".join(path.read_text() for path in Path(answer.json["journal"]).glob("*.jsonl"))
    notes = [line for line in journal.splitlines() if "delete_notes" in line]
    assert notes
    assert not any("--base-model" in line for line in notes)


def test_a_users_yaml_publishes_another_trainer(desk, folder):
    described = {"reward": "gain", "marker": "lap ", "step": r"lap (\d+)"}
    described["publish"] = {"checkpoints": r"lap(\d+)\.npz", "weights": "*.npz", "from_scratch": True, "library": "jax"}
    write(folder, {"trainers/laps.yaml": yaml.safe_dump(described)})
    write(desk.run, {f"lap{step}.npz": f"{step}" for step in runs.STEPS})
    write(desk.run, {"run.log": "".join(f"lap {step} gain={runs.reward(step)}\n" for step in range(1, 31))})
    assert desk.clean().json["deleted"]
    assert (desk.published["lap20.npz"], b"snapshot_download" in desk.published["README.md"]) == (b"20", True)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({".git/HEAD": ""}, "it holds a checkout, with .git"),
        ({"code/pyproject.toml": ""}, "it holds a checkout, with code/pyproject.toml"),
        ({"train.py": ""}, "it is a working folder, with train.py"),
        ({"other-7.out": ""}, "several runs' logs"),
        ({"sac_5_steps.zip": "x"}, "another trainer's checkpoints, such as sac_5_steps.zip"),
        ({"old/seed1/model_5.pt": "x"}, "it holds another run, in old/seed1"),
    ],
)
def test_a_shared_folder_is_published_from_and_never_deleted(desk, more, words):
    write(runs.rsl_rl(desk.run), more)
    before = tree(desk.run)
    logs = ("--logs", desk.run / "train-41.out")
    refusal = desk.clean(*logs)
    assert (refusal.status, words in refusal.err, desk.site.hub.exists()) == (1, True, False)
    answer = desk.publish(*logs)
    assert (answer.json["complete"], statuses(answer)["delete"], tree(desk.run)) == (True, "skipped", before)
    assert details(answer)["delete"].startswith("not applicable: the folder stays")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"train.py": ""}, "Name the run's own folder, {}/checkpoints."),
        ({"checkpoints/sac_10_steps.zip": "x"}, "the checkpoints of several runs"),
    ],
)
def test_a_folder_that_is_more_than_one_runs_is_refused(desk, more, words):
    before = tree(write(runs.sb3(desk.run), more))
    answer = desk.clean()
    assert (answer.status, words.format(desk.run) in answer.err, tree(desk.run)) == (1, True, before)


@pytest.mark.parametrize(("make", "target"), [(runs.verl, "global_step_30/actor"), (runs.sb3, "checkpoints")])
def test_a_folder_stays_while_a_link_from_outside_needs_a_checkpoint(desk, make, target):
    before = tree(make(desk.run))
    desk.run.with_name("latest").symlink_to(desk.run)
    link = write(desk.run.with_name("branch"), {"notes.md": ""}) / "start"
    link.symlink_to(desk.run / target)
    answer = desk.clean()
    assert (answer.status, tree(desk.run)) == (1, before)
    assert f"cannot be deleted while the link {link} leads to {target}" in answer.err
    link.unlink()
    assert desk.clean().json["deleted"]


def test_a_folder_of_no_known_layout_is_refused_with_what_was_looked_for(desk):
    before = tree(write(desk.run, {"checkpoint-5/notes.txt": "", "thesis.tex": ""}))
    answer = desk.clean()
    assert (answer.status, tree(desk.run)) == (1, before)
    for shape in ("global_step_N/actor (verl)", "checkpoint-N (TRL)", "*_N_steps.zip (Stable-Baselines3)"):
        assert shape in answer.err


def without_state(data, tmp_path):
    (tmp_path / "model.pt").write_bytes(data)
    torch_files.write_without_optimizer_state(tmp_path / "model.pt", copy := io.BytesIO())
    return copy.getvalue()


def test_all_but_the_optimizers_state_survives(tmp_path):
    """The optimizer comes first here, so what follows refers to texts and classes that were first named in it."""
    saved = {"first": runs.optimizer(), "model": {"exp_avg": b"weights", "step": b"count"}, "second": runs.optimizer()}
    emptied = runs.optimizer() | {"state": {}}
    copy = without_state(runs.torch_saved(saved), tmp_path)
    assert (runs.torch_loaded(copy), MOMENT in copy) == (saved | {"first": emptied, "second": emptied}, False)


def test_a_pickle_is_never_run_and_damage_is_only_unreadable(tmp_path):
    trap = tmp_path / "ran"
    without_state(runs.zipped({"a/data.pkl": b"cos\nmkdir\n(V%s\ntR." % bytes(trap)}), tmp_path)
    assert not trap.exists()
    whole = zipfile.ZipFile(io.BytesIO(runs.torch_saved({"o": runs.optimizer(), "w": b"w"}))).read("a/data.pkl")
    chance = random.Random(1)
    refused = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        try:
            without_state(runs.zipped({"a/data.pkl": damaged}), tmp_path)
        except UnreadablePickle:
            refused += 1
    assert refused > 50


def test_a_file_whose_state_cannot_be_taken_out_is_published_whole_and_says_so(desk):
    write(runs.rsl_rl(desk.run), {"model_20.pt": "an older format"})
    answer = desk.publish()
    assert "model_20.pt is published whole" in answer.err
    assert desk.published["model_20.pt"] == b"an older format"


@pytest.mark.parametrize(
    ("make", "command"),
    [
        (runs.verl, "python -m verl.model_merger merge --backend fsdp --local_dir {}/global_step_20/actor --target"),
        (runs.openrlhf, "{}/ckpt/_actor/global_step20/converted.partial --tag global_step20"),
        (runs.nemo_rl, "convert_dcp_to_hf.py --config {}/step_20/config.yaml"),
        (runs.rlinf, "convert_dcp_to_pt.py --dcp_path {}/pick/checkpoints/global_step_20/actor/dcp_checkpoint"),
    ],
)
def test_a_sharded_checkpoint_is_refused_with_its_trainers_command(desk, make, command):
    before = tree(make(desk.run, exported=(30,)))
    answer = desk.clean()
    assert (answer.status, command.format(desk.run) in answer.err, tree(desk.run)) == (1, True, before), answer.err
    assert desk.plan("--step", "30").status == 0


@pytest.mark.parametrize("page", ["running.md", "done.md"])
def test_the_links_go_into_the_runs_ledger_record_once(desk, folder, home, page):
    table = "| Job | run_name | State | Artifacts |\n|---|---|---|---|\n"
    mine, other = "| 41 | train | FINISHED | NA |\n", "| 42 | walk | FINISHED | NA |\n"
    record = "archive/train_41_0123abcd.md"
    ledger = write(home / "ledger", {"running.md": table, page: table + mine + other, record: "# train\n"})
    with (folder / "config.yaml").open("a") as config:
        config.write(f"\nledger: {{path: {ledger}}}\n")
    runs.verl(desk.run)
    for _ in range(2):
        evidence = desk.publish().json["evidence"]
    *_, row, last = (ledger / page).read_text().splitlines(keepends=True)
    for url in (evidence["weights"]["url"], evidence["traces"]["url"]):
        assert (row.count(url), (ledger / record).read_text().count(url)) == (1, int(page == "done.md"))
    assert last == other


def test_a_model_that_was_saved_only_at_the_end_is_published_without_what_lies_beside_it(desk):
    shutil.rmtree(runs.openrlhf(desk.run) / "ckpt")
    write(desk.run, runs.export(".", 30) | {"notes.txt": "mine"})
    assert desk.publish().status == 0
    assert {name for name in desk.published if "/" not in name} == {*EXPORT, "README.md", "rl_config.yaml"}
    assert desk.model.name == "walk-30-8B"
    (desk.run / "train-41.out").unlink()
    assert "nor one of any other known layout" in desk.clean().err


def test_a_final_model_competes_with_the_numbered_ones(desk):
    saves = runs.sb3(desk.run) / "checkpoints"
    (saves / "ppo_20_steps.zip").rename(desk.run / "best_model.zip")
    (saves / "ppo_30_steps.zip").rename(desk.run / "cartpole.zip")
    assert desk.clean().json["deleted"]
    assert (desk.model.name, "cartpole.zip" in desk.published) == ("walk-30", True)
