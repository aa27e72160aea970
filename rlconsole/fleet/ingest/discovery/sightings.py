"""Looks for metric files where some jobs may write, and reads what each file says of its writer."""

import math
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.fleet.ingest.discovery import table_heads
from rlconsole.fleet.ingest.discovery.clues import Clues, Naming, tokens
from rlconsole.fleet.ingest.discovery.in_folders import METRIC_FILES, WANDB_RUNS
from rlconsole.probe.wire import Message
from rlconsole.storage.metric_source import TABLES, Kind, Source, kind_of

SLACK_SECONDS = 5
"""Between the clocks of the controller, a node and the file server."""
LINGER_SECONDS = 90
"""How long after its end a job's processes may still write."""
MAX_READS = 1000
MAX_LISTINGS = 4000
LONGEST_PHRASE = 6
_EVENTS = re.compile(r"events\.out\.tfevents\.(\d+)(?:\.([^.]+)(?:.*?\.(\d{1,7})\.\d+)?)?")
_EARLIEST = 1e9


@dataclass(frozen=True)
class Reach:
    """How much may be listed below one root."""

    depth: int
    listings: int
    listings_a_job: int
    spare: int


WORKDIR = Reach(depth=7, listings=40, listings_a_job=8, spare=48)
PLACE = Reach(depth=5, listings=12, listings_a_job=8, spare=8)


@dataclass(eq=False)
class Sighting:
    """One metric file, and what is known of who wrote it."""

    paths: list[str]
    """Links may give it several."""
    real: str
    size: int
    modified: float
    created: float | None = None
    created_by: float = math.inf
    """Its folder has not changed since then."""
    host: str = ""
    pid: int | None = None
    owner: str = ""
    job_id: str = ""
    """What W&B or Hydra noted beside it."""
    arguments: str = ""
    hydra: str = ""
    metrics: frozenset[str] = frozenset()
    """Of a CSV or JSON file."""

    @property
    def path(self) -> str:
        return self.paths[0]

    @cached_property
    def folder(self) -> str:
        return posixpath.dirname(self.real)

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.path)

    def phrases(self, workdir: str) -> set[str]:
        """Every few words in a row of its path below the working folder, and of its program's arguments."""
        path = (self.path if self.kind in TABLES else posixpath.dirname(self.path)).removeprefix(workdir)
        path = re.sub(r"__(\d{1,6})__", r"_seed_\1_", path)  # ENV__NAME__SEED__TIME is a common form
        words = tokens(f"{path} {self.arguments}")
        spans = ((start, length) for start in range(len(words)) for length in range(1, LONGEST_PHRASE + 1))
        return {" ".join(words[start : start + length]) for start, length in spans}


@dataclass
class Sightings:
    """What a look below some roots came to."""

    files: list[Sighting] = field(default_factory=list)
    cut: dict[str, str] = field(default_factory=dict)
    """By root, a folder that was too large to list."""
    unfinished: set[str] = field(default_factory=set)
    """The roots below which more had changed than may be listed."""

    @cached_property
    def by_path(self) -> dict[str, Sighting]:
        return {path: file for file in self.files for path in file.paths}


def window(clues: Clues) -> tuple[float, float]:
    ended = clues.job.ended or clues.job.lost_at
    return clues.begun - SLACK_SECONDS, ended + LINGER_SECONDS if ended else 1e11


def roots_of(clues: Clues) -> dict[str, Reach]:
    if clues.chosen:
        return {clues.chosen: PLACE}
    places = [place for place, naming in clues.places.items() if naming >= Naming.IN_LOG or not clues.does_only_chores]
    return dict.fromkeys(places, PLACE) | dict.fromkeys([] if clues.does_only_chores else clues.workdirs, WORKDIR)


def _requests(seekers: Sequence[Clues], since: float) -> list[Message]:
    """Jobs that share a root share its listings."""
    sharers: dict[str, list[tuple[Clues, Reach]]] = {}
    for clues in seekers:
        for root, reach in roots_of(clues).items():
            sharers.setdefault(root, []).append((clues, reach))
    requests = []
    for root, pairs in sharers.items():
        reach = max((reach for _, reach in pairs), key=lambda reach: reach.depth)
        is_chosen = any(clues.chosen for clues, _ in pairs)
        windows = [(0, 1e11)] if is_chosen else merged(window(clues) for clues, _ in pairs)
        listings = min(MAX_LISTINGS, reach.listings + reach.listings_a_job * len(pairs))
        request = {"path": root, "depth": reach.depth, "listings": listings, "spare": reach.spare}
        requests.append(request | {"windows": windows, "since": 0 if is_chosen else since})
    return requests


def merged(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


def _sighting(about: Message) -> Sighting:
    file = Sighting([about["path"]], about["real"], about["size"], about["modified"], about["born"])
    file.created_by = about["folder_changed"] or math.inf
    file.owner = about["owner"]
    file.hydra = next((folder for folder in about["hidden"] if folder.endswith("/.hydra")), "")
    if named := _EVENTS.match(posixpath.basename(file.path)):
        file.created = float(named[1]) if _EARLIEST < float(named[1]) < 1e11 else file.created
        file.host = (named[2] or "").lower()
        file.pid = int(named[3]) if named[3] else None
    return file


def of_source(source: Source) -> Sighting:
    """A file that an earlier search found."""
    about = {"path": source.path, "real": source.path, "size": source.size, "modified": source.modified or 0}
    return _sighting(about | {"born": None, "owner": "", "folder_changed": None, "hidden": []})


def is_outside(file: Sighting, clues: Clues) -> bool:
    """Whether it can no longer be judged: a requeue came after it, or a later job wrote it anew."""
    job = clues.job
    if job.restarts and file.modified < (job.started or math.inf):
        return True
    return file.kind in TABLES and bool(job.ended and file.modified > job.ended)


def _read_wandb(connection: Connection, files: Sequence[Sighting]) -> None:
    by_path = {f"{file.folder}/files/wandb-metadata.json": file for file in files if file.kind == "wandb"}
    for path, text in folders.texts(connection, list(by_path)[:MAX_READS], 1 << 16).items():
        found = dict(re.findall(r'"(job_id|host)": ?"([^"]*)"', text))
        file = by_path[path]
        file.job_id = found.get("job_id", "")
        file.host = found.get("host", "").partition(".")[0].lower()
        file.arguments = " ".join(re.findall(r'"args": ?\[([^\]]{0,2000})', text))


def _read_hydra(connection: Connection, files: Sequence[Sighting]) -> None:
    """Under submitit, Hydra notes the Slurm job that ran in each numbered folder."""
    paths = list(dict.fromkeys(f"{file.hydra}/hydra.yaml" for file in files if file.hydra))
    texts = folders.texts(connection, paths[:MAX_READS], 1 << 15)
    for file in files:
        text = texts.get(f"{file.hydra}/hydra.yaml", "")
        overrides = re.search(r"(?m)^    task:\n((?:    - .*\n){1,50})", text)
        file.arguments += f" {overrides[1]}" if overrides else ""
        job_id = re.search(r"(?m)^    id: '?(\d+(?:_\d+)?)'?$", text)
        if job_id and "SlurmLauncher" in text:
            file.job_id = file.job_id or job_id[1]


def _with_metrics(connection: Connection, files: Sequence[Sighting]) -> list[Sighting]:
    """Without the tables that hold no metrics. Of files that differ only in their numbers, the two largest are read."""
    series: dict[tuple[str, str], list[Sighting]] = {}
    for file in sorted(files, key=lambda file: -file.size):
        if file.kind in TABLES and file.size:
            series.setdefault((file.folder, re.sub(r"\d+", "", file.real)), []).append(file)
    paths = [file.path for alike in series.values() for file in alike[:2]]
    heads = folders.texts(connection, paths[:MAX_READS], table_heads.HEAD_BYTES)
    for alike in series.values():
        metrics = max((table_heads.metric_names(file.path, heads.get(file.path, "")) for file in alike[:2]), key=len)
        for file in alike:
            file.metrics = metrics
    return [file for file in files if file.kind not in TABLES or file.metrics]


def look(connection: Connection, seekers: Sequence[Clues], since: float, known: Iterable[str] = ()) -> Sightings:
    """In at most four requests. Files that changed `since` are kept, and the `known` folders are other jobs'."""
    roots = _requests(seekers, since)
    survey = Sightings()
    if not roots:
        return survey
    limits: Message = {"pattern": METRIC_FILES, "last_folders": WANDB_RUNS, "limit": folders.MAX_ENTRIES}
    replies = connection.call("survey", roots=roots, known=sorted(known), **limits)
    files: dict[str, Sighting] = {}
    for root, reply in zip(roots, replies, strict=True):
        if reply is None or reply.get("unfinished") or ("error" in reply and not reply["missing"]):
            survey.unfinished.add(root["path"])
        if reply and reply.get("cut"):
            survey.cut[root["path"]] = reply["cut"][0]
        for about in (reply or {}).get("files", ()):
            seen = _sighting(about)
            file = files.setdefault(seen.real, seen)
            file.hydra = file.hydra or seen.hydra
            if seen.path not in file.paths:
                file.paths.append(seen.path)
    survey.files = _with_metrics(connection, sorted(files.values(), key=lambda file: file.path))
    _read_wandb(connection, survey.files)
    _read_hydra(connection, survey.files)
    return survey
