import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.lint.overrides import check
from tests.support.texts.hydra_configs import BASE

PLACE = "cluster.component_placement"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([f"{PLACE}.actor=1"], ["partial-override"]),
        ([f"+{PLACE}.rollout=1", f"++{PLACE}.env.placement=1", f"~{PLACE}.env"], ["partial-override"] * 3),
        ([f"{PLACE}.actor,env=1"], ["partial-override"]),
        ([f"{PLACE}={{reward:1, actor:0}}"], ["partial-override"]),
        (["cluster={component_placement:{env:0}}"], ["partial-override"]),
        ([f"{PLACE}.actor,env,rollout=1"], ["comma-in-key"]),
        ([PLACE + r"={actor\,env\,\ rollout:1}"], []),
        ([f"{PLACE}.reward=0,1", "actor.seed=2", "from.defaults=1", f"+{PLACE}.act=1"], []),
        ([f"~{PLACE}", f"+{PLACE}.actor=1"], []),
    ],
)
def test_a_joined_key_is_overridden_whole_or_not_at_all(words, expected):
    assert [finding.rule for finding in check(yaml.safe_load(BASE), words)] == expected


def test_the_suggested_spelling_passes():
    data = {"a": {"b,c": 0}}
    assert r"'a={b\,c:1}'" in check(data, ["a.b,c=1"])[0].message
    assert check(data, [r"a={b\,c:1}"]) == []


ODD = st.text("ab,.=+~{}[]:\\ '", max_size=12)


@given(st.recursive(st.none() | ODD, lambda one: st.dictionaries(ODD | st.integers(), one, max_size=3)), st.lists(ODD))
def test_odd_overrides_never_raise(data, words):
    check(data, words)


@pytest.mark.parametrize(
    ("text", "word", "status"),
    [(BASE, "actor.seed=2", 0), (BASE, f"{PLACE}.env=2", 1), (BASE, "seed", 2), ("a: [", "a=1", 2), ("- 1", "a=1", 2)],
)
def test_the_exit_code_tells_clean_found_and_bad_input_apart(cli, tmp_path, text, word, status):
    (path := tmp_path / "base.yaml").write_text(text)
    answer = cli("lint", "overrides", path, word, "--json")
    assert answer.status == status
    assert list(answer.json) == ["error" if status == 2 else "findings"]
