"""A site's own failure signatures, and the shipped ones in the same format."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.config.causes import CAUSES
from rlconsole.config.formats.patterns import on_re2
from rlconsole.trainers.failures.literals import required_texts
from rlconsole.trainers.failures.signatures import PRESETS, SHIPPED, load_signatures
from rlconsole.trainers.parsing.problems import markers
from tests.support.texts import logs
from tests.support.texts.incidents import WORKER

CRASH = logs.traceback("KeyError: 'reward'")
EVICTED = "  LUSTRE client on gpu17 was evicted\n"
OWN = """signatures:
  - pattern: '{}'
    cause: filesystem
    blame: infrastructure
    fix: Write to the help desk.
"""


@pytest.fixture
def gate(cli, folder, home):
    (folder / "signatures").mkdir()

    def ask(signatures, text=None):
        (folder / "signatures" / "site.yaml").write_text(signatures)
        if text is not None:
            (home / "a.out").write_text(text)
        return cli("gate", home / "a.out", "--json")

    return ask


@pytest.mark.parametrize(
    "pattern",
    [r"client on (?P<node>\w+) was evicted", r"(?i)lustre CLIENT on (?P<node>\w+)", r"(?<=on )(?P<node>\w+) was"],
)
def test_a_sites_signature_reaches_a_log_that_was_read_before_and_outranks_the_crash(gate, pattern):
    assert gate("", EVICTED + CRASH).json["cause"] == "exception"
    found = gate(OWN.format(pattern)).json
    assert [found[key] for key in ("cause", "blame", "node", "label", "headline", "fix")] == [
        *("filesystem", "infrastructure", "gpu17", "FAILED_RESOURCE"),
        *(EVICTED.strip(), "Write to the help desk."),
    ]
    assert gate(OWN.format(pattern).replace("the help desk", "us")).json["fix"] == "Write to us."
    assert gate("").json["cause"] == "exception"


def test_a_signature_fails_a_job_only_by_its_weight_and_never_from_a_worker(gate):
    own = OWN.format("was evicted")
    assert gate(own, EVICTED).json["cause"] is None
    assert gate(own + "    weight: fatal\n").json["cause"] == "filesystem"
    assert gate(own + "    weight: fatal\n", WORKER + EVICTED).json["cause"] is None


def test_a_sites_signature_comes_before_a_shipped_one(gate):
    found = gate(OWN.format("ERROR: .*quota"), "ERROR: Disk quota exceeded\n" + CRASH).json
    assert (found["cause"], found["headline"]) == ("filesystem", "Disk quota exceeded")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (OWN.format("("), "'signatures[0].pattern' is not a regular expression"),
        (OWN.format(r"\w+"), "'signatures[0].pattern' has no plain text"),
        (OWN.format("evicted|"), "'signatures[0].pattern' has no plain text"),
        (OWN.replace("'{}'", "[evicted, '[']"), "'signatures[0].pattern[1]' is not"),
        (OWN.replace("'{}'", "[]"), "'signatures[0].pattern' is empty"),
        (OWN.replace("filesystem", "file_system"), "'signatures[0].cause' cannot be 'file_system'"),
        (OWN.replace("infrastructure", "site"), "'signatures[0].blame' cannot be"),
        (OWN.replace("fix:", "fixes:"), "'signatures[0].fixes' is not a known key"),
        ("signatures: [{pattern: evicted}]", "'signatures[0].cause' is missing"),
    ],
)
def test_a_wrong_signature_names_its_file_and_key(gate, text, said):
    answer = gate(text, CRASH)
    assert answer.status == 2
    assert f"site.yaml: {said}" in answer.err


def test_the_shipped_signatures_pass_as_a_sites_own_and_are_cheap_to_seek():
    as_own = load_signatures(PRESETS).own
    assert all(SHIPPED.get(signature.key) == signature for signature in as_own)
    assert {signature.cause for signature in as_own} == CAUSES.keys() - {"preempted"}
    assert all(on_re2(pattern) for signature in as_own for pattern in signature.pattern)
    assert len(markers(SHIPPED)) <= 60, "each costs a pass over the two ends of every log"


PARTS = st.sampled_from(["abc", "abd", "cab", "a", ".", "[ab]", "c?", "b+", "(?:bca)?", "(?:bcd)+", "(?!ab)", "^", "|"])
PATTERNS = st.recursive(
    st.lists(PARTS, max_size=4).map("".join),
    lambda inner: st.builds("{}({}){}".format, inner, inner, inner),
    max_leaves=4,
)


@given(PATTERNS, st.lists(st.sampled_from(["abc", "abd", "cab", "bcd", "bca", "a", "b", "c"]), max_size=8).map("".join))
def test_every_match_holds_one_of_the_texts_that_are_sought_for_it(pattern, line):
    texts = required_texts(pattern)
    if texts and re.search(pattern, line):
        assert any(text in line for text in texts)
