"""The logs and metric files of a folder that is known to be one run's."""

import posixpath
import re
from collections.abc import Iterable

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.trainers.layouts.base import LOG_FILES

RECORD_FILES = r"events\.out\.tfevents\..*|run-.*\.wandb"
METRIC_FILES = rf"{RECORD_FILES}|progress\.txt|.*\.(?:csv|tsv|json|jsonl|ndjson)"
WANDB_RUNS = r"(offline-)?run-\d+_\d+-[^.]*"
_BELOW = ("", "tensorboard", "tensorboard/all", "wandb", "wandb/wandb")


def _is_wandb_run(path: str) -> bool:
    return bool(re.fullmatch(WANDB_RUNS, posixpath.basename(path)))


def record_files(connection: Connection, roots: Iterable[str]) -> dict[str, float]:
    """TensorBoard and W&B files, in the places where trainers put them."""
    places = [posixpath.normpath(posixpath.join(root, below)) for root in roots for below in _BELOW]
    found = folders.matching(connection, places, f"{RECORD_FILES}|{WANDB_RUNS}")
    in_runs = folders.matching(connection, filter(_is_wandb_run, found), RECORD_FILES)
    return {path: time for path, time in found.items() if not _is_wandb_run(path)} | in_runs


def in_folder(connection: Connection, folder: str) -> list[str]:
    places = [folder, f"{folder}/logs", f"{folder}/files"]
    return [*folders.matching(connection, places, LOG_FILES), *record_files(connection, [folder])]
