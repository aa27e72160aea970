"""The trace dataset of a run that dumps its rollouts: one row for each, in Parquet shards."""

import contextlib
import json
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path
from time import monotonic
from typing import Any

from rlconsole import __version__
from rlconsole.cleanup.run_folder import RunFolder
from rlconsole.cleanup.traces.trace_shards import LAUNCH, Shard, by_reason, in_batches, replacing_shard
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import stamp
from rlconsole.errors import Refused, UserError
from rlconsole.probe.dumps import dump_rows
from rlconsole.probe.dumps.conversations import DumpedRollout, step_of
from rlconsole.probe.dumps.dump_files import DumpPiece, Search
from rlconsole.redaction.redactor import Redactor
from rlconsole.storage import curves
from rlconsole.storage.metric_source import Source
from rlconsole.text import hash_of, inert
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.layouts.plain import places_of

SEARCH_SECONDS = 120
BATCHES_A_SHARD = 60
Row = dict[str, Any]


@dataclass(frozen=True)
class DumpFiles:
    """A run's dumps of one kind, in the order of their steps."""

    kind: dict[str, Any]
    pieces: tuple[DumpPiece, ...]

    @property
    def paths(self) -> list[Path]:
        return [Path(piece.path) for piece in self.pieces]

    @cached_property
    def folder(self) -> str:
        return posixpath.commonpath([path.parent for path in self.paths])

    @property
    def names(self) -> list[str]:
        return [posixpath.relpath(piece.path, self.folder) for piece in self.pieces]

    @property
    def stamps(self) -> dict[Path, object]:
        return {path: stamp(path) for path in self.paths}


def _noted_places(kind: Dumps, run: RunFolder, sources: Sequence[Source]) -> list[str]:
    """A relative folder starts from the job's working folder, which lies at or above its log or its checkpoints."""
    places = []
    for source in sources:
        if folder := next(filter(None, map(source.facts.notes.get, kind.notes)), None):
            log_folder = Path(source.path).parent
            starts = [log_folder, log_folder.parent, run.path, *run.path.parents[:3]]
            choices = [*(str(start / folder) for start in starts), *places_of(folder, [str(log_folder)])[1:]]
            places += [posixpath.normpath(path) for path in choices if posixpath.isdir(path)][:1]
    return list(dict.fromkeys(places))


def find(run: RunFolder, kinds: Sequence[Dumps], sources: Sequence[Source], given: str = "") -> DumpFiles | None:
    """In the folder that the user names, else in those that the logs name, else in the run's own."""
    search = Search(monotonic() + SEARCH_SECONDS)
    inside = (folder for log in run.logs for folder in log.parents[:2] if folder.is_relative_to(run.path))
    own = [] if run.shared_with else list(map(str, dict.fromkeys([run.path, *inside])))
    for dumps in (kind for kind in kinds if not kind.trials):
        kind = asdict(dumps) | {"parts": dumps.reward_parts(curves.keys(sources))}
        for places in [[given]] if given else [_noted_places(dumps, run, sources), own]:
            found = (piece for place in places for piece in search.by_name(place, kind, True))
            files = {file.path: file._replace(step=piece.step) for piece in found for file in search.files(piece, kind)}
            if search.troubles:
                raise Refused(places[0], search.troubles[0].rstrip("."), "Mend that, or pass '--skip traces'.")
            if files:
                return DumpFiles(kind, tuple(sorted(files.values(), key=lambda file: (file.step or 0, file.path))))
    if given:
        raise UserError(given, f"it holds no rollouts of {run.trainer}", "Check the path given to --trials.")
    return None


def _row(rollout: DumpedRollout, step: int | None, hide: Callable[[str], str]) -> Row:
    """A field's name may be what shows its value to be a secret, so each is scanned with its name."""
    turns = [*rollout.prompt_turns(), *rollout.response_turns()]
    details = dict(rollout.details)
    return {
        "step": step,
        "prompt": hide(rollout.prompt),
        "response": hide(rollout.response),
        "reward": rollout.reward,
        "conversations": [{"role": hide(role), "content": hide(text)} for role, text in turns],
        "details": hide(json.dumps(details, ensure_ascii=False, default=str)),
    }


def _text_bytes(row: Row) -> int:
    return 200 + len(row["details"]) + 2 * sum(len(turn["content"]) for turn in row["conversations"])


class DumpExport:
    """Reads the dumps once, and holds one batch of rows at a time."""

    def __init__(self, dumps: DumpFiles, redactor: Redactor, advance: Callable[[int], object]) -> None:
        self._dumps = dumps
        self._redactor = redactor
        self._advance = advance
        self._unreadable: list[tuple[str, str]] = []
        self._partial: list[tuple[str, str]] = []

    def _rows_of(self, piece: DumpPiece) -> Iterator[Row]:
        kind = self._dumps.kind
        name = self._redactor.hide(posixpath.relpath(piece.path, self._dumps.folder))
        for number, row in enumerate(dump_rows.rows(piece.path), 1):
            where = f"{name}, row {number}"
            if row.fields is None:
                self._unreadable.append((where, self._redactor.hide(row.problem)))
                continue

            def hide(text: str, line: int = number) -> str:
                return self._redactor.text(text, name, line).encode(errors="replace").decode()

            step = step_of(row.fields, kind) if piece.step is None else piece.step + kind["offset"]
            for rollout in row.rollouts(kind):
                if rollout.problem:
                    self._partial.append((where, rollout.problem))
                yield _row(rollout, step, hide)

    def _every_row(self) -> Iterator[Row]:
        for piece in self._dumps.pieces:
            yield from self._rows_of(piece)
            self._advance(1)

    def _shard(self, index: int, file: str, written: int) -> Shard:
        found = self._redactor.take()
        unreadable = tuple(self._unreadable)
        partial = tuple(self._partial)
        self._unreadable.clear()
        self._partial.clear()
        total = written + len(unreadable)
        return Shard(index, file, total, written, unreadable, found.findings, found.count, partial, values=found.values)

    def write(self, out: Path) -> list[Shard]:
        """The last shard has no file. It carries what was found after the last row."""
        import pyarrow.parquet  # noqa: PLC0415 (0.27 s of CPU, which every console would pay)

        text = pyarrow.string()
        message = pyarrow.struct([("role", text), ("content", text)])
        columns = {"step": pyarrow.int64(), "prompt": text, "response": text, "reward": pyarrow.float64()}
        schema = pyarrow.schema({**columns, "conversations": pyarrow.list_(message), "details": text})
        batches = in_batches(self._every_row(), _text_bytes)
        shards = []
        for index in count():
            first = next(batches, None)
            if first is None:
                break
            name = f"data/train-{index:05}.parquet"
            written = 0
            with (
                replacing_shard(out / name) as file,
                pyarrow.parquet.ParquetWriter(file, schema, compression="zstd", write_statistics=False) as writer,
            ):
                for batch in chain([first], islice(batches, BATCHES_A_SHARD - 1)):
                    writer.write_table(pyarrow.Table.from_pylist(batch, schema))
                    written += len(batch)
            shards.append(self._shard(index, name, written))
        return [*shards, self._shard(len(shards), "", 0)]


def export(
    dumps: DumpFiles, out: Path, work: Path, redactor: Redactor, advance: Callable[[int], object]
) -> list[Shard]:
    """A receipt spares a rerun the work while the dumps, the shards, the secrets and what is kept stay the same."""
    receipt = work / "dumps.json"

    def state(shards: Sequence[Shard]) -> str:
        files = [stamp(out / shard.file) for shard in shards if shard.file]
        return hash_of([__version__, redactor.scanners, (work / LAUNCH).read_text("utf-8"), dumps.stamps, files])

    with contextlib.suppress(OSError, ValueError, KeyError, Invalid):
        kept = json.loads(receipt.read_bytes())
        shards = [build(Shard, shard) for shard in kept["shards"]]
        if kept["state"] == state(shards):
            return shards
    redactor.learn(dumps.paths)
    shards = DumpExport(dumps, redactor, advance).write(out)
    with replacing_shard(receipt) as file:
        file.write(json.dumps({"state": state(shards), "shards": list(map(asdict, shards))}).encode())
    return shards


def dataset_card(job: str, shards: Sequence[Shard], redactor: Redactor) -> str:
    files = [f"    - {shard.file}" for shard in shards if shard.file]
    lines = [
        *("---", "configs:", "- config_name: default", "  data_files:", "  - split: train", "    path:", *files),
        *("tags:", "- rollouts", "- reinforcement-learning", "---", ""),
        f"# Training rollouts of {inert(redactor.text(job, 'dataset/README.md'))}",
        "",
        f"{sum(shard.written for shard in shards):,} rows: one for each rollout that the trainer dumped, neither",
        "sampled nor filtered by reward. Secrets are replaced by `<redacted:SHAPE>`.",
        "",
        "| Column | Holds |",
        "|---|---|",
        "| `step` | The training step. |",
        "| `prompt`, `response` | What the policy was given, and what it wrote. |",
        "| `reward` | As dumped. Where a dump has only its parts, their sum without the trainer's weights. |",
        "| `conversations` | The same texts as turns, with any tool calls and their replies. |",
        "| `details` | The dump's other fields as JSON, without those that have a number for each token. |",
    ]
    unreadable = [row for shard in shards for row in shard.unreadable]
    partial = [row for shard in shards for row in shard.partial]
    for title, rows in (("Unreadable rows", unreadable), ("Rows with a part missing", partial)):
        if rows:
            lines += ["", f"## {title}", "", *by_reason(rows, "Rows")]
    return "\n".join(lines) + "\n"
