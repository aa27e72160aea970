import os
import random

import pytest

from rlconsole.config.formats.files import MAX_BYTES
from rlconsole.demo.files import log_to_wandb, wandb_file
from rlconsole.errors import UserError
from rlconsole.ledger import markdown
from rlconsole.lint import script
from rlconsole.probe.metrics.records import MAX_RECORD, read_events, read_wandb
from tests.support.runs.saved_files import EVENTS, as_event, saved
from tests.support.texts import logs


def bomb(shape):
    return "a0: &a0 {a: 1}\n" + "".join(f"a{n}: &a{n} {shape % ', '.join([f'*a{n - 1}'] * 9)}\n" for n in range(1, 12))


ODD_YAML = {
    "100,000 values": bomb("[%s]"),
    "aliases written out": bomb("{<<: [%s]}"),
    "inside its own anchor": "keys: &a {a: *a}",
    "50 deep": "theme: " + "[" * 60 + "]" * 60,
    "100 digits": "theme: 0x" + "f" * 5000,
    "limit of 1 MB": "#" * (MAX_BYTES + 1),
    "line 1: not valid YAML: this is no bool": "read_only: !!bool maybe",
    "stands for no character": 'theme: "\\0"',
}


@pytest.mark.parametrize("said", ODD_YAML)
@pytest.mark.parametrize(("name", "words"), [("config.yaml", ["jobs"]), ("recipes/a.yaml", ["launch", "a"])])
def test_yaml_past_a_limit_is_refused_by_name(cli, folder, name, words, said):
    saved(folder / "cluster_configs/a.yaml", b"transport: local")
    saved(folder / name, ODD_YAML[said].encode())
    answer = cli(*words)
    assert (answer.status, name in answer.err, said in answer.err) == (2, True, True)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (os.mkfifo, "empty pipe"),
        (lambda path: path.symlink_to("/dev/zero"), "larger than the limit"),
        (lambda path: path.symlink_to(path), "symbolic links"),
    ],
)
def test_what_is_not_a_file_is_not_waited_for(cli, folder, make, said):
    saved(folder / "cluster_configs/a.yaml", b"transport: local")
    (folder / "recipes").mkdir()
    make(path := folder / "recipes/a.yaml")
    for words in (["launch", "a"], ["lint", "script", path], ["lint", "overrides", path, "a=1"]):
        answer = cli(*words)
        assert (answer.status, said in answer.err) == (2, True)


def test_a_huge_demo_index_is_refused(cli, home):
    (home / "trajectory_index.json").touch()
    os.truncate(home / "trajectory_index.json", 1 << 30)
    assert "limit of 16 MB" in cli("lint", "demo-buffer", home).err


@pytest.mark.parametrize("text", ["a" + " | a" * 4000, "a=$a; python $a\n" * 600], ids=["pipeline", "variables"])
def test_a_tangled_script_is_given_up_on(text):
    assert "tangled" in script.check(text)[0].message


def test_a_long_plain_script_is_still_checked():
    text = "set -e\nout=/runs\n" + 'python train.py --seed 1 --out "$out/a"\n' * 2000 + "ls *.pt\n"
    assert [finding.rule for finding in script.check(text)] == ["unguarded-ls"]


@pytest.mark.parametrize(
    ("piece", "count", "said"),
    [("\n", markdown.MAX_LINES, "lines"), ("|", 300, "line 2.*columns"), ("a", markdown.MAX_ROW, "line 2.*characters")],
)
def test_a_ledger_past_a_limit_is_refused(piece, count, said):
    with pytest.raises(UserError, match=said):
        markdown.Document("running.md", f"# Running\n|{piece * count}|").check("running.md")


def test_long_lines_and_many_or_long_keys_leave_the_curve_whole(cli, home):
    steps = [logs.mirror(step, 0.5, **{f"z{step}/{n}": 1 for n in range(2000)}) for step in (2, 3, 4)]
    first, long = logs.mirror(1, 0.5, **{"k" * 600: 1}), logs.mirror(5, 0.5, text="x" * 2_000_000)
    (home / "a.out").write_text("".join([first, *steps, long, logs.mirror(6, 0.5)]))
    answer = cli("metrics", home / "a.out", "--json")
    assert [point["step"] for point in answer.json["points"]] == [1, 2, 3, 4, 6]
    assert "first 5,000 metrics" in answer.err and "1 damaged record" in answer.err
    assert len(answer.json["keys"]) <= 5001 and max(map(len, answer.json["keys"])) < 100


@pytest.mark.parametrize("junk", [bytes(70_001), random.Random(1).randbytes(70_001)], ids=["zeros", "noise"])
def test_records_are_found_again_after_junk_and_after_one_that_is_too_large(home, junk):
    events = as_event(EVENTS[0]) + junk + as_event(bytes(MAX_RECORD + 1)) + as_event(EVENTS[1])
    rows, used, damaged = read_events(events, 0, len(events))
    assert (len(rows), used, damaged) == (2, len(events), 1)

    log_to_wandb(home, 1, {"a": 1})
    with wandb_file(home).open("ab") as file:
        file.write(junk)
    log_to_wandb(home, 2, {"a": "x" * MAX_RECORD})
    log_to_wandb(home, 3, {"a": 3})
    data = wandb_file(home).read_bytes()
    rows, used, damaged = read_wandb(data, 0, len(data))
    assert ([row[0] for row in rows], used, damaged) == ([1, 3], len(data), 1)
