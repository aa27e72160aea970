"""Finds a SkyRL experiment from any of its folders: which job it is, and where its logs and exports are."""

import json
import posixpath
import re
from dataclasses import dataclass, field

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.errors import UserError
from rlconsole.trainers.layouts.base import LOG_FILES

CONFIG = "_rl_config.json"
EXPORT = r"global_step_\d{1,15}"
MAX_JSON = 16 << 20


@dataclass(frozen=True)
class Experiment:
    """One job's exports, and its logs in the first root and in those of its relaunches."""

    job: str
    exports: str
    logs: list[str] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)
    """The launch's Hydra arguments, if its configuration is there."""


def _arguments(path: str, text: str) -> dict[str, str]:
    try:
        config = json.loads(text)
        words = config.get("skyrl_hydra_args") or []
        pairs = (word.lstrip("+").partition("=") for word in (words.split() if isinstance(words, str) else words))
        return {"trainer.export_path": str(config.get("export_path") or "")} | {
            key: value.strip("'\"") for key, _, value in pairs
        }
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise UserError(path, f"not a launch configuration ({error})", "Mend it, or move it away.") from None


def _job_name(connection: Connection, root: str) -> str | None:
    names = [
        posixpath.basename(path).removesuffix(CONFIG)
        for path in folders.matching(connection, [f"{root}/configs"], f".+{CONFIG}")
    ]
    if not names:
        children = folders.subfolders(connection, [root], r"[^.].*", strict=True)
        exported = folders.matching(connection, [f"{child}/exports" for child in children], EXPORT)
        names = sorted({path.split("/")[-3] for path in exported})
    if len(names) > 1:
        raise UserError(root, f"holds {len(names)} runs", f"Name one, such as {root}/{names[0]}.")
    return names[0] if names else None


def find_experiment(connection: Connection, folder: str, job: str | None = None) -> Experiment | None:
    """From the root, from the job's own folder inside it, or from a relaunch's sibling root."""
    root = folder
    parent = posixpath.dirname(folder)
    own_exports = folders.matching(connection, [f"{folder}/exports"], EXPORT)
    if (
        own_exports
        and not folders.matching(connection, [folder], "logs|configs")
        and folders.matching(connection, [parent], "logs")
    ):
        root = parent
        job = posixpath.basename(folder)
    job = job or _job_name(connection, root) or (posixpath.basename(root) if own_exports else None)
    if job is None:
        return None
    base = re.sub(r"_\d{1,3}$", "", posixpath.basename(root))
    siblings = folders.matching(connection, [posixpath.dirname(root)], rf"{re.escape(base)}(_\d{{1,3}})?")
    roots = sorted({root, *siblings}, key=lambda home: (len(home), home))
    configs = folders.texts(connection, [f"{home}/configs/{job}{CONFIG}" for home in roots], MAX_JSON)
    arguments = {path.rpartition("/configs/")[0]: _arguments(path, text) for path, text in configs.items()}
    # Paths inside the folder come first: it may have been moved or copied since the launch.
    places = {
        home: [f"{home}/{job}/exports", f"{home}/exports", arguments.get(home, {}).get("trainer.export_path") or ""]
        for home in roots
    }
    candidates = (place for own in places.values() for place in own if place)
    filled = set(map(posixpath.dirname, folders.matching(connection, candidates, EXPORT, strict=True)))
    exports = {home: next((place for place in own if place in filled), "") for home, own in places.items()}
    for home, (usual, _, configured) in places.items():
        if not exports[home] and posixpath.basename(home) in configured.split("/"):
            exports[home] = usual
    # A relaunch carries on in the first root's exports. One that has its own, or is set to, is another run.
    shared = exports[root] or exports[roots[0]]
    roots = [home for home in roots if (exports[home] or exports[roots[0]]) == shared]
    newest = next((arguments[home] for home in reversed(roots) if home in arguments), {})
    return Experiment(job, shared or places[root][0], _logs(connection, root, roots, job), newest)


def _logs(connection: Connection, root: str, roots: list[str], job: str) -> list[str]:
    logs = list(
        folders.matching(
            connection, [f"{home}/logs" for home in roots], rf"{re.escape(job)}_\d+\.(out|err)", strict=True
        )
    )
    if not logs:  # the job had another name in Slurm, but a log named for a folder here is that run's
        others = tuple(f"{posixpath.basename(path)}_" for path in folders.matching(connection, [root], ".*"))
        found = folders.matching(connection, [root, f"{root}/logs"], LOG_FILES, strict=True)
        logs = [path for path in found if not posixpath.basename(path).startswith(others)]
    return logs
