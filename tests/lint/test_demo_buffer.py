import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.lint.demo_buffer import ENTRIES, ENTRY_KEYS, IDS, INDEX, METADATA, check
from rlconsole.lint.demo_repair import repair
from tests.support.runs.demo_buffers import BARE, FILES, META, TOP


def text(data):
    return data if data is None or isinstance(data, str) else json.dumps(data, indent=2)


def without(data, key):
    return {name: value for name, value in data.items() if name != key}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def buffer(tmp_path):
    (folder := tmp_path / "demos").mkdir()
    for name, data in {METADATA: META, INDEX: BARE, **dict.fromkeys(FILES, "")}.items():
        (folder / name).write_text(text(data))
    return folder


@pytest.mark.parametrize(
    ("meta", "top", "expected"),
    [
        (META, TOP, []),
        (META, {**TOP, IDS: ["0", "1", "2"]}, []),
        (None, None, ["missing-json"] * 2),
        ("{", "[]", ["invalid-json"] * 2),
        ("\ufeff" + text(META), TOP, ["invalid-json"]),
        (META, BARE, ["index-key"] * 2),
        (META, {ENTRIES: [], IDS: ["a"]}, ["index-value"] * 2),
        (META, {**TOP, ENTRIES: {**BARE, "1": 1}}, ["index-entry"]),
        (META, {**TOP, ENTRIES: {**BARE, "1": without(BARE["1"], "shape")}}, ["index-entry"]),
        (META, {**TOP, IDS: [0, 1, 7]}, ["unknown-id"]),
        (META, {**TOP, IDS: [0, 1, 1]}, ["duplicate-id"]),
        *[(without(META, key), TOP, ["metadata-key"]) for key in META],
        ({**META, "size": "3", "trajectory_format": []}, TOP, ["metadata-value"] * 2),
        ({**META, "size": 0}, TOP, ["size-mismatch"]),
        ({**META, "total_samples": 3}, TOP, ["samples-mismatch"]),
        ({**META, "trajectory_format": "pkl"}, TOP, ["missing-file"]),
    ],
)
def test_each_fault_has_its_rule(meta, top, expected):
    assert [finding.rule for finding in check(text(meta), text(top), FILES)] == expected


def test_a_missing_data_file_is_named():
    (finding,) = check(text(META), text(TOP), FILES[:2])
    assert FILES[2] in finding.message


@pytest.mark.parametrize(("ranks", "min_size", "hangs"), [(3, 1, False), (4, 1, True), (2, 2, True), (1, 3, False)])
def test_the_smallest_share_must_reach_the_minimum(ranks, min_size, hangs):
    found = check(text(META), text(TOP), FILES, ranks=ranks, min_size=min_size)
    assert [finding.rule for finding in found] == ["too-few-per-rank"] * hangs


@pytest.mark.parametrize("top", [BARE, list(BARE.values()), {ENTRIES: BARE}, {**BARE, IDS: [0, 1, 2]}])
@pytest.mark.parametrize("meta", [None, {**META, "size": 3.0}, {"trajectory_format": "pkl", "size": 9, "seed": "1234"}])
def test_what_can_be_derived_is_repaired(meta, top):
    texts = repair(text(meta), text(top), FILES)
    assert {name: json.loads(new) for name, new in texts.items()} == {METADATA: META, INDEX: TOP}
    assert check(texts[METADATA], texts[INDEX], FILES) == []


@pytest.mark.parametrize(
    ("meta", "top"), [(None, None), ("{", TOP), (META, "{"), (META, {}), (META, {**TOP, IDS: [7]})]
)
def test_nothing_is_guessed(meta, top):
    assert repair(text(meta), text(top), FILES) == {}


KEYS = st.sampled_from([*META, *ENTRY_KEYS, ENTRIES, IDS, "0", "1", "x"])
ODD = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda one: st.lists(one, max_size=3) | st.dictionaries(KEYS, one, max_size=4),
)


@given(ODD, ODD, KEYS)
def test_odd_buffers_never_raise(one, other, key):
    for top in (other, {**TOP, key: other}, {**TOP, ENTRIES: {**BARE, "1": {**BARE["1"], key: other}}}):
        for meta in (one, {**META, key: one}):
            check(text(meta), text(top), FILES)
            repair(text(meta), text(top), FILES)


def test_without_consent_the_diff_is_shown_and_nothing_is_written(cli, buffer):
    before = contents(buffer)
    answer = cli("lint", "demo-buffer", buffer, "--fix")
    assert (answer.status, contents(buffer)) == (1, before)
    assert f'+  "{IDS}": [' in answer.out
    assert "nothing was written" in answer.err


def test_every_fix_keeps_its_own_backup(cli, buffer):
    for broken in (BARE, {ENTRIES: BARE}):
        (buffer / INDEX).write_text(text(broken))
        (buffer / INDEX).chmod(0o640)
        answer = cli("lint", "demo-buffer", buffer, "--fix", "--yes", "--json")
        assert (answer.status, answer.json["fixed"], answer.json["findings"]) == (0, True, [])
        assert IDS in answer.json["diff"]
    assert (buffer / f"{INDEX}.bak").read_text() == text(BARE)
    assert (buffer / f"{INDEX}.bak.1").read_text() == text({ENTRIES: BARE})
    assert (buffer / INDEX).stat().st_mode & 0o777 == 0o640
    assert len(contents(buffer)) == 7


def test_what_a_fix_leaves_is_still_reported(cli, buffer):
    answer = cli("lint", "demo-buffer", buffer, "--ranks", 4, "--fix", "--yes", "--json")
    assert (answer.status, [one["rule"] for one in answer.json["findings"]]) == (1, ["too-few-per-rank"])


def test_a_change_made_during_the_question_is_kept(cli, buffer, monkeypatch):
    monkeypatch.setattr("rlconsole.cli.workflows.lint.confirmed", lambda prompt: (buffer / INDEX).write_text("{}"))
    assert cli("lint", "demo-buffer", buffer, "--fix").status == 1
    assert (buffer / INDEX).read_text() == "{}"


def test_read_only_mode_refuses_a_fix(cli, buffer):
    before = contents(buffer)
    answer = cli("--read-only", "lint", "demo-buffer", buffer, "--fix", "--yes")
    assert (answer.status, contents(buffer)) == (1, before)
    assert "read-only" in answer.err


def test_bad_input_is_named(cli, buffer):
    (buffer / METADATA).write_bytes(b"\x80\x02")
    for words, name in [([buffer], METADATA), ([buffer / "absent"], "absent"), ([buffer, "--ranks", 0], "--ranks")]:
        answer = cli("lint", "demo-buffer", *words)
        assert answer.status == 2
        assert name in answer.err
