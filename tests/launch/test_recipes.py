import re

import pytest

from tests.support import ROOT
from tests.support.sites import checkouts


@pytest.fixture
def own(cli, folder):
    def run(text, *words, name="mine"):
        checkouts.write(folder / "recipes", {f"{name}.yaml": text})
        return cli("launch", name, *words, "--dry-run", "--json")

    return run


def test_the_manuals_recipes_work(own):
    whole, changed = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.DOTALL)[:2]
    answer = own(whole, "model=70b", "seed=3")
    assert [one["rule"] for one in answer.json["violations"]] == ["big-model"]
    assert "--seed 3" in answer.json["command"]
    assert "#SBATCH --time=24:00:00" in own(whole).json["script"]
    assert own(changed, "gpu=rtx_3090", name="moleworks").json["values"]["worlds"] == "16000"


def test_a_teams_file_changes_every_recipe_that_builds_on_it(own, cli, folder):
    checkouts.write(folder / "recipes", {"_moleworks.yaml": "based_on: _moleworks\nrules: {real-run-24h: null}"})
    assert cli("launch", "moleworks-no-aoa", "time=2h", "--dry-run").status == 0
    own("command: [", name="broken")
    listed = {one["name"]: one["about"] for one in cli("launch", "--json").json["recipes"]}
    assert (len(listed), listed["broken"][:7]) == (11, "broken:")


def test_configured_defaults_lie_between_the_recipes_and_the_command_lines(cli, folder):
    (folder / "config.yaml").write_text("launch: {defaults: {'*': {worlds: 5, seed: 1}, terra-solo: {sed: 2}}}")
    values = cli("launch", "moleworks", "--dry-run", "seed=3", "--json").json["values"]
    assert (values["worlds"], values["seed"]) == ("5", "3")
    assert "launch.defaults.terra-solo.sed" in cli("launch", "terra-solo", "--dry-run").err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must be a mapping"),
        ("about: x", "'command' is missing"),
        ("comand: x", "'command'"),
        ("version: 2\ncommand: x", "Upgrade"),
        ("based_on: molework", "'moleworks'"),
        ("based_on: mine", "based_on"),
        ("command: x {{purpos}}", "'purpose'"),
        ("command: x {{ purpose }}", "no spaces"),
        ("command: x 'y", "No closing quotation"),
        ("command: x if purpose is real", "not a test"),
        ("command: x if purpose ~ (", "regular expression"),
        ("command: bash -c 'echo {{purpose}}'", "shell's command"),
        ("command: x\nscript: 'echo \"{{purpose}}\"'", "inside quotes on line 1"),
        ('command: x\nscript: "a\\ncat <<E\\n{{purpose}}\\nE"', "inside quotes on line 3"),
        ("command: x\nkeys: {a: '{{b}}', b: '{{a}}'}", "depends on itself"),
        ("command: x\nkeys: {purpose: null}", "every recipe"),
        ("command: x\nrules: {r: {require: purpose}}", "'rules.r.message' is missing"),
        ("command: x\ncontract: tera", "'terra'"),
        ("command: x\ncontract: terra\nexpect: {colour: red}", "does not read"),
        ("command: x\njob_pattern: job", "captures nothing"),
    ],
)
def test_a_faulty_recipe_is_refused_with_the_reason(own, text, said):
    answer = own(text)
    assert (answer.status, said in answer.json["error"]) == (2, True), answer.err


def test_an_inherited_key_that_the_command_never_takes_is_not_dropped_in_silence(own):
    deaf = "based_on: _training\ncommand: [sbatch a.sh]"
    answer = own(deaf, "checkpoint=/c", "seed=1")
    assert [one["rule"] for one in answer.json["violations"]] == ["reads-checkpoint"]
    assert ["seed" in one["message"] for one in answer.json["warnings"]] == [True]
    assert own(deaf, "checkpoint=/c", "--waive", "reads-checkpoint").status == 0
    answer = own(deaf + "\nenv: {FROM: '{{checkpoint}}', SEED: '{{seed}}'}", "checkpoint=/c", "seed=1")
    assert (answer.json["violations"], answer.json["warnings"]) == ([], [])


def test_the_list_of_keys_gives_their_choices_and_what_each_rule_requires(cli):
    listed = cli("launch", "terra-solo", "--keys").out
    assert "One of real, smoke, startup, probe, debug." in listed
    assert re.search(r"real-run-24h +blocks +time = 24h, when purpose = real", listed)
