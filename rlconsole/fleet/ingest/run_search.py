"""Which runs a folder holds, by the logs and metric files a few levels below it."""

import posixpath
import re
from collections.abc import Collection, Iterable

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.errors import UserError
from rlconsole.fleet.ingest.discovery import METRIC_FILES, WANDB_RUNS, table_heads
from rlconsole.storage.metric_source import TABLES, kind_of
from rlconsole.trainers.generic.names import is_evaluation, pick_reward
from rlconsole.trainers.layouts.base import LOG_FILES

LEVELS = 6
MAX_SAMPLED = 200
_FILES = rf"{LOG_FILES}|{METRIC_FILES}"
_USUAL_TABLES = re.compile(r"(progress|metrics|logging|trainer_state)\.\w+|result\.json|(.*\.)?monitor\.csv")
_SEARCHED = r"(?!(\..*|latest.*|__pycache__|node_modules|site-packages|venv|(global_)?step_\d+|checkpoint_\d+)$).*"
_EVALUATION = "eval|evaluation|val|validation|test"
_PART_OF_A_RUN = re.compile(
    rf"(?i)(.*[_-])?(logs?|tb|tensorboard|csv)|\.?summar(y|ies)|events|scalars|metrics|monitors?|files|all|wandb|train|training"
    rf"|{_EVALUATION}|checkpoints?(-\d+)?"
)

Runs = dict[str, list[str]]
"""Each run's files, by the folder or the file that stands for it."""


def _name(path: str) -> str:
    return posixpath.basename(path)


def _is_wandb_run(folder: str) -> bool:
    return bool(re.fullmatch(WANDB_RUNS, _name(folder)))


def _is_part_of_a_run(folder: str) -> bool:
    return bool(_PART_OF_A_RUN.fullmatch(_name(folder))) or _is_wandb_run(folder)


def _with_last_checkpoints(places: Iterable[str]) -> list[str]:
    """Each `checkpoint-N` holds the whole history up to N."""
    numbered = {place: int(found[1]) for place in places if (found := re.search(r"/checkpoint-(\d{1,15})$", place))}
    last = {posixpath.dirname(place): place for place in sorted(numbered, key=numbered.__getitem__)}
    return [*(place for place in places if place not in numbered), *last.values()]


def _without_chart_lines(places: list[str], with_events: set[str]) -> list[str]:
    """Beside an event file, a writer makes a folder for each line of a chart. Only the reward's line is kept."""
    lines = {place for place in places if posixpath.dirname(place) in with_events and not _is_part_of_a_run(place)}
    for parent in with_events:
        if reward := pick_reward(_name(line) for line in lines if posixpath.dirname(line) == parent):
            lines.remove(posixpath.join(parent, reward))
    return [place for place in places if place not in lines]


def _walk(connection: Connection, root: str) -> list[str]:
    """Two requests a level. It stops at a level of too many folders, and raises if nothing was found above that."""
    found: list[str] = []
    level = [root]
    for depth in range(LEVELS + 1):
        files, _ = folders.matching_or_cut(connection, level, _FILES)
        found += files
        with_events = {posixpath.dirname(path) for path in files if kind_of(path) == "tensorboard"}
        parents = [folder for folder in level if not (_is_wandb_run(folder) or _name(folder).startswith("checkpoint-"))]
        try:
            below = folders.subfolders(connection, parents, rf"\.summary|{_SEARCHED}") if depth < LEVELS else []
        except UserError:
            if not found:
                raise
            break
        level = _with_last_checkpoints(_without_chart_lines(below, with_events))
    return [path for path in found if not ("/wandb/" in path.removeprefix(root) and kind_of(path) == "log")]


def _own_tables(connection: Connection, paths: Iterable[str]) -> dict[str, str]:
    """The tables with a name of the user's own that hold a reward, each with its name for that."""
    unknown = [path for path in paths if kind_of(path) in TABLES and not _USUAL_TABLES.fullmatch(_name(path))]
    heads = folders.texts(connection, unknown[:MAX_SAMPLED], table_heads.HEAD_BYTES)
    metrics = {path: table_heads.metric_names(path, head, needs_step=False) for path, head in heads.items()}
    return {path: reward for path, names in metrics.items() if (reward := pick_reward(names))}


def home_of(path: str, root: str) -> str:
    """The folder of the run that wrote a file."""
    folder = posixpath.dirname(path)
    while folder != root and _is_part_of_a_run(folder):
        folder = posixpath.dirname(folder)
    return folder


def _by_home(paths: Iterable[str], root: str) -> Runs:
    homes: Runs = {}
    for path in paths:
        homes.setdefault(home_of(path, root), []).append(path)
    return homes


def _is_above(folder: str, other: str) -> bool:
    return other.startswith(folder.rstrip("/") + "/")


def _without_extras(paths: list[str], home: str) -> list[str]:
    """An evaluation's file or one environment's would be mixed into the training's curve."""
    training = [path for path in paths if not is_evaluation(posixpath.relpath(path, home).partition("tfevents")[0])]
    paths = training or paths
    return [path for path in paths if not path.endswith("monitor.csv")] or sorted(paths)[:1]


def _apart(home: str, paths: list[str], own_tables: dict[str, str]) -> Runs:
    """One folder's files are one run, unless all that it has is several W&B runs, or tables that are alike."""
    if all(kind_of(path) == "wandb" for path in paths):
        by_id: Runs = {}
        for path in paths:
            by_id.setdefault(_name(path), []).append(path)
        if len(by_id) > 1:
            return {posixpath.dirname(max(resumed)): resumed for resumed in by_id.values()}
    if len({own_tables.get(path) for path in paths}) == 1 and len(paths) > 1 and paths[0] in own_tables:
        return {path: [path] for path in paths}
    return {home: paths}


def _joined(homes: Runs) -> Runs:
    """Files above a single run are that run's. Those above several, such as a sweep's summary, are none's."""
    innermost = [home for home in homes if not any(_is_above(home, other) for other in homes)]
    runs = {home: list(homes[home]) for home in innermost}
    for home in sorted(homes.keys() - set(innermost), key=len, reverse=True):
        below = [run for run in runs if _is_above(home, run)]
        if len(below) == 1:
            runs[home] = homes[home] + runs.pop(below[0])
    return runs


def _logs_of(home: str, logs: Runs, runs: Collection[str]) -> list[str]:
    """Those in its folder, and if it is the only run, those on the way to it."""
    places = [place for place in logs if place == home or (len(runs) == 1 and _is_above(place, home))]
    return [path for place in places for path in logs[place]]


def runs_in(connection: Connection, root: str) -> Runs:
    found = _walk(connection, root)
    own_tables = _own_tables(connection, found)
    logs = _by_home((path for path in found if kind_of(path) == "log"), root)
    tables = [path for path in found if kind_of(path) in TABLES and _USUAL_TABLES.fullmatch(_name(path))]
    records = [path for path in found if kind_of(path) in ("tensorboard", "wandb")]
    homes = _joined(_by_home([*records, *tables, *own_tables], root))
    if not homes:
        return {root: logs[root]} if root in logs else _joined(logs)
    runs: Runs = {}
    for home, paths in homes.items():
        runs |= _apart(home, _without_extras(paths, home), own_tables)
    return {home: [*_logs_of(home, logs, runs), *paths] for home, paths in sorted(runs.items())}
