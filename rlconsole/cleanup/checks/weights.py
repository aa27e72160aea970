"""Checks an export's weights in the pass that hashes them, and says which of them cannot be checked."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from rlconsole.checkpoints.unusable import BadFile
from rlconsole.cleanup.checks import tensors
from rlconsole.cleanup.hubs.base import Advance, FileHash, digest_of
from rlconsole.config.paths import stamp
from rlconsole.probe.disk.weights import CHECKABLE, SAFETENSORS, Flaw
from rlconsole.text import plural

# Most are pickles, and to load one is to run it.
OPAQUE = (".bin", ".pt", ".pth", ".ckpt", ".pkl", ".distcp", ".gguf", ".onnx", ".h5", ".msgpack")
NOT_WEIGHTS = ("training_args.bin",)


class Unusable(Exception):
    """An export must be passed over. It is no failure of the cleanup, which plans again."""

    def __init__(self, found: BadFile) -> None:
        super().__init__(found.reason)
        self.found = found


def checked_digest(name: str, path: Path, advance: Advance = lambda amount: None) -> FileHash:
    """Raises `Unusable` instead, unless every number in a safetensors file is finite."""
    before = stamp(path)
    try:
        return digest_of(path, advance, tensors.FiniteCheck(tensors.layout(path)).feed)
    except Flaw as flaw:
        raise Unusable(BadFile(str(path), before, f"{name} {flaw}")) from None


def unchecked(files: Mapping[str, Path], weight_suffixes: tuple[str, ...] = ()) -> Iterator[str]:
    """The weights among an export's files that the check cannot look into."""
    for name, path in files.items():
        if name.endswith(SAFETENSORS):
            try:
                types = [tensor.dtype for tensor in tensors.layout(path) if tensor.dtype not in CHECKABLE]
            except Flaw:
                continue  # the check will pass the export over
            if types:
                yield f"{name} ({plural(len(types), 'tensor')} of an unknown type, such as {types[0]})"
        elif name.endswith(OPAQUE + weight_suffixes) and path.name not in NOT_WEIGHTS:
            yield f"{name} (not safetensors)"
