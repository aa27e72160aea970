import json
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rlconsole.redaction.redactor import Redactor
from rlconsole.secrets import found_in, mask
from rlconsole.text import plain, strip_escapes, visible
from tests.support.texts.secret_samples import (
    BEGIN,
    BODY,
    ESCAPES,
    HEX,
    HF,
    IN_CONTEXT,
    INSERTIONS,
    KEY_LINE,
    KEYS,
    ORDINARY,
    RAY,
    SHORT,
    coloured,
    copied,
)

HIDDEN = "<redacted:huggingface_token>"
CASES = [(shape, "a {} b", key) for shape, key in KEYS] + [case for case in IN_CONTEXT if "\x1b" not in case[1]]


@pytest.mark.parametrize("sought", ["hf_", "f", "Zq7", "TOKEN", "="])
def test_a_token_that_grep_has_coloured_is_redacted(tmp_path, sought):
    line = f"export HF_TOKEN={HF} # ours\n".encode()
    shown = subprocess.run(["grep", "--color=always", sought], input=line, capture_output=True, check=True).stdout
    assert b"\x1b" in shown
    assert strip_escapes(copied(tmp_path, shown).decode()) == f"export HF_TOKEN={HIDDEN} # ours\n"
    assert "Zq7" not in visible(shown.decode())


@pytest.mark.parametrize(("shape", "form", "secret"), CASES)
@settings(max_examples=12)
@given(insertions=INSERTIONS)
def test_no_escape_hides_a_secret_however_deep_in_json(shape, form, secret, insertions):
    text = coloured(form.format(secret), insertions)
    for depth in range(3):
        redacted = mask(text)
        for _ in range(depth):
            redacted = json.loads(redacted)
        assert strip_escapes(redacted) == form.format(f"<redacted:{shape}>")
        text = json.dumps(text)


@pytest.mark.parametrize(
    "escape", ["\\x1b[0m", "\\033[0m", "\\e[0m", "\\u001B[0m", "^[[01;31m^[[K", "\x9b0m", "\\u009b0m"]
)
def test_nor_does_any_spelling_of_one(escape):
    assert Redactor().text(f"a hf_{escape}{BODY} b", "") == mask(f"a h{escape}f_{BODY} b") == f"a {HIDDEN} b"


@given(st.sampled_from(ORDINARY), st.sampled_from(ESCAPES))
def test_coloured_ordinary_text_is_left_alone(text, escape):
    text = escape + text.replace(" ", f"{escape} ")
    assert Redactor().text(text, "") == text


@given(
    st.dictionaries(
        st.sampled_from(["a", "api_key"]), st.lists(st.sampled_from([*ESCAPES, "hf_", BODY, *"\x1b[]\\\"'"]))
    )
)
def test_json_and_yaml_with_broken_escapes_stay_valid(pieces):
    data = {key: "".join(value) for key, value in pieces.items()}
    assert json.loads(mask(json.dumps(data))).keys() == data.keys()
    assert yaml.safe_load(mask(yaml.safe_dump(data))).keys() == data.keys()


def test_a_secret_inside_an_escape_or_parted_from_a_word_by_one_is_found():
    assert SHORT not in Redactor().text(f"\x1b]8;;https://me:{SHORT}@host\x1b\\link", "")
    assert plain(f"word\x1b[4C{HF}") == f"word{HIDDEN}"


@pytest.mark.parametrize("lines", [0, 3, 200])
def test_a_coloured_token_is_found_after_any_number_of_coloured_lines(lines):
    before = f"{RAY}\x1b[1mINFO\x1b[0m started\n" * lines + RAY
    assert Redactor().text(f"{before}hf_\x1b[m{BODY}\n", "") == f"{before}{HIDDEN}\n"


def test_a_known_value_is_found_through_colour_and_learned_without_it():
    assert found_in(f"api_key={HEX[:9]}\x1b[m{HEX[9:]}") == [HEX]
    assert Redactor([HEX]).text(f"{HEX[:9]}\x1b[m{HEX[9:]}", "") == "<redacted:launch_secret>"


def test_a_coloured_token_in_a_weight_files_header_is_a_finding(tmp_path):
    header = json.dumps({"__metadata__": {"note": f"hf_\x1b[m{BODY}"}}).encode()
    (tmp_path / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    assert [found.shape for found in Redactor().check(tmp_path / "model.safetensors", "")] == ["huggingface_token"]


@pytest.mark.parametrize("prefix", ["", RAY, "[rank0]: ", " 3: ", "2026-01-02 10:11:12,345 "])
def test_a_logs_prefix_does_not_part_a_secret_from_the_line_above(prefix):
    def logged(*lines):
        return Redactor().text("".join(f"{prefix}{line}\n" for line in lines), "")

    assert SHORT not in logged("api_key:", f"  {SHORT}", "lr: 1")
    assert HEX not in logged("api_key:", HEX)
    assert "Zq7" not in logged(BEGIN, "Proc-Type: 4,ENCRYPTED", "", KEY_LINE, KEY_LINE)
    assert "redacted" not in logged("password:", "hostname1", "token:", "  provider1: vault", "api_key:", "", "step 1")


@pytest.mark.parametrize("name", ["--token", "token:"])
def test_many_lines_of_prefixes_alone_do_not_make_the_search_endless(name):
    text = name + "\n[a] [b] " * 300 + "("
    assert mask(text) == Redactor().text(text, "") == text


def test_scan_reports_a_token_in_a_name(tmp_path, cli):
    (tmp_path / "run" / HF).mkdir(parents=True)
    (tmp_path / "run" / HF / "notes.txt").write_text("clean\n")
    answer = cli("scan", "--json", tmp_path / "run")
    assert (answer.status, answer.json["findings"][0]["line"]) == (1, 0)
    assert BODY not in answer.out
