"""Reading an event file a step at a time gives what reading it a record at a time gives."""

import itertools
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import HistogramProto, Summary, SummaryMetadata
from tensorboardX.proto.tensor_pb2 import TensorProto
from tensorboardX.proto.tensor_shape_pb2 import TensorShapeProto

from rlconsole.probe.metrics import records
from rlconsole.probe.metrics.records import pack_rows, read_events, unpack_rows
from tests.support.runs.saved_files import as_event

FORMS = {
    "plain": lambda value: {"simple_value": value},
    "floats": lambda value: {"tensor": TensorProto(dtype="DT_FLOAT", float_val=[value])},
    "doubles": lambda value: {"tensor": TensorProto(dtype="DT_DOUBLE", double_val=[value])},
    "content": lambda value: {"tensor": TensorProto(dtype="DT_FLOAT", tensor_content=struct.pack("<f", value))},
    "histogram": lambda value: {"histo": HistogramProto(sum=value, bucket=[value] * 60)},
    "image": lambda value: {"image": Summary.Image(encoded_image_string=bytes(9000 + int(value)))},
}
SCALARS = ("plain", "floats", "doubles", "content")
PLUGIN = {"metadata": SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name="scalars"))}
WRITERS = {
    "PyTorch and tensorboardX": FORMS["plain"],
    "PyTorch, new_style": lambda value: FORMS["floats"](value) | PLUGIN,
    "PyTorch, double_precision": lambda value: FORMS["doubles"](value) | PLUGIN,
    "tensorboard.summary": lambda value: {
        "tensor": TensorProto(dtype="DT_FLOAT", tensor_shape=TensorShapeProto(), float_val=[value]),
        **PLUGIN,
    },
    "tf.summary": lambda value: {
        "tensor": TensorProto(
            dtype="DT_FLOAT", tensor_shape=TensorShapeProto(), tensor_content=struct.pack("<f", value)
        ),
        **PLUGIN,
    },
}
TAGS = ("r", "s", "train/reward", "train/reward_std", "Reward / Total (mean)", "récompense", "x" * 130, "x" * 131)


def event(step, values):
    summary = Summary(value=[Summary.Value(tag=form, **FORMS[form](value)) for form, value in values.items()])
    return as_event(Event(wall_time=1e9 + step, step=step, summary=summary).SerializeToString())


def one_record_each(steps, forms):
    return b"".join(event(step, {form: step / 4}) for step in steps for form in forms)


def read(data):
    return read_events(data, 0, len(data))


@pytest.mark.parametrize("together", [False, True])
def test_every_form_of_scalar_is_read_among_histograms_and_images_while_the_step_grows_wider(together):
    steps = [*range(6), *range(124, 132), *range(16380, 16390)]
    forms = ("plain", "floats", "histogram", "doubles", "content", "image")
    if together:
        data = b"".join(event(step, dict.fromkeys(SCALARS, step / 4)) for step in steps)
    else:
        data = one_record_each(steps, forms)
    rows = [[step, 1e9 + step, dict.fromkeys(SCALARS, step / 4)] for step in steps]
    assert read(data) == (rows, len(data), 0)
    assert unpack_rows(pack_rows(rows)) == rows


def as_written(writer, step, values):
    summary = Summary(value=[Summary.Value(tag=tag, **WRITERS[writer](value)) for tag, value in values.items()])
    return as_event(Event(wall_time=1e9 + step / 8, step=step, summary=summary).SerializeToString())


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=30)
@given(
    tag_lists=st.lists(st.lists(st.sampled_from(TAGS), min_size=1, unique=True), min_size=1, max_size=3),
    steps=st.lists(
        st.tuples(st.sampled_from([0, 1, 1, 1, 1, 100, 20_000, 1 << 33, -3]), st.integers(0, 5)), min_size=8
    ),
    numbers=st.lists(st.floats(width=32), min_size=1, max_size=7),
    together=st.booleans(),
)
def test_each_writers_steps_give_what_its_records_give(writer, tag_lists, steps, numbers, together):
    values = itertools.cycle(numbers)
    step = 0
    data = b""
    written = []
    for stride, choice in steps:
        step = max(0, step + stride)
        row = {tag: next(values) for tag in tag_lists[choice % len(tag_lists)]}
        parts = [row] if together else [{tag: value} for tag, value in row.items()]
        data += b"".join(as_written(writer, step, part) for part in parts)
        written += [(step, tag, value) for tag, value in row.items()]
    for rows, used, damaged in (read(data), records._read_events(data, 0, len(data), shapes=None)):
        found = [(step, tag, value) for step, _, row in unpack_rows(pack_rows(rows)) for tag, value in row.items()]
        assert (repr(found), used, damaged) == (repr(written), len(data), 0)  # by repr, since NaN equals nothing
        assert all(time == 1e9 + step / 8 for step, time, _ in rows)


@pytest.mark.parametrize("writer", WRITERS)
def test_only_the_first_steps_are_parsed(monkeypatch, writer):
    parsed = []
    parse = records._event
    monkeypatch.setattr(records, "_event", lambda *given: parsed.append(1) or parse(*given))
    data = b"".join(as_written(writer, step, {tag: step / 4}) for step in range(1, 101) for tag in TAGS)
    assert len(read(data)[0]) == 100
    assert len(parsed) <= 3 * len(TAGS)


def test_a_tag_at_another_step_than_its_neighbours_keeps_its_own():
    data = one_record_each(range(1, 9), ("plain", "floats")) + event(9, {"plain": 1}) + event(77, {"floats": 2})
    assert [(step, values) for step, _, values in read(data)[0][-2:]] == [(9, {"plain": 1}), (77, {"floats": 2})]


@settings(max_examples=150)
@given(count=st.sampled_from([12, 13]), place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_any_flipped_bit_costs_one_record_and_is_counted(count, place, bit):
    data = bytearray(one_record_each(range(1, count + 1), ("plain", "doubles")))
    data[int(place * len(data))] ^= 1 << bit
    rows, _, damaged = read(bytes(data))
    found = [(step, value) for step, _, values in rows for value in values.values()]
    assert (damaged, len(found)) == (1, 2 * count - 1)
    assert all(value == step / 4 for step, value in found)


def test_a_step_that_is_cut_anywhere_gives_its_whole_records_and_waits_for_the_rest():
    earlier = one_record_each(range(1, 9), ("plain", "floats"))
    first, second = event(9, {"plain": 0}), event(9, {"floats": 0})
    for cut in range(len(first + second)):
        _, used, damaged = read(earlier + (first + second)[:cut])
        assert (used - len(earlier), damaged) == (len(first) if cut >= len(first) else 0, 0)


def test_a_long_file_is_read_in_bounded_parts(cli, home):
    data = one_record_each(range(records.MAX_TURNS + 50), ("plain",))
    assert len(read(data)[0]) == records.MAX_TURNS
    (home / "events.out.tfevents.1").write_bytes(data)
    points = cli("metrics", home / "events.out.tfevents.1", "--key", "plain", "--json").json["points"]
    assert [(point["step"], point["value"]) for point in points] == [(step, step / 4) for step in range(len(points))]
    assert len(points) == records.MAX_TURNS + 50
