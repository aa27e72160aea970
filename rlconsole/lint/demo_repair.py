"""Works out the parts of a demo buffer's JSON files that follow from the rest of it."""

import json
import re
from collections.abc import Collection
from typing import Any

from rlconsole.lint import demo_buffer as buffer
from rlconsole.lint.demo_buffer import BOM, ENTRIES, FORMATS, IDS, INDEX, METADATA

RLINF_DEFAULT_SEED = 1234


def repair(metadata: str | None, index: str | None, files: Collection[str]) -> dict[str, str]:
    """The new text of each file that changes, by its name."""
    old_meta = {} if metadata is None else _parsed(metadata)
    old_top = _parsed(index or "")
    top = _index(old_top)
    meta = _metadata(old_meta, top, set(files)) if top and isinstance(old_meta, dict) else old_meta
    texts = {}
    for name, text, old, new in ((INDEX, index, old_top, top or old_top), (METADATA, metadata, old_meta, meta)):
        # Compared as text, since 3.0 == 3 and True == 1.
        if json.dumps(new) != json.dumps(old):
            texts[name] = _styled_like(text or "", new)
        elif text and text.startswith(BOM):
            texts[name] = text.removeprefix(BOM)
    return texts


def _parsed(text: str) -> Any:
    try:
        return json.loads(text.removeprefix(BOM))
    except (ValueError, RecursionError):
        return None


def _styled_like(old: str, data: Any) -> str:
    indent = re.search(r"\n([ \t]+)\S", old)
    text = json.dumps(data, indent=indent[1] if indent else 2) + ("" if old.endswith("}") else "\n")
    return text.replace("\n", "\r\n") if "\r\n" in old else text


def _index(old: Any) -> dict[str, Any] | None:
    if isinstance(old, list) and all(isinstance(entry, dict) and "trajectory_id" in entry for entry in old):
        by_id = {str(entry["trajectory_id"]): entry for entry in old}
        old = by_id if len(by_id) == len(old) else None
    if not isinstance(old, dict):
        return None
    top = dict(old)
    if ENTRIES not in top and (bare := {key: top.pop(key) for key in old if buffer.is_id(key)}):
        top = {ENTRIES: bare, **top}
    entries = top.get(ENTRIES)
    if top.get(IDS) in (None, []) and isinstance(entries, dict) and all(map(buffer.is_id, entries)):
        top[IDS] = sorted({int(key) for key in entries})
    return top if buffer.is_well_formed(top) else None


def _metadata(old: dict[str, Any], top: dict[str, Any], files: set[str]) -> dict[str, Any]:
    ids, entries = buffer.ids_and_entries(top)
    meta = dict(old)
    stems = buffer.file_stems(ids, entries)
    forms = [form for form in FORMATS if any(f"{stem}.{form}" in files for stem in stems)]
    if len(forms) == 1:
        meta["trajectory_format"] = forms[0]
    # Totals of a list that is itself wrong would only hide the fault.
    if ids and len(set(ids)) == len(ids) and entries.keys() >= set(ids):
        meta["size"] = len(ids)
        if (total := buffer.total_samples(ids, entries)) is not None:
            meta["total_samples"] = total
        if not buffer.is_count(meta.get("trajectory_counter")):
            meta["trajectory_counter"] = max(entries) + 1
    if meta.get("seed") is None:
        meta["seed"] = RLINF_DEFAULT_SEED
    elif buffer.is_id(meta["seed"]):
        meta["seed"] = int(meta["seed"])
    return meta
