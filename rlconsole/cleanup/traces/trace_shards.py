"""The trace dataset: Parquet shards that any process can write, each with a receipt that proves it."""

import hashlib
import json
import stat
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rlconsole.cleanup.steps import launch_secrets
from rlconsole.cleanup.traces.harbor_files import Sources, sources
from rlconsole.cleanup.traces.harbor_trial import Trial, read_trial
from rlconsole.cleanup.traces.trial_list import EVAL, NESTED, SPLITS, TRAIN, split_rank
from rlconsole.cleanup.traces.trial_list import list_trials as list_trials
from rlconsole.config.formats.drafts import remove_stale_drafts, replacing
from rlconsole.errors import Refused
from rlconsole.redaction.redactor import Redactor, SecretFinding
from rlconsole.redaction.secret_values import NOTHING_KEPT, Keeping, Value, stored_values
from rlconsole.text import inert

TRIALS_A_SHARD = 500
BATCH_BYTES = 8_000_000
RECEIPT_VERSION = 3
"""A shard with a receipt of another version is exported again."""
LAUNCH = "launch.json"
NAMES_SHOWN = 10
TEXT_COLUMNS = "agent model model_provider date task episode run_id trial_name result instruction verifier_output"
ABOUT_SPLITS = {
    TRAIN: "Those at the top of the trials' folder.",
    EVAL: "Those in a folder of evaluations.",
    NESTED: "Those in any other folder.",
}


@dataclass(frozen=True)
class Shard:
    """What became of one slice of the trials."""

    index: int
    file: str
    """Within the dataset. Empty if there are no rows."""
    found: int
    written: int
    unreadable: tuple[tuple[str, str], ...]
    """The trials without a row, and why."""
    findings: tuple[SecretFinding, ...]
    finding_count: int
    partial: tuple[tuple[str, str], ...] = ()
    """The trials whose row lacks something, and what."""
    refused: tuple[str, ...] = ()
    """The trials with a file that the file system would not read. Their data may well be sound."""
    split: str = TRAIN
    values: tuple[Value, ...] = ()


class _Slice(NamedTuple):
    split: str
    number: int  # within the split
    start: int
    end: int


def _slices(trials: Sequence[str]) -> list[_Slice]:
    """One for each shard. `trials` is in the order of `list_trials`."""
    slices = []
    for rank, split in enumerate(SPLITS):
        first, end = (bisect_left(trials, bound, key=split_rank) for bound in (rank, rank + 1))
        for number, start in enumerate(range(first, end, TRIALS_A_SHARD)):
            slices.append(_Slice(split, number, start, min(start + TRIALS_A_SHARD, end)))
    return slices


def shard_count(trials: Sequence[str]) -> int:
    return len(_slices(trials))


def _slice(trials: Sequence[str], index: int) -> Sequence[str]:
    place = _slices(trials)[index]
    return trials[place.start : place.end]


def _columns(trials: Sequence[str]) -> list[str]:
    """All splits of a dataset need one schema, so one nested trial gives every row a `folder`."""
    has_nested = split_rank(trials[-1]) > 0
    return [*TEXT_COLUMNS.split(), "folder"] if has_nested else TEXT_COLUMNS.split()


def _receipt(work: Path, index: int) -> Path:
    return work / f"shard-{index:05}.json"


def _survey(folder: Path, names: Sequence[str]) -> tuple[str, dict[str, Sources]]:
    """A digest of the names, sizes and times of all that the export reads, and each trial's files."""
    digest = hashlib.sha256()
    found: dict[str, Sources] = {name: {} for name in names}
    for name in names:
        with suppress(OSError):
            found[name] = sources(folder / name)
        stamps = [(file, about.st_size, about.st_mtime_ns) for file, about in found[name].items()]
        digest.update(json.dumps([name, stamps]).encode())
    return digest.hexdigest(), found


def write_secret_sources(
    work: Path,
    configs: Sequence[Path],
    logs: Sequence[Path],
    secrets: Sequence[str],
    keeping: Keeping = NOTHING_KEPT,
    launch_line: str = "",
) -> None:
    """Tells whichever process exports a shard where the launch's secrets are, and what to keep. No value is written."""
    paths = {"configs": list(map(str, configs)), "logs": list(map(str, logs)), "launch_line": launch_line}
    secret_sources = {"version": 1, "checksum": launch_secrets.checksum(secrets), **paths, **asdict(keeping)}
    with replacing_shard(work / LAUNCH) as file:
        file.write(json.dumps(secret_sources).encode())


def _secret_sources(work: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        return dict(json.loads((work / LAUNCH).read_bytes()))
    return {"checksum": launch_secrets.checksum([]), "configs": [], "logs": []}


def _keeping(secret_sources: dict[str, Any]) -> Keeping:
    return Keeping(secret_sources.get("salt", ""), tuple(secret_sources.get("kept", ())))


@lru_cache(1)
def _secrets(checksum: str, configs: tuple[str, ...], logs: tuple[str, ...], launch_line: str) -> list[str]:
    secrets = launch_secrets.values(map(Path, configs), map(Path, logs), launch_line)
    if launch_secrets.checksum(secrets) != checksum:
        raise Refused("the launch's files", "they changed during the cleanup", "Wait until nothing writes to them.")
    return secrets


def is_as_exported(folder: Path, trials: Sequence[str], work: Path) -> bool:
    return all(
        json.loads(_receipt(work, index).read_bytes())["sources"] == _survey(folder, _slice(trials, index))[0]
        for index in range(shard_count(trials))
    )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def replacing_shard(path: Path) -> AbstractContextManager[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_stale_drafts(path)
    return replacing(path, durable=True)


def _text_bytes(row: dict[str, Any]) -> int:
    texts = [*(turn["content"] for turn in row["conversations"]), *map(row.get, TEXT_COLUMNS.split())]
    return sum(len(text) if text.isascii() else 4 * len(text) for text in texts if text)


def in_batches(
    rows: Iterable[dict[str, Any]], bytes_of: Callable[[dict[str, Any]], int]
) -> Iterator[list[dict[str, Any]]]:
    batch = []
    size = 0
    for row in rows:
        batch.append(row)
        size += bytes_of(row)
        if size >= BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _write_parquet(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    import pyarrow.parquet  # noqa: PLC0415 (0.27 s of CPU, which every console would pay)

    message = pyarrow.struct([("role", pyarrow.string()), ("content", pyarrow.string())])
    schema = pyarrow.schema(
        [("conversations", pyarrow.list_(message)), *((name, pyarrow.string()) for name in columns)]
    )
    with (
        replacing_shard(path) as file,
        pyarrow.parquet.ParquetWriter(
            file, schema, compression="zstd", use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        for batch in in_batches(rows, _text_bytes):
            writer.write_table(pyarrow.Table.from_pylist(batch, schema))


def finished_shard(folder: Path, trials: Sequence[str], index: int, out: Path, work: Path) -> Shard | None:
    names = _slice(trials, index)
    try:
        receipt = json.loads(_receipt(work, index).read_bytes())
        kept = receipt["shard"]
        if receipt["version"] != RECEIPT_VERSION or receipt["sources"] != _survey(folder, names)[0]:
            return None
        secret_sources = _secret_sources(work)
        if receipt["launch"] != secret_sources["checksum"] or receipt["columns"] != _columns(trials):
            return None
        values = stored_values(kept["values"])
        if not _keeping(secret_sources).changes_nothing(receipt["keeping"], values):
            return None
        if kept["file"] and _sha256(out / kept["file"]) != receipt["sha256"]:
            return None
        # A file system that has recovered changes no size or time, yet there is now more to export.
        if not all(read_trial(folder / names[place], Redactor()).read_failed for place in receipt["read_failed"]):
            return None
        pairs = {key: tuple(map(tuple, kept[key])) for key in ("unreadable", "partial")}
        findings = tuple(SecretFinding(**finding) for finding in kept["findings"])
        return Shard(**kept | pairs | {"findings": findings, "values": values, "refused": tuple(kept["refused"])})
    except (OSError, ValueError, LookupError, TypeError):
        return None


def export_shard(folder: Path, trials: Sequence[str], index: int, out: Path, work: Path) -> Shard:
    """`trials` is the whole list. The bytes are the same, whichever process writes them."""
    if shard := finished_shard(folder, trials, index, out, work):
        return shard
    place = _slices(trials)[index]
    names = trials[place.start : place.end]
    file = f"data/{place.split}-{place.number:05}.parquet"
    secret_sources = _secret_sources(work)
    secrets = _secrets(
        secret_sources["checksum"],
        tuple(secret_sources["configs"]),
        tuple(secret_sources["logs"]),
        secret_sources.get("launch_line", ""),
    )
    redactor = Redactor(secrets, _keeping(secret_sources))
    digest, listed = _survey(folder, names)
    redactor.learn(
        folder / name / source
        for name in names
        for source, about in listed[name].items()
        if stat.S_ISREG(about.st_mode)
    )
    read: list[Trial] = []

    def rows() -> Iterator[dict[str, Any]]:
        for name in names:
            read.append(trial := read_trial(folder / name, redactor, name, listed[name]))
            row = trial.row
            trial.row = None
            trial.stats |= {"exported": row is not None, "export_note": "; ".join(trial.notes) or None}
            trial.stats["split"] = place.split
            if row:
                yield row | {"folder": trial.stats["folder"]}

    _write_parquet(out / file, _columns(trials), rows())
    noted = [trial.stats | {"name": trial.name} for trial in read if trial.notes]
    unreadable, partial = (
        tuple((note["name"], note["export_note"]) for note in noted if note["exported"] is exported)
        for exported in (False, True)
    )
    if not (written := len(names) - len(unreadable)):
        (out / file).unlink()
        file = ""
    found = redactor.take()
    refused = tuple(trial.name for trial in read if trial.read_failed)
    shard = Shard(
        index,
        file,
        len(names),
        written,
        unreadable,
        found.findings,
        found.count,
        partial,
        refused,
        place.split,
        found.values,
    )
    receipt = {
        "version": RECEIPT_VERSION,
        "sources": digest,
        "launch": secret_sources["checksum"],
        "keeping": asdict(redactor.keeping),
        "columns": _columns(trials),
        "sha256": file and _sha256(out / file),
        "read_failed": [position for position, trial in enumerate(read) if trial.read_failed],
        "shard": shard,
        "stats": [trial.stats for trial in read],
        "files": [list(map(redactor.hide, trial.files)) for trial in read],
    }
    with replacing_shard(_receipt(work, index)) as target:
        target.write(json.dumps(receipt, default=vars).encode())  # asdict would copy every finding
    return shard


def trial_stats(work: Path, count: int) -> Iterator[dict[str, Any]]:
    """One for every trial found in the first `count` shards, unreadable ones included."""
    for index in range(count):
        yield from json.loads(_receipt(work, index).read_bytes())["stats"]


def exported_files(trials: Sequence[str], work: Path) -> Iterator[tuple[str, list[str]]]:
    """Each trial that has a row, with the files that went into it, as paths within the trial."""
    for index in range(shard_count(trials)):
        files = json.loads(_receipt(work, index).read_bytes())["files"]
        yield from ((trial, names) for trial, names in zip(_slice(trials, index), files, strict=True) if names)


def rows_by_split(shards: Iterable[Shard]) -> dict[str, int]:
    rows: Counter[str] = Counter()
    for shard in shards:
        rows[shard.split] += shard.written
    return dict(rows)


def by_reason(trials: Iterable[tuple[str, str]], what: str = "Trials") -> list[str]:
    """The lines of a Markdown table."""
    groups: dict[str, list[str]] = {}
    for name, reason in trials:
        groups.setdefault(reason, []).append(name)
    lines = [f"| Reason | {what} | Names |", "|---|--:|---|"]
    for reason, names in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
        lines.append(f"| {inert(reason)} | {len(names)} | {', '.join(map(inert, names[:NAMES_SHOWN]))}{more} |")
    return lines


def dataset_card(job: str, shards: Sequence[Shard], redactor: Redactor | None = None) -> str:
    shards = sorted(shards, key=lambda shard: shard.index)
    rows = {split: count for split, count in rows_by_split(shards).items() if count}
    # Naming each file keeps the surplus shards of an earlier export out of the split.
    configs = ["configs:", "- config_name: default", "  data_files:"]
    for split in rows:
        configs += [f"  - split: {split}", "    path:"]
        configs += [f"    - {shard.file}" for shard in shards if shard.file and shard.split == split]
    unreadable = [trial for shard in shards for trial in shard.unreadable]
    partial = [trial for shard in shards for trial in shard.partial]
    found = sum(shard.found for shard in shards)
    written = sum(shard.written for shard in shards)
    lines = [
        *("---", *(configs if rows else []), "tags:", "- agent-traces", "- reinforcement-learning", "---", ""),
        f"# Training traces of {inert((redactor or Redactor()).text(job, 'dataset/README.md'))}",
        "",
        "One row for each Harbor trial of the run, neither sampled nor filtered by reward. A row holds the `last`",
        "episode: the conversation up to and including the agent's final step. `result` is the exception's type if",
        "there was one, else the reward, and null if neither is known. Secrets are replaced by `<redacted:SHAPE>`.",
        "",
        "| Trials found | Rows written | Unreadable |",
        "|--:|--:|--:|",
        f"| {found} | {written} | {len(unreadable)} |",
    ]
    if rows.keys() - {TRAIN}:
        lines += ["", "## Splits", "", "`folder` says where a nested trial was within the run's trials.", ""]
        lines += ["| Split | Rows | Trials |", "|---|--:|---|"]
        lines += [f"| `{split}` | {count} | {ABOUT_SPLITS[split]} |" for split, count in rows.items()]
    for title, trials in (("Unreadable trials", unreadable), ("Rows with a part missing", partial)):
        if trials:
            lines += ["", f"## {title}", "", *by_reason(trials)]
    return "\n".join(lines) + "\n"
