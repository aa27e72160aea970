"""No pattern that a user writes can hang the console, and each means what it does in Python."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.config.formats import patterns
from rlconsole.probe.logs import limited
from tests.support.texts import logs

ENDLESS = r"(a|aa)+$"
ENDLESS_BEHIND = rf"(?<=: ){ENDLESS}"
BAIT = ": " + "a" * 80 + "!"
TRAINER = "marker: 'update '\nstep: '{}'\nreward: return\n"


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.05)
    monkeypatch.setattr(limited, "CPU_SECONDS", 0.05)


@given(
    st.sampled_from([r"(\w+)$", r"\b(\d)\s", r"(?<=a)(.)", r"(a{,2})b", r"(?i)(É|B)", r"(.)\1", r"(a)\Z", r"(\S*?)b"]),
    st.text("ab1 é٣\n\x0b\udc80{,2}", max_size=8),
)
def test_a_pattern_matches_as_it_does_in_python(pattern, text):
    for ours, pythons in ((patterns.search, re.search), (patterns.fullmatch, re.fullmatch)):
        found = ours(pattern, text)
        expected = pythons(pattern, text)
        assert (found and (found.span(), found[1])) == (expected and (expected.span(), expected[1]))


@pytest.mark.parametrize("start", ["", "é\udc80"])
def test_a_pattern_that_python_would_never_finish_gives_its_answer(start):
    assert patterns.search(ENDLESS, start + BAIT) is None
    assert patterns.search(ENDLESS, f"{start}{BAIT}a")[1] == "a"


def test_a_trainers_look_behind_works_and_an_endless_one_is_named(cli, folder, home):
    (folder / "trainers").mkdir()
    (home / "a.out").write_text(f"update 3 return=0.5\nupdate {BAIT}\n")
    (folder / "trainers" / "mine.yaml").write_text(TRAINER.format(r"(?<=update )(\d+)"))
    assert cli("metrics", home / "a.out", "--json").json["last_step"] == 3
    (folder / "trainers" / "mine.yaml").write_text(TRAINER.format(rf"(?<=update )(\d+)|{ENDLESS_BEHIND}"))
    answer = cli("metrics", home / "a.out")
    assert answer.status != 0
    assert "takes too long to match" in answer.err


def test_an_endless_signature_leaves_the_verdict_unknown_and_says_why(cli, folder, home):
    (folder / "signatures").mkdir()
    (folder / "signatures" / "a.yaml").write_text(f"signatures: [{{pattern: 'lost: (?=a){ENDLESS}', cause: network}}]")
    (home / "a.out").write_text(f"lost{BAIT}\n")
    answer = cli("gate", home / "a.out")
    assert answer.status != 0
    assert "takes too long to match" in answer.out + answer.err


def test_an_endless_fix_does_not_hide_the_failure(cli, folder, home):
    (folder / "trainers").mkdir()
    (folder / "trainers" / "mine.yaml").write_text(TRAINER.format(r"(\d+)") + f"fixes: {{'{ENDLESS_BEHIND}': Rest.}}")
    (home / "a.out").write_text("update 3 return=0.5\n" + logs.traceback(f"ValueError{BAIT}"))
    found = cli("gate", home / "a.out", "--json").json
    assert found["cause"] == "exception"
    assert "takes too long to match" in found["fix"]


def test_an_endless_search_of_a_log_is_stopped_on_the_cluster(cli, home):
    (home / "a.out").write_text(f"first\n{BAIT}\n")
    assert cli("logs", home / "a.out", "--grep", "^f.*t$").out == "first\n"
    assert limited.TOO_SLOW in cli("logs", home / "a.out", "--grep", ENDLESS).err


def test_a_childs_answer_error_and_overrun_each_reach_the_probe():
    assert limited.run_limited(["a+"], lambda: [1, 2]) == [1, 2]
    with pytest.raises(FileNotFoundError):
        limited.run_limited(["a+"], lambda: open("/no/such/file").close())
    with pytest.raises(OSError, match="takes too long"):
        limited.run_limited([ENDLESS], lambda: bool(re.search(ENDLESS, BAIT)))
