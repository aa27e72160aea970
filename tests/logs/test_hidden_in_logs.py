"""Whatever part of a log is shown, it hides what the scanner redacts there, and nothing else."""

import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.launch import local
from rlconsole.launch.planning.plan import Call
from rlconsole.logs.pager import page_through
from rlconsole.logs.pages import Filter, LogFile
from rlconsole.probe.logs import pages
from rlconsole.redaction.redactor import Redactor
from rlconsole.text import plain, strip_escapes
from tests.support import RLCONSOLE
from tests.support.texts import logs
from tests.support.texts.secret_samples import (
    BEGIN,
    END,
    HEX,
    HF,
    HIDDEN,
    IN_CONTEXT,
    INSERTIONS,
    KEY,
    KEY_LINE,
    KEYS,
    LOG,
    ORDINARY,
    RAY,
    SHORT,
    coloured,
)

SHOWN = ["before", *[HIDDEN] * len(KEY), "api_key:", "  <redacted:named_secret>", "after"]
TEXTS = st.sampled_from(
    ["\n".join(KEY), "\n".join(KEY[:40]), "filler\n" * 400, *ORDINARY]
    + [key for _, key in KEYS]
    + [form.format(key).replace("\r", "") for _, form, key in IN_CONTEXT]
)


@pytest.fixture
def log(home):
    (home / "a.out").write_text(LOG)
    return home / "a.out"


def joined(lines):
    """A secret of several lines has a marker on each, and one in all in a copy."""
    return re.sub(f"{HIDDEN}(?:\n+{HIDDEN})+", HIDDEN, "\n".join(lines))


@given(
    st.lists(TEXTS | st.builds(coloured, TEXTS, INSERTIONS), min_size=1, max_size=6),
    st.sampled_from(["", RAY, "[rank3]: "]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(1, 9), st.booleans(), st.sampled_from(["", "Zq7", "Xk3", "!a"]))),
)
def test_the_screen_and_the_scanner_agree_wherever_a_page_starts(fleet, home, texts, prefix, visits):
    text = "".join(f"{prefix}{line}\n" for line in "\n.\n".join(texts).split("\n"))
    (home / "a.out").write_text(text)
    log = LogFile(fleet.here, str(home / "a.out"))
    whole = [line for page in log.pages(0, 10**6, forward=True, only=Filter()) for line in page.lines]
    assert joined([*(plain(line.text) for line in whole), ""]) == strip_escapes(Redactor().text(text, ""))
    for share, count, forward, sought in visits:
        start = whole[int(share * (len(whole) - 1))].start
        assert set(log.page(start, count, forward=forward, only=Filter.parse(sought)).lines) <= set(whole)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["--all"], SHOWN), (["-n", 9], SHOWN[-9:]), (["-n", 2], SHOWN[-2:]), (["--grep", "==|Xk3"], [HIDDEN, SHOWN[-2]])],
)
def test_logs_hides_a_secret_of_several_lines(cli, log, flags, expected):
    assert cli("logs", log, *flags).out.splitlines() == cli("logs", log, "--json", *flags).json["lines"] == expected


@pytest.mark.parametrize("opening", ["api_key = (", '"api_key": (', 'os.environ["JUDGE_TOKEN"] = ('])
def test_a_value_that_python_wraps_in_brackets_is_hidden_and_found_and_code_is_not(cli, log, opening):
    log.write_text(f'{opening}\n    "{HEX}"\n)\n{opening}\n    settings.judge_2\n)\n{opening}\n    load_key(path)\n)\n')
    assert cli("logs", log).out == log.read_text().replace(HEX, "<redacted:named_secret>")
    assert cli("scan", log, "--json").json["count"] == 1


def test_following_hides_each_line_of_a_secret_as_it_is_written(log):
    log.write_text(f"api_key:\n  {SHORT}\n{RAY}{BEGIN}\n")
    with subprocess.Popen([*RLCONSOLE, "logs", "-f", "-n", "1", log], stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            for line in (RAY + KEY_LINE, RAY + KEY[-2], RAY + END, "token:", f"  {HEX}"):
                with log.open("a") as file:
                    file.write(f"{line}\n")
                shown = process.stdout.readline()
                assert shown == "token:\n" or re.fullmatch(r" *<redacted:\w+>\n", shown)
        finally:
            process.kill()


def test_the_pager_hides_it_too(fleet, log, home, monkeypatch):
    monkeypatch.setenv("PAGER", f"cp /dev/stdin {home}/paged")
    page_through(fleet.here, str(log), 0)
    assert (home / "paged").read_text().splitlines() == SHOWN


def test_so_does_the_output_of_a_launcher_or_a_gate(log):
    heard = []
    assert local.run(Call("", {}, ("cat", str(log))), heard.append, stop=None) == 0
    assert heard == ["before", BEGIN, *SHOWN[2:]]  # it was passed on before anything followed it


@pytest.mark.parametrize("cut", [pages.MAX_SHOWN, pages.BLOCK])
def test_no_half_of_a_token_shows_where_a_long_line_is_cut(cli, log, cut):
    log.write_text("." * (cut - 15) + HF + " end\n")
    assert "Zq7" not in cli("logs", log, "--all").out


def test_nor_where_a_failures_headline_is_cut(cli, log):
    log.write_text(logs.traceback("ValueError: " + "." * 350 + f" postgres://me:{HEX}@db"))
    said = cli("gate", log, "--json").out
    assert "postgres://me:" in said and "3f9a" not in said


def test_a_secret_variables_value_is_hidden_as_the_scanner_hides_it(cli, log, monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", HEX)
    log.write_text(f"calling with {HEX}\n")
    assert cli("logs", log).out == "calling with <redacted:environment_secret>\n"


@pytest.mark.parametrize("forward", [True, False])
def test_scattered_matches_come_whole_in_bounded_replies(fleet, log, forward):
    log.write_text("".join(f"hit {number}\n" + ("." * 99 + "\n") * 50 for number in range(1500)))
    found = LogFile(fleet.here, str(log)).pages(0 if forward else None, 9999, forward=forward, only=Filter(("hit",)))
    replies = [[line.text for line in page.lines] for page in found]
    assert max(map(len, replies)) < 1500
    texts = [text for reply in (replies if forward else reversed(replies)) for text in reply]
    assert texts == [f"hit {number}" for number in range(1500)]
