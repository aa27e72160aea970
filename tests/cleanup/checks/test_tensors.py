"""The check for NaN and infinities, against numpy's and ml_dtypes' own idea of each type."""

import hashlib
import struct

import ml_dtypes
import numpy
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cleanup.checks import tensors, weights
from rlconsole.cleanup.hubs.base import CHUNK
from rlconsole.probe.disk.weights import FLOATS, Flaw, Tensor
from tests.support.runs import weights as made

TYPES = {
    "F64": numpy.float64,
    "F32": numpy.float32,
    "C64": numpy.complex64,
    "F16": numpy.float16,
    "BF16": ml_dtypes.bfloat16,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "I32": numpy.int32,
    "U8": numpy.uint8,
}


def flaw_in(path, block=CHUNK):
    data = path.read_bytes()
    try:
        check = tensors.FiniteCheck(tensors.layout(path))
        for start in range(0, len(data), block):
            check.feed(data[start : start + block])
    except Flaw as flaw:
        return str(flaw)
    return None


@pytest.mark.parametrize("dtype", [name for name in FLOATS if name != "C64"])
def test_every_sign_and_exponent_of_each_type_is_judged_as_its_library_judges_it(dtype):
    width = numpy.dtype(TYPES[dtype]).itemsize
    tops = numpy.arange(1 << min(16, 8 * width), dtype=f"<u{width}") << max(0, 8 * width - 16)
    numbers = numpy.concatenate([tops, tops | 1]).view(TYPES[dtype])

    def feed(values):
        tensors.FiniteCheck([Tensor("w", dtype, 0, values.nbytes)]).feed(values.tobytes())

    feed(numbers[numpy.isfinite(numbers)])
    flawed = numbers[~numpy.isfinite(numbers)]
    assert len(flawed)
    for value in flawed:
        with pytest.raises(Flaw, match="NaN" if numpy.isnan(value) else "an infinity"):
            feed(numpy.array([value]))


@st.composite
def some_tensor(draw):
    dtype = draw(st.sampled_from(list(TYPES)))
    width = numpy.dtype(TYPES[dtype]).itemsize
    size = width * draw(st.integers(0, 4))
    edges = st.sampled_from([0, 1, 0x3F, 0x7B, 0x7C, 0x7F, 0x80, 0xF0, 0xFF])
    return dtype, width, bytes(draw(st.lists(edges, min_size=size, max_size=size)))


def is_finite(dtype, data):
    return numpy.isfinite(numpy.frombuffer(data, TYPES[dtype])).all()


@given(held=st.lists(some_tensor(), max_size=5), padding=st.integers(0, 8), block=st.integers(1, 40))
def test_blocks_of_any_size_find_the_first_bad_tensor_and_no_other(home, held, padding, block):
    named = {f"t{9 - index}": tensor for index, tensor in enumerate(held)}
    (path := home / "model.safetensors").write_bytes(made.safetensors(named, padding))
    bad = [name for name, (dtype, _, data) in named.items() if not is_finite(dtype, data)]
    found = flaw_in(path, block)
    assert f"tensor {bad[0]} holds" in found if bad else found is None


@pytest.mark.parametrize("padding", range(8))
@pytest.mark.parametrize("place", ["across", "last"])
def test_one_bad_number_is_found_where_a_read_cuts_it_and_at_the_very_end(home, padding, place):
    data = bytearray(made.safetensors({"w": ("F64", 8, bytes(CHUNK + 4096))}, padding))
    at = CHUNK - 1 - (CHUNK - 1 - len(data)) % 8 if place == "across" else len(data) - 8
    data[at : at + 8] = struct.pack("<d", -numpy.inf)
    (path := home / "model.safetensors").write_bytes(data)
    with pytest.raises(weights.Unusable, match="tensor w holds an infinity"):
        weights.checked_digest(path.name, path)


def test_a_file_from_the_real_library_is_hashed_if_sound_and_refused_if_not(home):
    path = home / "model.safetensors"
    held = {name: numpy.ones((3, 5), TYPES[name]) for name in ("F64", "F32", "F16", "BF16", "C64")}
    held |= {"ids": numpy.full(7, -1, numpy.int64), "empty": numpy.ones(0, numpy.float32)}
    safetensors.numpy.save_file(held, path)
    assert weights.checked_digest(path.name, path).sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    held["C64"][2, 4] = complex(1, numpy.nan)
    safetensors.numpy.save_file(held, path)
    assert flaw_in(path) == "is not finite: tensor C64 holds NaN"


@pytest.mark.parametrize(
    "header",
    [
        b"[]",
        b'{"w": 1}',
        b'{"w": {"dtype": "F32", "data_offsets": [0, 6]}}',
        b'{"w": {"dtype": "F32", "data_offsets": [8, 4]}}',
        b'{"w": {"dtype": "F32", "data_offsets": [0, 400]}}',
        b'{"w": {"dtype": "U8", "data_offsets": [0, 8]}, "v": {"dtype": "F32", "data_offsets": [4, 8]}}',
    ],
)
def test_a_header_that_does_not_describe_the_file_is_a_flaw(home, header):
    (path := home / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(16))
    assert flaw_in(path) in ("has a damaged header", "is cut, in tensor w")


@given(junk=st.binary(min_size=1, max_size=4), at=st.integers(0, 150))
def test_damage_gives_a_flaw_or_none_and_never_a_fault(home, junk, at):
    data = bytearray(made.safetensors({"a": ("F32", 4, made.NAN), "b": ("F16", 2, bytes(8))}))
    data[at : at + len(junk)] = junk
    (path := home / "model.safetensors").write_bytes(data)
    found = flaw_in(path, 7)
    assert found is None or found.startswith(("has a damaged", "is cut", "is not finite"))
