"""Other people's real logs, against model-labelled answers. An empty cell is not checked."""

import csv
import re

import pytest

from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState, find_trainer
from rlconsole.verdicts.attempt import Attempt, Log
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.gate import judge
from rlconsole.verdicts.health import assess
from rlconsole.verdicts.learning.trend import Trend
from tests.support import samples
from tests.support.attempts import job


def answers(column):
    with open(samples() / "ANSWERS.tsv") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row[column]]
    assert rows
    return rows


def test_every_sample_gives_its_framework_points_last_step_and_last_reward(cli):
    for row in answers("framework") + answers("points"):
        found = cli("metrics", samples() / row["file"], "--json").json
        assert row["framework"] in ("", found["framework"]), row["file"]
        assert row["points"] in ("", str(len(found["points"]))), row["file"]
        assert row["last_step"] in ("", str(found["last_step"])), row["file"]
        if row["last_reward"]:
            assert found["points"][-1]["reward"] == pytest.approx(float(row["last_reward"]), abs=1e-4), row["file"]


def test_every_sample_gives_its_verdict_and_cause(cli):
    for row in answers("verdict"):
        answer = cli("gate", samples() / row["file"], "--json")
        assert (answer.json["verdict"], answer.json["cause"] or "") == (row["verdict"], row["cause"]), row["file"]
        assert answer.status == {"verified": 0, "failed": 1}.get(row["verdict"], 3)


def test_the_headline_is_the_root_and_not_rays_wrapper(cli):
    found = cli("gate", samples() / "skyrl" / "crash_in_first_step.out", "--json").json
    assert (found["headline"], found["wandb_run"]) == (
        "FileNotFoundError: [Errno 2] No such file or directory",
        "n7rlma1z",
    )


def replay(text):
    """Each line is shown at the time that the log's own step durations give it, and again just before the next."""
    trainer = find_trainer([(0, text)], BUILT_IN)
    digest, clock, offset = ParseState(Facts(trainer.name)), 1000.0, 0
    for line in re.findall(r"[^\r\n]*[\r\n]", text):
        records = digest.copy().read([(offset, line)], clock, BUILT_IN)
        last_output, clock = clock, clock + sum(record.seconds or 0 for record in records) + 0.001
        yield Attempt(job(1), (Log("out", digest.facts, offset, last_output, caught_up=True),)), clock
        digest.read([(offset, line)], clock, BUILT_IN)
        offset += len(line)


def test_no_healthy_sample_is_ever_called_failed_or_stalled_at_its_own_pace():
    healthy = [row["file"] for row in answers("verdict") if row["verdict"] == "verified" and not row["cause"]]
    lengths = []
    for name in healthy:
        seen = set()
        for attempt, now in replay((samples() / name).read_bytes().decode(errors="replace") + "\n"):
            gate = judge([attempt], BUILT_IN, now)
            assert gate.failure is None, name
            seen |= {gate.verdict, assess([attempt], gate, Trend(), NO_FINDINGS, HealthSettings(), now).status}
        assert not seen & {"failed", "stalled"}, name
        lengths.append(now - 1000)
    assert sum(length > 1200 for length in lengths) >= 4, "these are long enough to stall"
