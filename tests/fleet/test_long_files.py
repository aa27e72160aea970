"""A long file is read in parts. The table does not wait for the last, and the probe does not wait for the console."""

import pytest
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest.read_ahead import ReadAhead
from rlconsole.storage import curves
from tests.support.runs.saved_files import as_event
from tests.support.sites.small_site import Site

STEPS = 600


def step_with_a_picture(step):
    picture = Summary.Value(tag="camera", image=Summary.Image(encoded_image_string=b"x" * 20_000))
    values = (Summary.Value(tag="Train/mean_reward", simple_value=step / 4), picture)
    events = (Event(wall_time=1e9 + step, step=step, summary=Summary(value=[value])) for value in values)
    return b"".join(as_event(event.SerializeToString()) for event in events)


@pytest.fixture
def pictures(home):
    folder = home / "run"
    folder.mkdir()
    (folder / "events.out.tfevents.1").write_bytes(b"".join(map(step_with_a_picture, range(STEPS))))
    return folder


def test_the_table_has_the_newest_step_and_reward_from_the_first_part_of_an_event_file(folder, pictures):
    site = Site(folder)
    site.job(1, f"Saving tensorboard log to {pictures}\n")
    shown = set()
    parts = 0
    with Fleet(site.config) as fleet:
        watcher = fleet.watchers["site"]
        fleet.refresh(logs=False)
        while watcher.scan():
            (run,) = watcher.view().runs
            if any(0 < source.count < STEPS for source in run.sources):
                shown.add((run.step, run.trend.reward))
                parts += 1
        (run,) = watcher.view().runs
        assert curves.series(watcher.store, run.sources) == [(step, step / 4) for step in range(STEPS)]
        assert site.sql("SELECT count(*) FROM points") == [(STEPS,)]
    assert parts > 1
    assert shown == {(STEPS - 1, (STEPS - 1) / 4)}


class Asked:
    """A connection that notes the offsets that it is asked for."""

    def __init__(self, connection):
        self.offsets = []
        self._connection = connection

    def call(self, op, files, marker_sets):
        self.offsets += [file["offset"] for file in files]
        return self._connection.call(op, files=files, marker_sets=marker_sets)


def request_for(path, reply=None, text="line"):
    reply = reply or {"offset": 0, "fingerprint": 0, "carry": {}}
    cursor = {name: reply[name] for name in ("offset", "fingerprint", "carry")}
    markers = {"bulk": [{"text": text}], "edge": []}
    return {"path": str(path), "markers": markers, "seen": None, "search": None, "cautious": False, **cursor}


@pytest.fixture
def two_parts(home):
    path = home / "long.log"
    path.write_text(f"line {'x' * 10_000}\n" * 500 + "other\n")
    return path


def test_a_part_that_was_read_ahead_is_not_read_again_and_is_never_taken_for_the_end(fleet, two_parts):
    asked = Asked(fleet.here)
    probe = ReadAhead(asked)
    (first,) = probe.scan([request_for(two_parts)])
    (second,) = probe.scan([request_for(two_parts, first)])
    assert (second["offset"], second["more"]) == (two_parts.stat().st_size, True)
    with two_parts.open("a") as file:
        file.write("line at the end\n")
    (third,) = probe.scan([request_for(two_parts, second)])
    assert (third["pieces"], third["more"]) == ([[second["offset"], "line at the end\n"]], False)
    assert asked.offsets == [0, first["offset"], second["offset"]]


def test_a_part_is_read_again_if_other_lines_are_sought_in_it(fleet, two_parts):
    probe = ReadAhead(fleet.here)
    (first,) = probe.scan([request_for(two_parts)])
    (second,) = probe.scan([request_for(two_parts, first, "other")])
    assert [text for _, text in second["pieces"]] == ["other\n"]
