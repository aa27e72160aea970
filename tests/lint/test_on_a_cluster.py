"""The lints on `CLUSTER:/PATH`."""

import json

import pytest

from rlconsole.lint.demo_buffer import INDEX, METADATA
from tests.support.runs.demo_buffers import BARE, FILES, META


@pytest.fixture(autouse=True)
def far(folder):
    (folder / "cluster_configs").mkdir(parents=True, exist_ok=True)
    (folder / "cluster_configs" / "far.yaml").write_text("transport: local\n")


@pytest.mark.parametrize(
    ("kind", "text", "more"),
    [
        ("script", "\ufeff#!/bin/bash\r\nset -euo pipefail\r\nlast=$(ls -d run/global_step_* | sort -n)\r\n", ()),
        ("overrides", "cluster:\n  component_placement:\n    actor,env: all\n", ("cluster.component_placement.env=0",)),
    ],
)
def test_a_file_on_a_cluster_has_the_findings_of_one_here(cli, home, kind, text, more):
    (home / "file").write_bytes(text.encode())
    here = cli("lint", kind, home / "file", *more, "--json").json["findings"]
    assert here and cli("lint", kind, f"far:{home}/file", *more, "--json").json["findings"] == here
    assert cli("lint", kind, "far:~/file", *more).out.startswith(f"far:{home}/file")


def test_a_buffer_on_a_cluster_is_repaired_only_when_confirmed_and_keeps_a_backup(cli, home):
    for name, content in {METADATA: META, INDEX: BARE, **dict.fromkeys(FILES, "")}.items():
        (home / name).write_text(json.dumps(content))
    (home / f"{INDEX}.bak").write_text("older")
    assert cli("lint", "demo-buffer", f"far:{home}", "--fix").status == 1
    assert json.loads((home / INDEX).read_text()) == BARE
    assert cli("lint", "demo-buffer", f"far:{home}", "--fix", "--yes").status == 0
    assert [(home / f"{INDEX}.{end}").read_text() for end in ("bak", "bak.1")] == ["older", json.dumps(BARE)]


def test_bad_places_are_named(cli, home):
    with (home / "large").open("wb") as file:
        file.truncate(5 << 20)
    complaints = {"fra:/x": "'far'", "far:/nowhere": "far:/nowhere: cannot be read", f"far:{home}/large": "4 MB"}
    for word, complaint in complaints.items():
        answer = cli("lint", "script", word)
        assert (answer.status, complaint in answer.err) == (2, True), answer.err
