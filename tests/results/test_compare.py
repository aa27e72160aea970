import csv
import io
import json
import platform
import shutil
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.config.formats.foreign_files import parsed
from rlconsole.fleet.params import values
from rlconsole.results.compare import compare
from rlconsole.results.sources import RunInfo, load
from tests.support import samples
from tests.support.servers.wandb_server import WandbServer

H1 = "rsl_rl/h1/wandb/run-20240725_011247-89lydkht"


def wandb_folder(path, config, summary=None, metadata=None):
    (path / "files").mkdir(parents=True)
    (path / "files" / "config.yaml").write_text(yaml.safe_dump({key: {"value": one} for key, one in config.items()}))
    for name, data in (("summary", summary), ("metadata", metadata)):
        if data:
            (path / "files" / f"wandb-{name}.json").write_text(json.dumps(data))
    return path


def by_key(answer):
    return {one["key"]: (one["status"], one["a"], one["b"]) for one in answer.json["values"]}


def test_a_real_wandb_folder_shows_only_what_was_changed_in_its_copy(cli, home):
    copy = shutil.copytree(samples() / H1, home / "run-20240725_011247-copy", copy_function=shutil.copyfile)
    config = copy / "files" / "config.yaml"
    config.write_text(config.read_text().replace("learning_rate: 0.001", "learning_rate: 0.002"))

    answer = cli("compare", samples() / "rsl_rl/h1", copy, "--json")

    assert answer.status == 0
    assert answer.json["values"][0]["key"] == "algorithm.learning_rate"
    found = by_key(answer)
    assert {key: one for key, one in found.items() if one[0] != "same"} == {
        "algorithm.learning_rate": ("differs", 0.001, 0.002)
    }
    assert found["policy.actor_hidden_dims"][1] == [512, 256, 128]
    assert found["Train/mean_reward"][1] == pytest.approx(0.7153, abs=1e-4)
    assert not any(key.startswith(("_wandb", "wandb_version")) for key in found)
    assert "Hardware: known for neither run" in cli("compare", samples() / H1, copy).out


def test_a_real_terra_run_named_skidsteer_that_has_none_is_caught(cli):
    logs = samples() / "terra"
    answer = cli("compare", logs / "completed.out", logs / "crash_after_first_update.out", "--json")
    assert [(one["side"], one["says"]) for one in answer.json["disagreements"]] == [("b", "skidsteer")]
    assert by_key(answer)["entropy"] == ("differs", 0.69064, 1.93929)


def test_the_api_is_read_through_the_real_client(cli, home, monkeypatch):
    local = wandb_folder(home / "mine", {"agent_types": [0], "lr": "3e-4"}, None, {"gpu": "RTX 4090", "gpu_count": 4})
    with WandbServer() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        server.name, server.tags = "solo", ["skid-steer"]
        server.config = {"agent_types": [0, 2], "agent_types_override": [0], "lr": 0.0003}
        server.summary = {"agents": {"num_agents": 1}, "loss": "NaN"}
        server.metadata = {"gpu": "RTX 3090", "gpu_count": 4, "email": "someone@example.org"}
        answer = cli("compare", "https://elsewhere.invalid/team/project/runs/ab12?x=1", local, "--json")
        missing = cli("compare", "wandb:team/project/none", local)
        server.shutdown()

    assert by_key(answer) == {
        "agent_types": ("same", [0], [0]),
        "lr": ("same", 0.0003, "3e-4"),
        "gpu": ("differs", "RTX 3090", "RTX 4090"),
        "gpu_count": ("same", 4, 4),
        "agents/num_agents": ("unknown", 1, None),
        "loss": ("unknown", "NaN", None),
    }
    assert [one["message"] for one in answer.json["disagreements"]] == [
        "A is called or tagged 'skid-steer', but its agent_types is [0]."
    ]
    assert answer.json["notes"] == ["A: agent_types_override is set, so agent_types is [0] and not [0, 2]."]
    assert not any("mutation" in query for query in server.queries)
    assert (missing.status, "no such run" in missing.err) == (2, True)


def test_an_offline_run_of_the_real_client_is_read_from_its_wandb_file(fleet, home):
    script = (
        "import wandb\n"
        "with wandb.init(dir='.', mode='offline', name='n', tags=['s7'], config={'a': {'b': 1}, 'seed': 8}) as run:\n"
        "    run.config.update({'late': [1, 2]})\n"
        "    for step in range(3): run.log({'eval': {'reward': step}})"
    )
    environment = {"HOME": str(home), "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
    subprocess.run([sys.executable, "-c", script], cwd=home, env=environment, check=True)

    info = load(fleet, str(next(home.glob("wandb/offline-run-*"))))

    assert info.config == {"a.b": 1, "seed": 8, "late": [1, 2]}
    assert (info.summary["eval/reward"], info.labels) == (2, ["n", "s7"])
    assert platform.python_version() in info.metadata["python"]  # the hardware comes later, if the run lasts


@pytest.mark.parametrize(
    ("name", "known", "wrong"),
    [
        ("dig_s201_4090", {"agent.seed": 201, "gpu": "NVIDIA GeForce RTX 4090"}, []),
        ("dig_s201_4090", {"agent.seed": 202, "gpu": "NVIDIA GeForce RTX 3090"}, ["s201", "4090"]),
        ("dig_s201_4090", {"other": 1}, []),
        ("lr3e-4_4gpu", {"lr": "3e-4", "gpu_count": 2}, ["4gpu"]),
        ("40000worlds", {"env.num_worlds": 400000}, ["40000worlds"]),
        ("solo_excavator", {"agent_types": [2], "agents/num_agents": 2.0}, ["excavator", "solo"]),
        ("steps5000", {"seed": 1}, []),
    ],
)
def test_names_are_checked_against_values(name, known, wrong):
    found = compare(RunInfo(name, "", known), RunInfo("", ""))
    assert [one.says for one in found.disagreements] == wrong


def test_a_trainers_own_config_is_read_without_building_its_objects(cli, site, home):
    a, b = site.run("a"), site.run("b")
    trap = f"!!python/object/apply:os.mkdir [{home / 'made'}]"
    (a / "params" / "env.yaml").write_text(f"size: !!python/tuple [1, 2]\nhook: {trap}\nx: 0.10000001\n")
    (b / "params" / "env.yaml").write_text("size: [1, 2]\nx: 0.10000002\n")
    (b / "params" / "agent.yaml").write_text("seed: [")

    answer = cli("compare", f"far:{a}", b, "--json")

    assert [by_key(answer)[f"env.{key}"][0] for key in ("size", "hook", "x")] == ["same", "only_a", "differs"]
    assert answer.json["notes"] == [f"B: {b}/params/agent.yaml is damaged."]
    assert "0.10000001" in cli("compare", a, b).out
    assert not (home / "made").exists()


def test_outside_text_stays_text_and_a_key_is_masked(cli, home):
    secret = "Zq8vN3mK7pL2xR9tB4wY6cF1"
    hostile = {"=key": "=cmd|' /C x'!A0", "link": "[a](b) | <img>\x1b]0;t\x07", "low": -1.5, "api_key": secret}
    a, b = wandb_folder(home / "a", hostile), wandb_folder(home / "b", {"other": 1})
    outputs = {flag: cli("compare", a, b, flag).out for flag in ("--csv", "--markdown", "--json", "--all")}

    cells = {row[1]: row[2] for row in csv.reader(io.StringIO(outputs["--csv"]))}
    assert (cells["'=key"][:2], cells["low"]) == ("'=", "-1.5")
    assert "| `[a](b) \\| <img>␛]0;t␇` |" in outputs["--markdown"]
    assert not any(secret in text or "\x1b" in text for text in outputs.values())


@pytest.mark.parametrize(
    ("word", "status", "said"),
    [("wandb:only/two", 2, "not a W&B run"), ("wandb:a/b/c", 3, "no W&B key"), ("empty", 2, "no config, summary")],
)
def test_a_run_that_cannot_be_read_is_an_error(cli, home, word, status, said):
    (home / "empty").mkdir()
    answer = cli("compare", word if ":" in word else home / word, home)
    assert (answer.status, said in answer.err) == (status, True)


def test_aliases_cannot_blow_a_config_up():
    text = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
    assert len(json.dumps(values.flat(parsed("c.yaml", text)))) < 5_000_000


@given(st.text("ab: -[]{}&*!|>'\"\n1.e<", max_size=40) | st.sampled_from(["a: !!bool x", "a: !!timestamp x"]))
def test_any_text_is_a_flat_config_or_none(text):
    flat = values.flat(parsed("config.yaml", text))
    assert all(line.status == "same" for line in compare(RunInfo("", "", flat), RunInfo("", "", flat)).lines)
