"""Files as people save them give the same result, or a message that names the cause."""

from dataclasses import replace

import pytest

from rlconsole.config.recipes import load_recipe
from rlconsole.config.settings import load_config
from rlconsole.errors import UserError
from rlconsole.ledger import files
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.rows import rows, sheets
from tests.support.runs.saved_files import saved
from tests.support.texts import logs
from tests.support.texts.job_scripts import BROKEN

WAYS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "blank lines": lambda text: f"\n{text}\n".replace("\n", "\n \n").replace("|\n \n|-", "|\n|-").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
TABLE = "| Job | State |\n|---|---|\n| 1 | RUNNING |\n| 2 | PENDING |\n"


@pytest.mark.parametrize("way", WAYS)
def test_each_kind_of_file_in_each_way(cli, fleet, home, folder, way):
    texts = {
        folder / "config.yaml": "ledger:\n  path: /café\n",
        folder / "recipes/a.yaml": "command: echo a\nkeys:\n  seed: 7\n",
        home / "running.md": TABLE,
        home / "job.sh": BROKEN,
        home / "a.out": logs.rsl_rl(1, 0.5) + logs.rsl_rl(2, 0.75),
    }
    for path, text in texts.items():
        saved(path, WAYS[way](text))
    settings = load_config(folder).settings.ledger
    assert (settings.path, load_recipe(folder, "a").keys["seed"].default) == ("/café", ("7",))

    place = files.Place(fleet.here, str(home), replace(settings, path=str(home)))
    lint, metrics = cli("lint", "script", home / "job.sh", "--json"), cli("metrics", home / "a.out", "--json")
    if way == "utf-16":
        assert "UTF-16" in lint.json["error"] and "UTF-16" in metrics.json["error"]
        with pytest.raises(UserError, match="Save it as UTF-8"):
            files.read(place)
    else:
        assert len(lint.json["findings"]) == 5
        assert [point["reward"] for point in metrics.json["points"]] == [0.5, 0.75]
        assert [row.job for row in files.read(place).rows] == ["1", "2"]


def test_a_blank_line_still_parts_a_table_from_the_next_one_and_from_prose():
    document = Document("running.md", f"{TABLE}\n{TABLE.upper()}\nPipe 3 | through less.\n")
    found = sheets(document, {})
    assert (len(found), [row.job for row in rows(document, found)]) == (2, ["1", "2", "1", "2"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("theme:\xa0dark\nread_only: true", "no-break space"),
        ("commands: {a: {key: A, run: [ls\xa0-l]}}", "no-break space"),
        ("theme: dark\n\x1a", "U\\+001A"),
        ("Theme: dark", "'theme'"),
        ("publish: {hub: {kind: Folder}}", "'folder'"),
    ],
)
def test_what_cannot_be_seen_in_a_file_is_named(folder, text, said):
    saved(folder / "config.yaml", text.encode())
    with pytest.raises(UserError, match=said):
        load_config(folder)
