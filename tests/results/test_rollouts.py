import json
import os
import shutil
from dataclasses import replace

import pytest

from rlconsole.demo.trials import write_trial
from rlconsole.results import references, rollouts
from rlconsole.results.rollouts import NoRollouts, Query, RolloutReader
from tests.support.runs import dumps
from tests.support.runs.metric_files import QuietSite

WRITERS = [dumps.verl, dumps.trl, dumps.trl_chat, dumps.swift, dumps.nemo_rl, dumps.skyrl, dumps.areal]
TOKEN = "hf_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYzC"


def said(answer):
    assert answer.status == 0, answer.err
    return [(rollout["prompt"], rollout["response"], rollout["reward"]) for rollout in answer.json["rollouts"]]


def turns(cli, target, number=1):
    (rollout,) = cli("rollouts", target, "--show", number, "--json").json["rollouts"]
    return [(turn["role"], turn["text"]) for turn in rollout["turns"]]


@pytest.mark.parametrize("write", WRITERS)
def test_each_trainers_dumps_are_read_from_the_runs_folder_their_own_or_one_file(cli, home, write):
    path = [write(home / "run", step) for step in (2, 9, 10)][-1]
    latest = cli("rollouts", home / "run", "--json")
    assert latest.json["steps"] == [2, 9, 10]
    assert {rollout["step"] for rollout in latest.json["rollouts"]} == {10}
    assert said(latest) == dumps.answers(10)
    assert said(cli("rollouts", home / "run", "--step", 2, "--json")) == dumps.answers(2)
    for target in (path.parent, path):
        found = cli("rollouts", target, "--json")
        assert (found.json["step"], said(found)) == (10, dumps.answers(10))
    assert said(cli("rollouts", shutil.copy(path, home / f"copy{path.suffix}"), "--json")) == dumps.answers(10)


def test_they_are_sorted_searched_and_limited(cli, home):
    for step in (1, 2, 3):
        dumps.verl(home, step)

    def numbers(*flags):
        return [rollout["number"] for rollout in cli("rollouts", home / "rollouts", "--json", *flags).json["rollouts"]]

    assert numbers("--sort", "reward") == [2, 3, 4, 1]
    assert numbers("--sort", "reward", "--reverse", "-n", 2) == [1, 4]
    assert numbers("--sort", "length") == [2, 1, 4, 3]
    assert numbers("--grep", "3 * 3") == [3, 4]
    assert numbers("--grep", "NINE") == [3]
    assert numbers("--pair", 4) == [3, 4]
    assert numbers("--pair", 1) == [2, 1]
    assert cli("rollouts", home, "--json", "--grep", "at step 2").json["step"] == 2
    nothing = cli("rollouts", home, "--json", "--grep", "absent").json
    assert (nothing["step"], nothing["rollouts"]) == (3, [])
    missing = cli("rollouts", home, "--step", 7)
    assert missing.status == 1 and "nearest that has is 3" in missing.err
    assert "Step 3: 4 rollouts, mean reward 0.500" in cli("rollouts", home).out


def test_damaged_and_huge_rollouts_are_marked_or_clipped_and_the_rest_shown(cli, home, monkeypatch):
    path = dumps.verl(home, 1, [("q", "first", 1), ("q", "start " + "x " * 500_000 + "end", 0), ("q", "r", "nan")])
    good = path.read_bytes().splitlines()[0]
    lines = [b'{"input": "cut', b"[" * 100_000, b'{"other": 1}', good.replace(b"first", b"\xff\x01"), b"", good]
    too_long = b'{"input": "' + b"y " * (17 << 20) + b'"}'
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes() + b"\r\n".join([*lines, too_long, good, good[:30]]))
    found = cli("rollouts", path, "--json").json["rollouts"]
    assert [rollout["number"] for rollout in found if rollout["problem"]] == [3, 4, 5, 6, 9, 11]
    assert [rollout["number"] for rollout in found if rollout["response"] == "first"] == [1, 8, 10]
    huge = found[1]
    assert huge["clipped"] and huge["length"] == 1_000_009 and len(huge["response"]) < 100_000
    assert huge["response"].startswith("start") and huge["response"].endswith("end")
    assert "too large" in found[8]["problem"] and "not finished" in found[10]["problem"]
    last = cli("rollouts", path, "--json", "--sort", "reward", "--reverse").json["rollouts"][-1]
    assert last["reward"] is None


def test_a_parquet_file_that_is_half_written_is_marked(cli, home):
    dumps.trl(home, 1)
    path = dumps.trl(home, 2)
    path.write_bytes(path.read_bytes()[:500])
    (rollout,) = cli("rollouts", home, "--json").json["rollouts"]
    assert "not a whole Parquet file" in rollout["problem"]
    assert said(cli("rollouts", home, "--step", 1, "--json")) == dumps.answers(1)


def test_secrets_are_masked_even_across_a_cut_and_escapes_stay_text(cli, home):
    across = [" " * (cut - 20) + TOKEN + " " * 200_000 for cut in (400, 60_000)]
    ending = " " * 200_000 + TOKEN + " " * (20_000 - 20)
    texts = [f"\x1b]0;title\x07 export HF_TOKEN={TOKEN}", *across, ending]
    dumps.verl(home, 1, [(TOKEN, text, 1) for text in texts])
    for flags in ([], ["--json"], *(["--show", number] for number in range(1, 5))):
        out = cli("rollouts", home, *flags).out
        assert "redacted" in out and "\x1b" not in out
        assert TOKEN[3:15] not in out and TOKEN[-12:] not in out


def test_a_flat_text_is_read_as_a_conversation_with_its_tool_calls(cli, home):
    prompt = "system\nUse <tool_call></tool_call> tags.\nuser\nAdd them.\nassistant\n"
    call = '<think>Easy.</think><tool_call>\n{"name": "add"}\n</tool_call>'
    response = f"{call}\nuser\n<tool_response>\n4\n</tool_response>\nassistant\nIt is 4."
    marked = "<|im_start|>user\nAdd them.<|im_end|>\n<|im_start|>assistant\n"
    dumps.verl(home, 1, [(prompt, response, 1), (marked, "4<|im_end|>", 1)])
    assert turns(cli, home) == [
        ("system", "Use <tool_call></tool_call> tags."),
        ("user", "Add them."),
        ("thinking", "Easy."),
        ("tool call", '{"name": "add"}'),
        ("tool", "4"),
        ("assistant", "It is 4."),
    ]
    assert turns(cli, home, 2) == [("user", "Add them."), ("assistant", "4")]


def test_trials_are_read_with_their_tool_calls_and_the_verifiers_output(cli, home):
    folder = home / "job" / "trace_jobs"
    trials = [write_trial(folder, 5 * index, turns=1, reward=reward) for index, reward in enumerate([1, 0, None, 1])]
    (trials[3] / "agent" / "trajectory.json").write_text('{"steps": [')
    for index, trial in enumerate(trials):
        os.utime(trial, (1000 - index, 1000 - index))
    found = cli("rollouts", home / "job", "--json").json
    assert (found["steps"], [rollout["reward"] for rollout in found["rollouts"]]) == ([], [1, 0, None, 1])
    problems = [None, None, "RewardFileNotFoundError", "agent/trajectory.json is damaged"]
    assert [rollout["problem"] for rollout in found["rollouts"]] == problems
    assert [role for role, _ in turns(cli, folder)] == ["user", "thinking", "assistant", "tool call", "tool"]
    shown = cli("rollouts", trials[1], "--show", 1).out
    assert "keystrokes: make check-0" in shown and "verifier:\n    1 failed" in shown
    assert cli("rollouts", folder, "--grep", "1 passed", "--json").json["matching"] == 2


def test_a_result_that_is_full_of_token_ids_gives_the_same(cli, home):
    trials = [write_trial(home / "trace_jobs", number, reward=reward) for number, reward in enumerate([0.5, None])]

    def shown():
        return sorted(cli("rollouts", home, "--json").json["rollouts"], key=lambda rollout: rollout["file"])

    before = shown()
    for trial in trials:
        result = json.loads((trial / "result.json").read_text())
        result["agent_result"]["rollout_details"] = [{"ids": [7] * 100_000, "text": '"verifier_result": null'}]
        (trial / "result.json").write_text(json.dumps(result))
    assert shown() == before and {rollout["reward"] for rollout in before} == {0.5, None}


OWN = """
reward: mean
marker: "round "
step: 'round (\\d+)'
rollouts:
  files: samples/all.jsonl
  step: meta.round
  prompt: task.text
  response: said
  reward: grade.points
  verifier: grade.why
  setting: Pass --keep-samples.
"""


def test_a_users_yaml_describes_one_file_that_holds_every_step(cli, home, folder):
    (folder / "trainers").mkdir()
    (folder / "trainers" / "mine.yaml").write_text(OWN)
    (home / "run").mkdir()
    (home / "run" / "train.log").write_text("round 1 mean=0.5\nround 2 mean=0.6\n")
    assert "Pass --keep-samples." in cli("rollouts", home / "run" / "train.log").err
    rows = [
        {"meta": {"round": step}, "task": {"text": "Go"}, "said": f"n{index}", "grade": {"points": index, "why": "ok"}}
        for index, step in enumerate([1, 2, 1, 2, 2])
    ]
    rows[2]["other"] = {"round": 7}
    dumps.write_lines(home / "run" / "samples" / "all.jsonl", rows)
    found = cli("rollouts", home / "run" / "train.log", "--step", 1, "--json")
    assert (found.json["steps"], said(found)) == ([1, 2], [("Go", "n0", 0), ("Go", "n2", 2)])
    assert found.json["rollouts"][0]["verifier"] == "ok"


@pytest.mark.parametrize(
    "mistake, cause",
    [(("samples/all.jsonl", "'(\\d+).jsonl'"), "not a plain path"), (("response:", "respons:"), "not a known key")],
)
def test_a_mistake_in_the_description_is_named(cli, home, folder, mistake, cause):
    (folder / "trainers").mkdir()
    (folder / "trainers" / "mine.yaml").write_text(OWN.replace(*mistake))
    answer = cli("rollouts", home)
    assert answer.status == 2 and "mine.yaml" in answer.err and cause in answer.err


def test_a_folder_of_several_runs_or_of_other_files_is_refused(cli, home):
    dumps.nemo_rl(home / "logs" / "exp_001", 1)
    assert said(cli("rollouts", home / "logs", "--json")) == dumps.answers(1)
    dumps.nemo_rl(home / "logs" / "exp_002", 1)
    assert "2 runs: exp_001, exp_002" in cli("rollouts", home / "logs").err
    other = dumps.write_lines(home / "other" / "1.jsonl", [{"loss": 1}])
    for target in (other, other.parent):
        assert "trainers/NAME.yaml" in cli("rollouts", target).err


VERL_STEP = "step:1 - critic/score/mean:0.5 - actor/entropy:1\n"
TRL_STEP = "{'loss': 0.1, 'rewards/right/mean': 0.5, 'reward': 0.5, 'reward_std': 0.1, 'epoch': 0.1}\n"


@pytest.fixture
def quiet(home, folder, monkeypatch):
    return QuietSite(home, folder, monkeypatch)


def test_a_run_is_led_to_its_training_dumps_and_not_to_those_of_validation(cli, quiet):
    dumps.verl(quiet.work / "train", 1)
    dumps.verl(quiet.work / "val", 1, [("val", "val", 1)])
    setting = "  'rollout_data_dir': 'train/rollouts',\n"
    quiet.job("71", prints=f"{setting}{VERL_STEP}Dumped generations to val/rollouts/1.jsonl\n")
    assert said(cli("rollouts", "site:71", "--json")) == dumps.answers(1)
    assert said(cli("rollouts", f"site:{quiet.work}/val", "--json")) == [("val", "val", 1)]


@pytest.mark.parametrize("prints, setting", [(VERL_STEP, "trainer.rollout_data_dir"), (TRL_STEP, "log_completions")])
def test_a_run_that_dumps_none_is_told_its_trainers_setting(cli, quiet, prints, setting):
    quiet.job("71", prints=prints)
    answer = cli("rollouts", "site:71")
    assert answer.status == 1 and setting in answer.err


def test_a_log_that_is_not_read_yet_is_not_said_to_have_no_rollouts(quiet, fleet):
    quiet.job("71", prints=VERL_STEP)
    target = references.find_one(fleet, "site:71").target
    unread = replace(target, sources=tuple(replace(source, caught_up=False) for source in target.sources))
    with pytest.raises(NoRollouts, match="still being read"):
        RolloutReader("run", target.connection, list, lambda: unread).page(Query())


def test_a_neighbours_dumps_and_an_earlier_runs_are_not_taken(cli, quiet):
    path = dumps.verl(quiet.work, 1)
    quiet.job("71", prints=f"  'rollout_data_dir': None,\n{VERL_STEP}")
    quiet.job("72", prints=f"python -m verl.trainer.main_ppo trainer.rollout_data_dir=rollouts a=b\n{VERL_STEP}")
    quiet.job("73", prints=VERL_STEP)
    assert said(cli("rollouts", "site:72", "--json")) == dumps.answers(1)
    for job in ("71", "73"):
        answer = cli("rollouts", f"site:{job}")
        assert answer.status == 1 and "trainer.rollout_data_dir" in answer.err
    os.utime(path, (1000, 1000))
    assert "before this run was submitted" in cli("rollouts", "site:72").err
    quiet.job("74", began=9000, ended=8000, prints=VERL_STEP)
    assert "no rollouts were found" in cli("rollouts", "site:74").err


def test_validations_dumps_are_called_so(cli, quiet):
    dumps.verl(quiet.work / "val", 1)
    settings = "  'rollout_data_dir': None,\n  'validation_data_dir': 'val/rollouts',\n"
    quiet.job("71", prints=f"{settings}{VERL_STEP}Dumped generations to val/rollouts/1.jsonl\n")
    assert "4 rollouts of the validation" in cli("rollouts", "site:71").out


@pytest.mark.parametrize("write", [dumps.verl, dumps.trl_chat, dumps.swift])
def test_python_3_6_reads_them_on_the_cluster(cli, quiet, write):
    if not (python := os.environ.get("RLCONSOLE_OLD_PYTHON")):
        pytest.skip("set RLCONSOLE_OLD_PYTHON to a Python 3.6")
    quiet.add_cluster("site", python=python, setup="export LC_ALL=C")
    write(quiet.work / "caf\xe9", 3)
    write_trial(quiet.work / "trace_jobs", 1)
    assert said(cli("rollouts", f"site:{quiet.work}/caf\xe9", "--json")) == dumps.answers(3)
    assert ("tool", "/app$ make check-0\nok\n/app$") in turns(cli, f"site:{quiet.work}")


def test_dumps_that_no_log_names_are_found_and_only_reward_functions_are_added_up(cli, quiet):
    quiet.job("71", prints=TRL_STEP)
    dumps.trl(quiet.work / "outputs" / "first", 1)
    assert [reward for _, _, reward in said(cli("rollouts", "site:71", "--json"))] == [-1, 0, -0.25, -0.75]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_only_the_page_crosses_the_wire(fleet, home, suffix):
    rows = [{"prompt": "q", "completion": os.urandom(4000).hex(), "reward": index / 500} for index in range(500)]
    write = dumps.write_lines if suffix == "jsonl" else dumps.write_parquet
    reader = rollouts.find(fleet, str(write(home / f"dump.{suffix}", rows)))
    page = reader.page(Query(sort="reward", count=20))
    assert [rollout.number for rollout in page.rollouts] == list(range(500, 480, -1))
    assert reader.page(Query(search=rows[7]["completion"][-30:])).matching == 1
    assert fleet.here.bytes_received < 30_000


def test_a_step_that_is_dumped_again_is_read_again(fleet, home):
    path = dumps.verl(home, 1)
    reader = rollouts.find(fleet, str(path))
    assert reader.page(Query()).total == 4
    path.write_text(json.dumps({"input": "q", "output": "again", "score": 1}))
    assert [rollout.response for rollout in reader.page(Query()).rollouts] == ["again"]


def test_a_secret_is_masked_as_a_fields_name_and_as_a_role(cli, home, monkeypatch):
    own = "Wd83hsKq02mZpLx7Vb5n"
    monkeypatch.setenv("MY_API_KEY", own)
    row = {"input": [{"role": own, "content": "q"}], "output": "a", "score": 1, TOKEN: 1, own: 2}
    dumps.write_lines(home / "rollouts" / "1.jsonl", [row])
    for flags in (["--json"], ["--show", 1], ["--show", 1, "--json"]):
        out = cli("rollouts", home, *flags).out
        assert "redacted" in out and TOKEN not in out and own not in out


def test_an_answer_with_no_spaces_is_previewed_without_half_a_secret(fleet, home):
    texts = ["!" * 5000, "a," * 190 + TOKEN + ",b" * 2000, "x" * 400]
    reader = rollouts.find(fleet, str(dumps.verl(home, 1, [("q", text, 0) for text in texts])))
    repeated, with_token, whole = (rollout.response for rollout in reader.page(Query()).rollouts)
    assert (repeated, whole) == ("!" * 400 + "…", "x" * 400)
    assert with_token.startswith("a," * 190) and TOKEN[:8] not in with_token


def test_a_reward_that_is_not_a_number_is_marked_and_in_no_mean(cli, home):
    dumps.verl(home, 1, [("q", "a", reward) for reward in ("high", {"total": 1}, None, 0.5)])
    found = cli("rollouts", home, "--json").json
    assert [rollout["problem"] for rollout in found["rollouts"]] == ["its reward is not a number"] * 2 + [None] * 2
    assert found["mean_reward"] == 0.5
