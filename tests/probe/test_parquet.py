"""The probe's reader, against files that pyarrow wrote."""

import os
import random

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.probe.dumps.parquet import UnreadableRows, parquet_rows

CALL = pyarrow.struct([("name", pyarrow.string()), ("arguments", pyarrow.list_(pyarrow.int32()))])
MESSAGE = pyarrow.struct([("content", pyarrow.string()), ("tool_calls", pyarrow.list_(CALL))])
SCHEMA = pyarrow.schema(
    [
        pyarrow.field("step", pyarrow.int64(), nullable=False),
        ("text", pyarrow.large_string()),
        ("reward", pyarrow.float64()),
        ("done", pyarrow.bool_()),
        ("chat", pyarrow.list_(MESSAGE)),
    ]
)


def maybe(strategy):
    return st.none() | strategy


texts = maybe(st.builds(str.__mul__, st.text(max_size=30), st.integers(0, 200)))
calls = st.fixed_dictionaries({"name": texts, "arguments": maybe(st.lists(maybe(st.integers(-9, 9)), max_size=3))})
messages = st.fixed_dictionaries({"content": texts, "tool_calls": maybe(st.lists(maybe(calls), max_size=2))})
rows = st.fixed_dictionaries(
    {
        "step": st.integers(-(2**62), 2**62),
        "text": texts,
        "reward": maybe(st.floats(allow_nan=False)),
        "done": maybe(st.booleans()),
        "chat": maybe(st.lists(maybe(messages), max_size=3)),
    }
)
options = st.fixed_dictionaries(
    {
        "compression": st.sampled_from(["snappy", "gzip", "none"]),
        "use_dictionary": st.booleans(),
        "data_page_version": st.sampled_from(["1.0", "2.0"]),
        "row_group_size": st.sampled_from([3, 1000]),
        "data_page_size": st.sampled_from([1, 1 << 20]),
        "dictionary_pagesize_limit": st.sampled_from([10, 1 << 20]),
        "write_batch_size": st.sampled_from([2, 1024]),
    }
)


def read(path):
    with path.open("rb") as file:
        return list(parquet_rows(file.fileno(), os.path.getsize(path)))


@given(written=st.lists(rows, max_size=12), how=options)
def test_it_reads_what_was_written(home, written, how):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(written, SCHEMA), home / "file", **how)
    assert read(home / "file") == written


def test_long_texts_and_json_columns_are_read(home):
    luck = random.Random(0)
    words = [luck.randbytes(luck.choice([2, 4, 200])).hex() for _ in range(300)]
    written = [" ".join(luck.choices(words, k=20)) for _ in range(1500)]
    mixed = pyarrow.array(['{"a": [1]}'] * 1500, pyarrow.json_()) if hasattr(pyarrow, "json_") else [{"a": [1]}] * 1500
    pyarrow.parquet.write_table(pyarrow.table({"text": written, "mixed": mixed}), home / "file")
    assert read(home / "file") == [{"text": text, "mixed": {"a": [1]}} for text in written]


def test_another_compression_is_named_as_the_cause(home):
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a"]}), home / "file", compression="zstd")
    with pytest.raises(UnreadableRows, match="neither Snappy nor gzip"):
        read(home / "file")


def test_damage_anywhere_gives_rows_or_a_reason(home):
    written = [{"step": step, "text": "ab" * 40, "chat": [{"content": "hello"}]} for step in range(9)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(written, SCHEMA), home / "file", store_schema=False)
    whole = (home / "file").read_bytes()
    luck = random.Random(0)
    refused = 0
    for place in range(0, len(whole), 3):
        (home / "file").write_bytes(whole[:place] + luck.randbytes(1) + whole[place + 1 :])
        try:
            read(home / "file")
        except UnreadableRows:
            refused += 1
    assert 0 < refused < len(whole) // 3
