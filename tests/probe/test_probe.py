import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster import folders, replay
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.config.clusters import ClusterConfig
from rlconsole.logs.log_secrets import PageReader
from rlconsole.logs.pages import Filter, LogFile, Rewritten
from rlconsole.probe import files
from rlconsole.probe.logs import pages, scan
from rlconsole.probe.wire import Unpacker, pack
from tests.support import until


@pytest.fixture(params=["current", "3.6"])
def connection(request):
    python = "python3" if request.param == "current" else os.environ.get("RLCONSOLE_OLD_PYTHON")
    if not python:
        pytest.skip("set RLCONSOLE_OLD_PYTHON to a Python 3.6")
    config = ClusterConfig(
        "here", transport="local", python=python, setup="export LC_ALL=C; echo banner", timeout_seconds=3
    )
    with contextlib.closing(Connection(config, needs="")) as opened:
        yield opened


def is_running(pid):
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline") as file:
        return bool(file.read())


def test_arguments_never_meet_a_shell(connection):
    word = "é $(id) '\"; \udcff"
    assert connection.call("run", argv=["printf", "%s", word])["out"] == word


def test_a_survey_gives_the_new_metric_files_outside_environments(connection, home):
    for name in ("runs/é/new.csv", "runs/old.csv", "runs/env/pyvenv.cfg", "runs/env/data.csv"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    os.utime(home / "runs/old.csv", (5, 5))
    root = {"path": str(home / "runs"), "depth": 3, "listings": 9, "spare": 0, "windows": [(9, 1e11)], "since": 9}
    (reply,) = connection.call("survey", roots=[root], pattern=r".*\.csv", last_folders="", limit=99, known=[])
    assert [file["path"] for file in reply["files"]] == [str(home / "runs/é/new.csv")]


def test_a_slow_request_does_not_hold_up_a_fast_one(connection, home):
    os.mkfifo(home / "gate")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(connection.call, "run", argv=["cat", str(home / "gate")])
        with open(home / "gate", "w") as gate:
            assert connection.call("run", argv=["true"])["status"] == 0
            gate.write("late")
        assert slow.result()["out"] == "late"


def test_a_command_past_its_deadline_is_ended_and_the_probe_lives(connection):
    with pytest.raises(ProbeError, match="sleep gave no answer"):
        connection.call("run", argv=["sleep", "60"])
    assert connection.call("hello", needs="")["pid"] == connection.about["pid"]


def test_pieces_that_read_together_get_their_own_answers_and_errors_though_one_reply_cannot_hold_all(connection, home):
    def piece(name):
        def read(line):
            try:
                (path,) = folders.texts(line, [f"~/{name}"], 99, strict=True).values()
                return len(folders.texts(line, [path], 4 << 20)[path]) + int(name)
            except ProbeError as error:
                return error.cause

        return read

    (home / "large").write_text("x" * 1_500_000)
    (home / "0").mkdir()
    for name in "12345":
        (home / name).write_text("~/large")
    found = replay.read_in_batches(connection, {name: piece(name) for name in "012345"})
    assert found == {"0": "Not a regular file", **{name: 1_500_000 + int(name) for name in "12345"}}


def test_a_reader_that_catches_every_error_still_gets_its_answer(connection, home):
    def careless(reading):
        try:
            return folders.texts(reading, ["~/note"], 99)
        except Exception:
            return None

    (home / "note").write_text("here")
    assert replay.read_in_batches(connection, {"plug-in": careless}) == {"plug-in": {"~/note": "here"}}


def test_the_probe_exits_when_its_input_closes(connection):
    pid = connection.call("hello", needs="")["pid"]
    connection.close()
    until(lambda: not is_running(pid))


def test_pages_show_bars_as_drawn_and_notice_a_rewrite(connection, home):
    path = home / "é.log"
    path.write_bytes(b"one\r\n10%\r50%\r90%\n\xff three")
    log = LogFile(connection, str(path))
    assert [line.text for line in log.page(None, 9, forward=False, only=Filter()).lines] == [
        "one",
        "90%",
        "\udcff three",
    ]
    path.write_bytes(b"another log, already longer than the first\n")
    with pytest.raises(Rewritten):
        log.page(None, 9, forward=False, only=Filter())


def test_a_scan_returns_only_what_its_markers_select(connection, home):
    (home / "log").write_text("noise\nBEGIN\nkept\nEND\nnoise\nhalf")
    item = {"path": str(home / "log"), "offset": 0, "carry": {}, "seen": None, "cautious": False, "markers": 0}
    markers = {"bulk": [{"text": "BEGIN", "lines": 9, "until": "END"}], "edge": []}
    (reply,) = connection.call("scan", files=[item], marker_sets=[markers])
    assert (reply["pieces"], reply["tail"]) == ([[6, "BEGIN\nkept\nEND\n"]], "half")


def test_a_fifo_is_refused_instead_of_waited_for(connection, home):
    os.mkfifo(home / "pipe")
    assert connection.call("read", paths=[str(home / "pipe")], limit=9)[0]["error"] == "Not a regular file"


def test_a_hung_folder_costs_one_thread_and_hides_no_other_file():
    released, calls = threading.Event(), []

    def work(item):
        calls.append(item["path"])
        return {"ok": item["path"].startswith("/good") or released.wait()}

    items = [{"path": "/hung/log"}, {"path": "/good/log"}]
    for _ in range(2):
        hung, good = files.each(work, items, 1)
        assert (hung["error"], good) == ("The file system does not answer", {"ok": True})
    assert calls.count("/hung/log") == 1
    released.set()
    until(lambda: files.each(work, items, 1)[0] == {"ok": True})


@given(st.lists(st.tuples(st.binary(max_size=30), st.text())), st.integers(1, 40))
def test_frames_survive_banners_and_any_chunking(parts, size):
    marker, unpacker = b"0f3a9c1d5e7b2468", Unpacker(b"0f3a9c1d5e7b2468")
    stream = b"".join(noise + pack(marker, {"text": text}) for noise, text in parts)
    found = [
        message for start in range(0, len(stream), size) for message in unpacker.feed(stream[start : start + size])
    ]
    assert [message["text"] for message in found] == [text for _, text in parts]


@given(st.lists(st.text("abc", max_size=8), min_size=1), st.integers(1, 5), st.booleans())
def test_paging_either_way_visits_each_matching_line_once(home, monkeypatch, lines, count, forward):
    monkeypatch.setattr(pages, "BLOCK", 24)
    (home / "log").write_text("".join(f"{line}\n" for line in lines))
    reader = PageReader(masked=False)
    query = {
        "surroundings": reader.surroundings,
        "path": str(home / "log"),
        "count": count,
        "forward": forward,
        "show": ["a|^$"],
        "hide": ["cc"],
        "anchor": None,
    }
    offset, found = 0 if forward else None, []
    while True:
        reply = pages.page(9, offset=offset, **query)
        offset, found = reply["reached"], sorted([*found, *reader.lines(reply["excerpts"])])
        if offset == (reply["size"] if forward else 0):
            break
    assert [text for _, _, text in found] == [line for line in lines if ("a" in line or not line) and "cc" not in line]


@pytest.mark.parametrize(
    "chatter", [b"no such letters\n", b"p\xc3\xa9ts_ \0 all its bytes\n", b"p\xc3\xa9ts_ without a zero\n"]
)
def test_a_marker_is_found_in_a_full_block_whichever_of_its_bytes_the_chatter_has(chatter):
    markers = [{"text": "_stép"}]
    quiet = (chatter * scan.BLOCK)[: scan.BLOCK]
    line = "a _stép\n".encode()
    start = 100 * len(chatter)
    marked = quiet[:start] + line + quiet[start + len(line) :]
    assert scan.select(quiet, scan.BLOCK, markers, {}) == []
    assert scan.select(marked, scan.BLOCK, markers, {}) == [[start, start + len(line)]]
