import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.escapes import SEQUENCE
from rlconsole.secrets import mask
from rlconsole.text import plain, sparkline, strip_escapes

KEY = "Ab3" * 12


@given(st.text(st.characters(codec=None) | st.sampled_from("\x1b[]\x9b\u202e;m")))
def test_no_control_survives(text):
    assert not {unicodedata.category(one) for one in plain(text)} & {"Cc", "Cs", "Zl", "Zp"}
    assert "\u202e" not in plain(text)


@pytest.mark.parametrize(
    "line",
    [
        f"hf_{KEY}",
        f"export WANDB_API_KEY={KEY}",
        f"'pinggy_token': '{KEY}'",
        f"postgres://me:{KEY}@db/x",
        f"--token {KEY}",
        f"sk-ant-{KEY}",
        f"wandb.login(key='{KEY}0123')",
    ],
)
def test_tokens_are_masked(line):
    assert KEY not in mask(line)


@pytest.mark.parametrize(
    "line",
    [
        f"task-{KEY}",
        "max_tokens: 32768",
        "eos_token: <|im_end|>",
        "HF_TOKEN=$HF_TOKEN",
        "EOS_TOKEN=151645",
        "HF_TOKEN_PATH=cache/token1",
        "tokenizer=Qwen/Qwen2.5-7B",
    ],
)
def test_ordinary_words_are_not(line):
    assert mask(line) == line


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_any_finite_values_make_a_sparkline(values):
    assert len(sparkline(values)) == len(values)


@given(st.lists(st.sampled_from(["\x1b", "[", "0", "m", "]", "\\", "\x07", "\x0f", "(", "a", "\n"])).map("".join))
def test_escapes_are_stripped_as_if_all_the_text_were_searched(text):
    assert strip_escapes(text) == re.sub(SEQUENCE, "", text)
