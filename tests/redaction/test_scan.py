import base64
import json
import os
import random
import sys
import tracemalloc

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.errors import UserError
from rlconsole.redaction import redactor as scanning
from rlconsole.redaction.redactor import Redactor, is_verbatim
from rlconsole.secrets import mask
from tests.support import samples
from tests.support.texts.secret_samples import BEGIN, BODY, END, HEX, HF, IN_CONTEXT, KEYS, ORDINARY, PEM, SHORT, copied


@pytest.fixture(autouse=True)
def no_trufflehog(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture
def trufflehog(tmp_path):
    def install(*found, status=0, log=""):
        lines = "\n".join(one if isinstance(one, str) else json.dumps(one) for one in found)
        program = tmp_path / "bin" / "trufflehog"
        program.parent.mkdir()
        program.write_text(
            f"#!{sys.executable}\nimport sys\n"
            "assert {'filesystem', '--json', '--no-verification', '--no-update'} < set(sys.argv)\n"
            f"print({lines!r})\nprint({log!r}, file=sys.stderr)\nsys.exit({status})\n"
        )
        program.chmod(0o755)

    return install


def reported(path, raw, both=""):
    place = {"Data": {"Filesystem": {"file": str(path), "line": 1}}}
    return {"SourceMetadata": place, "DetectorName": "Acme", "Verified": False, "Raw": raw, "RawV2": both}


@pytest.mark.parametrize(("shape", "form", "secret"), [(shape, "a {} b", key) for shape, key in KEYS] + IN_CONTEXT)
def test_only_the_secret_is_replaced_however_deep_in_json(shape, form, secret):
    redactor, text, expected = Redactor(), form.format(secret), form.format(f"<redacted:{shape}>")
    for _ in range(3):
        assert redactor.text(text, "here") == mask(text) == expected
        assert redactor.text(expected, "here") == expected
        text, expected = json.dumps({"a": f"\n{text}"}), json.dumps({"a": f"\n{expected}"})
    assert [finding.shape for finding in redactor.findings] == [shape] * 3
    assert secret[-8:] not in repr(redactor.findings)


@pytest.mark.parametrize("before", ["\\n", "\x1b[1;32m", "\\u001b[0m", "%3D", "KEY_", "键", "\0", "\udc80"])
def test_a_key_is_found_straight_after_an_escape(before):
    assert Redactor().text(before + HF, "") == before + "<redacted:huggingface_token>"


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    for form in (text, json.dumps(text)):
        assert Redactor().text(form, "") == form


@pytest.mark.parametrize("text", ["a: 'PASSWORD=''{}'' b'", "password: '{}''s'"])
def test_doubled_quotes_in_yaml_stay_paired(text):
    assert SHORT not in str(yaml.safe_load(Redactor().text(text.format(SHORT), "")))


def test_real_logs_raise_no_alarm(cli):
    assert cli("scan", "--json", samples()).json["findings"] == []


WORDS = st.sampled_from(
    [key for _, key in KEYS] + [BEGIN, END, SHORT, "password", "api_key", "://u:", *"=: \"'\\\n,@", "PASSWORD="]
)
TEXTS = st.lists(WORDS, max_size=8).map("".join)


@given(st.dictionaries(st.sampled_from(["password", "api_key", "a"]), TEXTS | st.integers() | st.lists(TEXTS)))
def test_json_and_yaml_stay_valid(data):
    redactor = Redactor()
    assert json.loads(redactor.text(json.dumps(data), "")).keys() == data.keys()
    assert yaml.safe_load(redactor.text(yaml.safe_dump(data), "")).keys() == data.keys()


@given(
    st.lists(st.sampled_from([key for _, key in KEYS] + [form.format(key) for _, form, key in IN_CONTEXT] + ORDINARY)),
    st.sampled_from([b"\n", b"\r", b"\0\xff ", b"\n" * 900]),
    st.integers(1, 3000),
)
def test_chunk_edges_change_nothing(tmp_path, monkeypatch, texts, gap, chunk):
    data, whole, cut = gap.join(text.encode() for text in texts * 3), Redactor(), Redactor()
    expected = copied(tmp_path, data, whole)
    with monkeypatch.context() as patch:
        patch.setattr(scanning, "CHUNK", chunk + 40)
        patch.setattr(scanning, "AHEAD", 2000)
        assert copied(tmp_path, data, cut) == expected
    assert [(one.shape, one.line) for one in cut.findings] == [(one.shape, one.line) for one in whole.findings]
    assert BODY.encode() not in expected


def test_a_long_line_is_copied_in_bounded_memory(tmp_path):
    start = b"x" * (20 * scanning.CHUNK - scanning.AHEAD - 100) + b" "
    (tmp_path / "in").write_bytes(start + PEM.encode() + start)
    redactor = Redactor()
    tracemalloc.start()
    redactor.copy(tmp_path / "in", tmp_path / "out", "in")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * scanning.CHUNK
    assert (tmp_path / "out").read_bytes() == start + b"<redacted:pem_private_key>" + start


def test_random_bytes_are_copied_exactly_and_pass_as_weights(tmp_path):
    data, done = random.Random(0).randbytes(5_000_000), []
    assert copied(tmp_path, data) == data
    assert Redactor().check(tmp_path / "in", "in", done.append) == []
    assert done[-1] == len(data)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_copy_never_writes_through_a_link(tmp_path, link):
    (tmp_path / "in").touch()
    link(tmp_path / "in", tmp_path / "out")
    assert copied(tmp_path, HF.encode()) == b"<redacted:huggingface_token>"
    assert (tmp_path / "in").read_text() == HF


def test_a_failed_copy_leaves_nothing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not a regular file"):
        Redactor().copy(tmp_path / "pipe", tmp_path / "to" / "out", "")
    assert not list((tmp_path / "to").iterdir())


def test_a_tokenizer_gives_only_real_findings(tmp_path, cli):
    path = tmp_path / "model" / "tokenizer.json"
    path.parent.mkdir()
    entries = {"eyJhbGciOiJIUzI1NiJ9": 7, "password": 1234, "eos_token": "end0ftext", "tool_token": "extra_id_12"}
    path.write_text(json.dumps(entries))
    assert cli("scan", path.parent).status == 0
    path.write_text(json.dumps(entries | {"note": HF, "api_key": HEX}))
    assert [one.shape for one in Redactor().check(path, "")] == ["huggingface_token", "named_secret"]
    assert all(map(is_verbatim, ["a/model-00001-of-00002.safetensors", "merges.txt", "tokenizer.model"]))
    assert not any(map(is_verbatim, ["config.json", "README.md", "job.out"]))


def test_findings_are_bounded_and_counted():
    redactor = Redactor()
    redactor.text(f"{HF} {HF}\n" * 600, HF)
    assert (len(redactor.findings), redactor.count, redactor.findings[-1].line) == (1000, 1200, 500)
    assert "Zq7" not in repr(redactor.findings)


def test_own_secret_variables_are_redacted_anywhere(monkeypatch):
    for name, value in {"MY_API_KEY": HEX, "A_TOKEN": "short", "HF_TOKEN_PATH": "cache/hub/token"}.items():
        monkeypatch.setenv(name, value)
    assert (
        Redactor().text(f"x{HEX} short cache/hub/token", "") == "x<redacted:environment_secret> short cache/hub/token"
    )


def test_what_trufflehog_finds_is_redacted_from_then_on(tmp_path, trufflehog):
    redactor = Redactor()
    redactor.learn([tmp_path / "a"])
    assert redactor.scanners == ["patterns"]
    trufflehog(reported(tmp_path / "a", SHORT, f"{SHORT}:{HEX}"))
    redactor.learn([tmp_path / "a"])
    assert redactor.scanners == ["patterns", "trufflehog"]
    assert redactor.text(f"{SHORT} {HEX}", "") == "<redacted:trufflehog_acme> <redacted:trufflehog_acme>"
    assert "<redacted" in redactor.text(base64.b64encode(f"user:{HEX}".encode()).decode(), "")


@pytest.mark.parametrize(
    ("out", "how"), [("", {"status": 1, "log": HEX}), ("", {"log": '{"level":"error"}'}), (HEX, {}), ("[]", {})]
)
def test_a_failing_trufflehog_is_not_taken_for_clean(tmp_path, cli, trufflehog, out, how):
    trufflehog(out, **how)
    (tmp_path / "a.log").write_text("clean\n")
    answer = cli("scan", tmp_path)
    assert answer.status == 2
    assert "trufflehog" in answer.err
    assert HEX not in answer.err


def finished(total):
    return json.dumps({"msg": "finished scanning", "verified_secrets": 0, "unverified_secrets": total})


@pytest.mark.parametrize(
    ("status", "log", "expected"),
    [
        (1, finished(1), 1),
        (1, finished(2), 2),
        (2, finished(1), 2),
        (1, finished(1) + "\npanic: runtime error", 2),
        (1, '{"level":"error"}\n' + finished(1), 2),
    ],
)
def test_status_1_passes_only_after_a_scan_that_finished_whole(tmp_path, cli, trufflehog, status, log, expected):
    (tmp_path / "a.log").write_text(SHORT)
    trufflehog(reported(tmp_path / "a.log", SHORT), status=status, log=log)
    assert cli("scan", tmp_path / "a.log").status == expected


def test_trufflehog_is_not_asked_about_an_empty_file(tmp_path, cli, trufflehog):
    (tmp_path / "a.log").touch()
    trufflehog(log='{"level":"error"}')
    assert cli("scan", tmp_path / "a.log").status == 0


def test_a_finding_inside_an_archive_is_reported(tmp_path, cli, trufflehog):
    (tmp_path / "a.gz").write_bytes(b"\x1f\x8b")
    trufflehog(reported(tmp_path / "a.gz", HEX))
    answer = cli("scan", "--json", tmp_path / "a.gz")
    assert (answer.status, answer.json["findings"][0]["shape"]) == (1, "trufflehog_acme")


def test_scan_reports_places_and_never_secrets(tmp_path, cli):
    log, record = tmp_path / "run" / "a.out", tmp_path / "record.json"
    log.parent.mkdir()
    log.write_text("clean\n")
    assert cli("scan", log.parent, "--record", record).status == 0
    assert json.loads(record.read_text())["findings"] == []
    log.write_bytes(b"\0\xff\n" + HF.encode())
    (log.parent / HF).write_text(HF)
    answer = cli("scan", "--json", log.parent, "--record", record)
    assert answer.status == 1
    assert answer.json["findings"][0].items() >= {"shape": "huggingface_token", "location": str(log), "line": 2}.items()
    assert BODY not in answer.out + cli("scan", log.parent).out + record.read_text()
    assert log.read_bytes().endswith(HF.encode())


def test_scan_names_what_it_cannot_read(tmp_path, cli):
    run = tmp_path / "run"
    assert cli("scan", run).status == 2
    run.mkdir()
    os.mkfifo(run / "pipe")
    (run / "again").symlink_to(run)
    answer = cli("scan", run)
    assert (answer.status, "pipe: skipped" in answer.err) == (0, True)
    assert cli("scan", run / "pipe").status == 2
    (run / "loop").symlink_to("loop")
    (run / "z.out").write_text(HF)
    answer = cli("scan", "--json", run)
    assert (answer.status, len(answer.json["errors"]), answer.json["count"]) == (2, 1, 1)
