"""Checks an RLinf demo buffer from its two JSON files and the names of the others."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from rlconsole.lint.finding import Finding
from rlconsole.text import plural

METADATA = "metadata.json"
INDEX = "trajectory_index.json"
ENTRIES = "trajectory_index"
IDS = "trajectory_id_list"
FORMATS = ("pt", "pkl")
BOM = "\ufeff"
MAX_BYTES = 16 << 20
METADATA_KEYS = {
    "trajectory_format": "'pt' or 'pkl', as the data files end",
    "size": "the number of trajectories, as an integer",
    "total_samples": "the sum of the entries' num_samples",
    "trajectory_counter": "the highest id plus one",
    "seed": "a whole number",
}
ENTRY_KEYS = ("num_samples", "trajectory_id", "max_episode_length", "shape", "model_weights_id")

Entries = dict[int, dict[str, Any]]


def check(
    metadata: str | None, index: str | None, files: Collection[str], *, ranks: int = 1, min_size: int = 1
) -> list[Finding]:
    found: list[Finding] = []
    meta = _object(METADATA, metadata, found)
    top = _object(INDEX, index, found)
    if meta is not None:
        found += _metadata_keys(meta)
    if top is None:
        return found
    if shape := list(_index_shape(top)):
        return found + shape
    ids, entries = ids_and_entries(top)
    found += _listed(ids, entries)
    found += _totals(meta or {}, ids, entries)
    form = (meta or {}).get("trajectory_format")
    found += _data_files(ids, entries, set(files), (form,) if form in FORMATS else FORMATS)
    found += _shares(len(ids), max(1, ranks), max(1, min_size))
    return found


def is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def is_id(value: object) -> bool:
    if isinstance(value, float):
        return value.is_integer()
    return type(value) is int or (isinstance(value, str) and bool(re.fullmatch(r"\s*[-+]?\d{1,99}\s*", value)))


def is_valid(key: str, value: object) -> bool:
    return value in FORMATS if key == "trajectory_format" else is_count(value)


def is_well_formed(top: dict[str, Any]) -> bool:
    return not any(_index_shape(top))


def ids_and_entries(top: dict[str, Any]) -> tuple[list[int], Entries]:
    return [int(trajectory) for trajectory in top[IDS]], {int(key): entry for key, entry in top[ENTRIES].items()}


def total_samples(ids: Sequence[int], entries: Entries) -> int | None:
    counts: list[Any] = [entries.get(trajectory, {}).get("num_samples") for trajectory in ids]
    return sum(counts) if all(is_count(count) and count < 2**63 for count in counts) else None


def file_stems(ids: Sequence[int], entries: Entries) -> list[str]:
    named = [trajectory for trajectory in dict.fromkeys(ids) if "model_weights_id" in entries.get(trajectory, {})]
    return [f"trajectory_{trajectory}_{entries[trajectory]['model_weights_id']}" for trajectory in named]


def _some(items: Iterable[object]) -> str:
    names = [str(item)[:100] for item in items]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _object(name: str, text: str | None, found: list[Finding]) -> dict[str, Any] | None:
    if text is None:
        cause = f"{name} is missing, so RLinf stops with FileNotFoundError."
        found.append(Finding("missing-json", f"{cause} Check that this is the buffer's folder, or restore the file."))
        return None
    if len(text) >= MAX_BYTES:  # a launch reads no more than this
        found.append(Finding("invalid-json", f"{name} is over {MAX_BYTES >> 20} MB, and is not checked."))
        return None
    if text.startswith(BOM):
        cause = f"{name} starts with a byte-order mark, which RLinf's JSON reader rejects."
        found.append(Finding("invalid-json", f"{cause} Save it as plain UTF-8."))
    try:
        data = json.loads(text.removeprefix(BOM))
    except (ValueError, RecursionError) as error:
        cause = f"{name} is not valid JSON ({error})."
        found.append(Finding("invalid-json", f"{cause} Correct it and save it as UTF-8, or convert the demos again."))
        return None
    if isinstance(data, dict):
        return data
    keys = ", ".join(METADATA_KEYS if name == METADATA else (ENTRIES, IDS))
    found.append(Finding("invalid-json", f"{name} is not a JSON object. Make it one, with the keys {keys}."))
    return None


def _metadata_keys(meta: dict[str, Any]) -> Iterator[Finding]:
    for key, meaning in METADATA_KEYS.items():
        if key not in meta:
            yield Finding("metadata-key", f"{METADATA} lacks '{key}'. Set it to {meaning}.")
        elif not is_valid(key, meta[key]):
            yield Finding(
                "metadata-value", f"'{key}' in {METADATA} is {json.dumps(meta[key])[:40]}. Set it to {meaning}."
            )


def _index_shape(top: dict[str, Any]) -> Iterator[Finding]:
    for key, kind, meaning in ((ENTRIES, dict, "an object from id to entry"), (IDS, list, "a list of the ids")):
        if key not in top:
            effect = "so the buffer loads as empty and training waits for ever in silence"
            yield Finding("index-key", f"{INDEX} lacks the top-level key '{key}', {effect}. Add it as {meaning}.")
        elif not isinstance(top[key], kind):
            yield Finding("index-value", f"'{key}' in {INDEX} has the wrong type. Make it {meaning}.")
        elif odd := [json.dumps(trajectory) for trajectory in top[key] if not is_id(trajectory)]:
            cause = f"'{key}' in {INDEX} has ids that are not whole numbers: {_some(odd)}."
            yield Finding("index-value", f"{cause} Number the trajectories from 0.")
        elif kind is dict and (
            odd := [trajectory for trajectory, entry in top[key].items() if not isinstance(entry, dict)]
        ):
            cause = f"{INDEX} has entries that are not objects: {_some(odd)}."
            yield Finding("index-entry", f"{cause} Give each one {', '.join(ENTRY_KEYS)}.")


def _listed(ids: Sequence[int], entries: Entries) -> Iterator[Finding]:
    if odd := [trajectory for trajectory in ids if trajectory not in entries]:
        cause = f"'{IDS}' names ids that have no entry in '{ENTRIES}': {_some(odd)}."
        yield Finding("unknown-id", f"{cause} Add the entries, or remove the ids.")
    if odd := [trajectory for trajectory, times in Counter(ids).items() if times > 1]:
        yield Finding("duplicate-id", f"'{IDS}' repeats {_some(odd)}, which skews the sampling. List each id once.")
    used = [trajectory for trajectory in dict.fromkeys(ids) if trajectory in entries]
    for key in ENTRY_KEYS:
        if odd := [trajectory for trajectory in used if key not in entries[trajectory]]:
            yield Finding(
                "index-entry", f"{INDEX} lacks '{key}' in entry {_some(odd)}. Add it, or convert the demos again."
            )
    if odd := [trajectory for trajectory in used if not is_count(entries[trajectory].get("num_samples", 0))]:
        cause = f"'num_samples' in {INDEX} is not a whole number in entry {_some(odd)}."
        yield Finding("index-entry", f"{cause} Set it to the trajectory's number of samples.")


def _totals(meta: dict[str, Any], ids: Sequence[int], entries: Entries) -> Iterator[Finding]:
    if is_count(size := meta.get("size")) and size != len(ids):
        cause = f"'size' in {METADATA} is {size}, but '{IDS}' has {plural(len(ids), 'id')}."
        yield Finding("size-mismatch", f"{cause} Set it to {len(ids)}, or complete the list.")
    total = total_samples(ids, entries)
    if is_count(given := meta.get("total_samples")) and ids and total not in (None, given):
        cause = f"'total_samples' in {METADATA} is {given}, but the listed entries hold {total}."
        yield Finding("samples-mismatch", f"{cause} Set it to {total}.")


def _data_files(ids: Sequence[int], entries: Entries, files: set[str], forms: Sequence[str]) -> Iterator[Finding]:
    if stems := [stem for stem in file_stems(ids, entries) if not any(f"{stem}.{form}" in files for form in forms)]:
        cause = f"The folder lacks {plural(len(stems), 'data file')}: {_some(f'{stem}.{forms[0]}' for stem in stems)}."
        fix = "Restore or rename the files: RLinf builds each name from the id and 'model_weights_id'."
        for form in FORMATS:
            if all(f"{stem}.{form}" in files for stem in stems):
                fix = f"The files here end in .{form}, so set 'trajectory_format' to '{form}'."
        yield Finding("missing-file", f"{cause} {fix}")


def _shares(count: int, ranks: int, min_size: int) -> Iterator[Finding]:
    if count // ranks < min_size:
        cause = (
            f"With {plural(count, 'id')} in '{IDS}' and {plural(ranks, 'rank')}, a rank gets {count // ranks}"
            f" but needs {min_size}, so training waits for ever in silence."
        )
        fix = f"Collect demos until there are {ranks * min_size}"
        if count >= ranks:
            fix += f", or lower demo_buffer.min_buffer_size to {count // ranks}"
        elif count >= min_size:
            fix += ", or use fewer ranks"
        yield Finding("too-few-per-rank", f"{cause} {fix}.")
