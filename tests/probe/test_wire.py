import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.probe.wire import Unpacker, pack, to_text


@pytest.mark.parametrize("is_local", [False, True])
@given(parts=st.lists(st.binary(max_size=9), max_size=4))
def test_bytes_arrive_as_text_each_in_its_place(parts, is_local):
    frame = pack(b"MARK", {"parts": [{"text": part} for part in parts], "last": b"\n\xff", "id": 1}, is_local)
    expected = {"parts": [{"text": to_text(part)} for part in parts], "last": "\n\udcff", "id": 1}
    assert Unpacker(b"MARK").feed(frame * 2) == [expected] * 2


def test_a_long_message_is_compressed_unless_it_stays_on_this_machine():
    message = {"text": b"a line\n" * 20_000}
    near, far = (pack(b"MARK", message, is_local) for is_local in (True, False))
    assert len(far) < 5000 < 140_000 < len(near)
    assert Unpacker(b"MARK").feed(near + far) == [{"text": "a line\n" * 20_000}] * 2


@pytest.mark.parametrize("size", [9, 100_000])
def test_raw_bytes_arrive_as_they_are_and_a_frame_that_was_printed_into_is_dropped(size):
    data = random.Random(0).randbytes(size)
    frame = pack(b"MARK", {"data": memoryview(data), "text": b"x"})
    assert Unpacker(b"MARK").feed(frame[:-5] + b"Broadcast message" + frame[-5:] + frame) == [
        {"data": data, "text": "x"}
    ]
