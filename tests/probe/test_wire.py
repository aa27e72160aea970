import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.probe.wire import Unpacker, pack, to_text


@pytest.mark.parametrize("compress", [False, True])
@given(parts=st.lists(st.binary(max_size=9), max_size=4))
def test_bytes_arrive_as_text_each_in_its_place(parts, compress):
    frame = pack(b"MARK", {"parts": [{"text": part} for part in parts], "last": b"\n\xff", "id": 1}, compress)
    expected = {"parts": [{"text": to_text(part)} for part in parts], "last": "\n\udcff", "id": 1}
    assert Unpacker(b"MARK").feed(frame * 2) == [expected] * 2
