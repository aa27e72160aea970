"""Whether a Hugging Face export is whole: its shards, and its config and tokenizer."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.text import byte_size

INDEX = "model.safetensors.index.json"
MAX_INDEX = 16 << 20
MAX_READ = 32 << 20
ESSENTIAL = ("config.json", "tokenizer.json", "tokenizer.model", "tokenizer_config.json")
# One export may have gained these by hand, so they count only if most have them.
USUAL = "generation_config.json chat_template.jinja special_tokens_map.json added_tokens.json vocab.json merges.txt"
# tokenizer_config.json is not among them: it holds settings, and no vocabulary.
_VOCABULARY = re.compile(
    r"(?:tokenizer|vocab|tekken)\.json|vocab\.txt|(?:tokenizer|spiece|sentencepiece).*\.model.*|.*\.tiktoken"
)
COMPANIONS = "|".join(map(re.escape, (*ESSENTIAL, *USUAL.split(), INDEX, "adapter_config.json")))
_CONFIGS = ("config.json", "adapter_config.json")


def _expected_shards(export: str, present: list[str], index: str | None) -> list[str] | None:
    """None if the index is damaged."""
    if index is not None:
        try:
            return sorted({posixpath.join(export, name) for name in json.loads(index)["weight_map"].values()}) or None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
    return present


def _shard_problem(shards: list[str] | None, indexed: bool, sizes: dict[str, tuple[int, int | None]]) -> str:
    if shards is None:
        return f"{INDEX} is damaged"
    if not shards:
        return "its export holds no weights"
    if not indexed and re.search(r"-of-0*(?!1\.)[1-9]\d*\.safetensors$", shards[0]):
        return f"{INDEX} is missing"
    for shard in shards:
        name = posixpath.basename(shard)
        size, promised = sizes.get(shard, (None, None))
        if size is None:
            return f"shard {name} is missing"
        if promised is None or size < promised:
            return f"shard {name} is cut: {byte_size(size)}" + (
                f" of {byte_size(promised)}" if promised else ", with no whole header"
            )
    return ""


def _is_cut(connection: Connection, path: str, size: int) -> bool:
    if not (0 < size <= MAX_READ and path.endswith(".json")):
        return not size
    return not folders.texts(connection, [path], size, strict=True).get(path, "").rstrip().endswith("}")


def _companion_problem(connection: Connection, export: str, sizes: Mapping[str, Mapping[str, int]]) -> str:
    for name in (*ESSENTIAL, *USUAL.split()):
        others = [held[name] for path, held in sizes.items() if path != export and name in held]
        size = sizes[export].get(name)
        if size is None and others and (name in ESSENTIAL or 2 * len(others) > len(sizes)):
            return f"it lacks {name}, which other exports have"
        if size is not None and size < max(others, default=0) and _is_cut(connection, f"{export}/{name}", size):
            return f"its {name} is cut"
    return ""


def _companion_problems(connection: Connection, exports: Collection[str]) -> dict[str, str]:
    """Nothing lists an export's config and tokenizer, so its siblings show what it should have."""
    names = "|".join(map(re.escape, (*ESSENTIAL, *USUAL.split())))
    sizes: dict[str, dict[str, int]] = {export: {} for export in exports}
    for path, size in folders.sizes(connection, folders.matching(connection, exports, names, strict=True)).items():
        sizes[posixpath.dirname(path)][posixpath.basename(path)] = size
    return {export: _companion_problem(connection, export, sizes) for export in exports}


def problems(connection: Connection, exports: Collection[str]) -> dict[str, str]:
    """For each of a run's exports, and empty where it is whole. No marker ends one, so only its contents tell."""
    present = folders.matching(connection, exports, r".*\.safetensors", strict=True)
    indexes = folders.texts(connection, (f"{export}/{INDEX}" for export in exports), MAX_INDEX, strict=True)
    sizes = folders.tensor_sizes(connection, present)
    found = _companion_problems(connection, exports)
    for export in exports:
        index = indexes.get(f"{export}/{INDEX}")
        own = [path for path in present if posixpath.dirname(path) == export]
        found[export] = _shard_problem(_expected_shards(export, own, index), index is not None, sizes) or found[export]
    return found


def doubts(files: Mapping[str, Path]) -> Iterator[str]:
    filled = [name for name, path in files.items() if "/" not in name and path.stat().st_size]
    if not any(map(_VOCABULARY.fullmatch, filled)):
        yield "The export has no tokenizer, so the published model cannot be used without the base model's."
    if not any(name in filled for name in _CONFIGS):
        yield "The export has no config.json, so the published model cannot be loaded as it is."
