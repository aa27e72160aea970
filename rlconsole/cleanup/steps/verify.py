"""Reads the remote side afresh, and says of each artifact whether it is there."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from rlconsole.cleanup.hubs.base import FileHash, Hub, Repo
from rlconsole.cleanup.registry import Model, Registry
from rlconsole.cleanup.reports.model_card import CARD, HEADING, links_traces
from rlconsole.cleanup.traces.trial_list import describe_splits
from rlconsole.text import byte_size, plural
from rlconsole.trainers.layouts.hf_export import INDEX

PRESENT = "present"
ABSENT = "absent"
NOT_APPLICABLE = "not_applicable"
Artifact = dict[str, str]


@dataclass
class Manifest:
    """Everything that must be there. It is stored, so that it outlives the folder."""

    model_repo: str
    private: bool = False
    files: dict[str, dict[str, FileHash]] = field(default_factory=dict)
    """By artifact."""
    trace_repo: str = ""
    """Empty if the run has no traces."""
    rows: int = 0
    row_id: str = ""
    model: Model | None = None
    logs: Literal["found", "lacking", "skipped"] = "found"
    """The run's own. The reports are always there."""
    splits: dict[str, int] = field(default_factory=dict)
    """The rows of each split. Empty for a dataset that was adopted."""
    not_applicable: dict[str, str] = field(default_factory=dict)
    """By step, why the run had no use for it."""


def read_text(hub: Hub, repo: Repo, name: str, listing: dict[str, FileHash]) -> str:
    return hub.read(repo, name, 0, listing[name].size).decode(errors="surrogateescape")


def count_rows(hub: Hub, repo: Repo, files: Iterable[tuple[str, FileHash]]) -> int | None:
    """From each file's footer. None if one is not Parquet."""
    import pyarrow.parquet  # noqa: PLC0415 (0.27 s of CPU, which every console would pay)

    rows = 0
    for name, digest in files:
        length = int.from_bytes(hub.read(repo, name, digest.size - 8, 4), "little") + 8 if digest.size > 12 else 0
        if not 0 < length < digest.size:
            return None
        footer = hub.read(repo, name, digest.size - length, length)
        try:
            rows += pyarrow.parquet.read_metadata(io.BytesIO(b"PAR1" + footer)).num_rows
        except (ValueError, OSError):
            return None
    return rows


def _difference(expected: dict[str, FileHash], remote: dict[str, FileHash]) -> str:
    wrong = [name for name, digest in expected.items() if not digest.matches(remote.get(name))]
    if not wrong:
        return ""
    more = f", and {len(wrong) - 1} more" if len(wrong) > 1 else ""
    return f"{wrong[0]} {'has another size or hash' if wrong[0] in remote else 'is missing'}{more}"


def _artifact(problem: str, evidence: str, url: str) -> Artifact:
    return {"state": ABSENT if problem else PRESENT, "detail": problem or evidence, "url": url}


def _not_applicable(why: str) -> Artifact:
    return {"state": NOT_APPLICABLE, "detail": why, "url": ""}


def _files(expected: dict[str, FileHash], remote: dict[str, FileHash], url: str, problem: str = "") -> Artifact:
    evidence = (
        f"{plural(len(expected), 'file')}, {byte_size(sum(digest.size for digest in expected.values()))}, same hashes"
    )
    if not (expected or problem):
        problem = "nothing was staged"
    return _artifact(_difference(expected, remote) or problem, evidence, url)


def _exposure(hub: Hub, repo: Repo, manifest: Manifest) -> str:
    return f"{repo.name} is public" if manifest.private and hub.is_private(repo) is False else ""


def _unknown_shard(hub: Hub, repo: Repo, weights: dict[str, FileHash], remote: dict[str, FileHash]) -> str:
    if INDEX not in remote or _difference(weights, remote):
        return ""
    try:
        named = set(json.loads(read_text(hub, repo, INDEX, remote).removeprefix("\ufeff"))["weight_map"].values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"{INDEX} is damaged"
    return next((f"{INDEX} names {name}, which was not published" for name in sorted(named - weights.keys())), "")


def _miscount(hub: Hub, repo: Repo, shards: list[tuple[str, FileHash]], manifest: Manifest) -> str:
    parts = [("it", shards, manifest.rows)]
    if len(manifest.splits) > 1:
        parts = [
            (f"its split {split}", [shard for shard in shards if shard[0].startswith(f"data/{split}-")], rows)
            for split, rows in manifest.splits.items()
        ]
    for what, files, expected in parts:
        rows = count_rows(hub, repo, files)
        if rows != expected:
            return f"{what} has {'unreadable' if rows is None else rows} rows, not {expected}"
    return "" if manifest.rows else "it has no rows"


def _traces(hub: Hub, manifest: Manifest) -> Artifact:
    repo = Repo("dataset", manifest.trace_repo)
    expected = manifest.files.get("traces", {})
    remote = hub.listing(repo)
    problem = _difference(expected, remote) or _exposure(hub, repo, manifest)
    shards = [(name, digest) for name, digest in expected.items() if name.endswith(".parquet")]
    evidence = f"{plural(manifest.rows, 'row')}{describe_splits(manifest.splits)} in {plural(len(shards), 'shard')}"
    return _artifact(problem or _miscount(hub, repo, shards, manifest), evidence, hub.url(repo))


def verify(manifest: Manifest, hub: Hub, registry: Registry | None) -> dict[str, Artifact]:
    repo = Repo("model", manifest.model_repo)
    files = manifest.files
    remote = hub.listing(repo)
    url = hub.url(repo)
    weights = files.get("weights", {})
    problem = _unknown_shard(hub, repo, weights, remote) or _exposure(hub, repo, manifest)
    found = {"weights": _files(weights, remote, url, problem)}
    for name in ("model_files", "launch_config"):
        found[name] = _files(files[name], remote, url) if files.get(name) else _not_applicable("the run has none")
    traces_url = manifest.trace_repo and hub.url(Repo("dataset", manifest.trace_repo))
    problem = "" if CARD in remote else f"{CARD} is missing"
    if traces_url and not problem and not links_traces(read_text(hub, repo, CARD, remote), traces_url):
        problem = f"{CARD} has no '{HEADING}' section with {traces_url}"
    found["card"] = _artifact(problem, "it links the traces" if traces_url else CARD, url)
    no_traces = _not_applicable(manifest.not_applicable.get("traces", "the run has no trials"))
    found["traces"] = _traces(hub, manifest) if traces_url else no_traces
    problem = "no log of the run was found" if manifest.logs == "lacking" else ""
    found["training_logs"] = _files(files.get("training_logs", {}), remote, url, problem)
    if manifest.logs == "skipped" and found["training_logs"]["state"] == PRESENT:
        found["training_logs"] = _not_applicable("the logs were given up; the reports are there")
    if manifest.model is None:
        found["registry"] = _not_applicable(manifest.not_applicable.get("register", "no registry is configured"))
    else:
        problem = registry.problem(manifest.row_id, manifest.model) if registry else "its registry is not configured"
        found["registry"] = _artifact(problem, f"row {manifest.row_id}", "")
    return found
