"""Real files of trainers from the wider field, against model-labelled answers. An empty cell is not checked."""

import csv

import pytest

from tests.support import samples


def answers():
    with open(samples() / "FIELD.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    return rows


def agrees(expected, found):
    if expected and isinstance(found, float):
        return found == pytest.approx(float(expected), abs=1e-4)
    return expected in ("", str(found))


def test_every_sample_gives_its_framework_points_last_step_and_last_reward(cli):
    wrong = []
    for row in answers():
        found = cli("metrics", samples() / row["file"], "--json").json
        points = found["points"]
        seen = {"framework": found["framework"], "points": len(points), "last_step": found["last_step"]}
        seen["last_reward"] = points[-1]["reward"] if points else None
        wrong += [(row["file"], name, value) for name, value in seen.items() if not agrees(row[name], value)]
    assert wrong == []


def test_every_sample_gives_its_verdict_and_cause(cli):
    rows = [row for row in answers() if row["verdict"]]
    gates = {row["file"]: cli("gate", samples() / row["file"], "--json").json for row in rows}
    found = {name: (gate["verdict"], gate["cause"] or "") for name, gate in gates.items()}
    assert found == {row["file"]: (row["verdict"], row["cause"]) for row in rows}
