"""Reads many runs' parameters in a few requests. Slurm is never asked."""

import functools
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts import log_paths
from rlconsole.config.formats.foreign_files import parsed
from rlconsole.fleet.launch_records import Launch
from rlconsole.fleet.params import given
from rlconsole.fleet.params.differences import Params
from rlconsole.fleet.params.values import Flat, effective, flat, unwrapped, without_bookkeeping
from rlconsole.storage.metric_source import kind_of
from rlconsole.trainers.catalog import Catalog
from rlconsole.verdicts.attempt import Attempt

MAX_SCRIPT = 64 << 10
MAX_CONFIG = 256 << 10
MAX_TASKS = 1000
LEVELS_UP = 3
"""From a metric file's folder to its run's, as in `RUN/tb/PPO_1`."""
SLACK_SECONDS = 2
HYDRA_CONFIG = ".hydra/config.yaml"
OVERRIDES = ".hydra/overrides.yaml"
USUAL_CONFIGS = ("config.yaml", "config.json", "params.json", "args.json", "hparams.yaml")
_SUBMITIT = "/.submitit/"


@dataclass(frozen=True)
class RunContext:
    """What is known of a run whose parameters are wanted."""

    attempts: Sequence[Attempt]
    launch: Launch | None = None
    folder: str = ""
    """Set if it was named by one."""

    @property
    def job(self) -> Job | None:
        return self.attempts[0].job if self.attempts else None

    @functools.cached_property
    def folders(self) -> list[str]:
        """Those that may be its own, the likeliest first. What lies in its working folder is any job's."""
        found = [self.folder]
        for attempt in reversed(self.attempts):
            found += map(attempt.absolute, filter(None, [attempt.run_folder, attempt.notes.log_folder]))
            for log in attempt.records:
                found += _above(log.path) if log.path.startswith("/") else []
        workdir = f"{self.job.workdir}/" if self.job else ""
        return [folder for folder in dict.fromkeys(found) if folder and not workdir.startswith(f"{folder}/")]

    @property
    def wandb_folders(self) -> list[str]:
        named = [attempt.absolute(folder) for attempt in self.attempts if (folder := attempt.notes.wandb_folder)]
        paths = (log.path for attempt in self.attempts for log in attempt.records)
        recorded = [posixpath.dirname(path) for path in paths if kind_of(path) == "wandb"]
        return [folder.removesuffix("/files") for folder in [*named, *recorded]][::-1]

    @property
    def sweep_folder(self) -> str:
        """Hydra's, if submitit runs it."""
        log = (self.job and self.job.stdout) or ""
        return log.partition(_SUBMITIT)[0] if _SUBMITIT in log else ""


def _above(path: str) -> list[str]:
    return list(itertools.accumulate(range(LEVELS_UP), lambda below, _: posixpath.dirname(below), initial=path))[1:]


def config_files(catalog: Catalog) -> dict[str, str]:
    """Each with the key that it goes under, if any. A folder may have no log that names its trainer."""
    files = {name: key for trainer in catalog.values() for name, key in trainer.layout.config_files.items()}
    return files | {HYDRA_CONFIG: ""}


def _scripts(connection: Connection, jobs: Sequence[Job]) -> dict[str, str]:
    """By job. People edit a script between two submissions, so one that is newer than its job says nothing of it."""
    batch = [job for job in jobs if not given.is_own_script(job)]
    texts = folders.texts(connection, (path for job in batch for path in log_paths.script_candidates(job)), MAX_SCRIPT)
    paths = [path for path, text in texts.items() if text.startswith("#!")]
    replies = connection.call_each([("tree", {"path": path, "limit": 1}) for path in paths])
    written = {
        path: reply["files"][0][2]
        for path, reply in zip(paths, replies, strict=True)
        if isinstance(reply, dict) and reply.get("files")
    }
    return {
        job.key: texts[path]
        for job in batch
        for path in reversed(log_paths.script_candidates(job))
        if path in written and written[path] <= job.first_submitted + SLACK_SECONDS
    }


def _task_folders(connection: Connection, contexts: Sequence[RunContext]) -> dict[tuple[str, str], str]:
    """By sweep and job id, which Hydra notes in each task's folder."""
    sweeps = {context.sweep_folder for context in contexts if context.job and context.job.has_run} - {""}
    listed = folders.listings(connection, sweeps, r"[^.].*", folders_only=True)
    tasks = {task: sweep for sweep, found in listed.items() for task in list(found or ())[:MAX_TASKS]}
    texts = folders.texts(connection, (f"{task}/.hydra/hydra.yaml" for task in tasks), 1 << 15)
    noted = {
        task: re.search(r"(?m)^    id: '?([\d_]+)'?$", texts.get(f"{task}/.hydra/hydra.yaml", "")) for task in tasks
    }
    return {(tasks[task], job_id[1]): task for task, job_id in noted.items() if job_id}


def _own_folders(connection: Connection, contexts: Sequence[RunContext]) -> list[list[str]]:
    tasks = _task_folders(connection, contexts)
    return [
        [task] if context.job and (task := tasks.get((context.sweep_folder, context.job.id))) else context.folders
        for context in contexts
    ]


def _overrides(text: str) -> Flat:
    words = (parsed("", f"words:\n{text}") or {}).get("words")
    pairs = (str(word).lstrip("+").partition("=") for word in (words if isinstance(words, list) else ()))
    return given.masked({key: value if sign else "true" for key, sign, value in pairs})


def _given(connection: Connection, contexts: Sequence[RunContext], places: list[list[str]]) -> list[Params]:
    scripts = _scripts(connection, [context.job for context in contexts if context.job])
    texts = folders.texts(connection, (f"{folder}/{OVERRIDES}" for own in places for folder in own), MAX_SCRIPT)
    found = []
    for context, own in zip(contexts, places, strict=True):
        job = context.job
        params = given.of_job(job, context.launch, scripts.get(job.key, "")) if job else Params()
        if text := next(filter(None, (texts.get(f"{folder}/{OVERRIDES}") for folder in own)), ""):
            params = replace(params, given=params.given | _overrides(text), unknown=(), is_script_unseen=False)
        found.append(params)
    return found


def read_given(connection: Connection, contexts: Sequence[RunContext]) -> list[Params]:
    """Without their configs, which are many times as large."""
    return _given(connection, contexts, _own_folders(connection, contexts))


def _own_config(texts: Mapping[str, str], own: Iterable[str], files: Mapping[str, str]) -> dict[Any, Any]:
    for folder in own:
        config: dict[Any, Any] = {}
        for name, key in files.items():
            if (path := f"{folder}/{name}") in texts and (data := parsed(path, texts[path])):
                config |= {key: data} if key else data
        if config:
            return config
    return {}


def _recorded_offline(connection: Connection, wandb_folders: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By folder. W&B writes no config.yaml until it has been online."""
    paths = list(folders.matching_or_cut(connection, wandb_folders, r"run-.*\.wandb")[0])
    replies = connection.call_each([("wandb_about", {"path": path, "start_only": True}) for path in paths])
    return {
        posixpath.dirname(path): {
            ".".join(map(str, keys)): value for part, keys, value in reply.get("items", ()) if part == "config"
        }
        for path, reply in zip(paths, replies, strict=True)
        if isinstance(reply, dict)
    }


def _configs(
    connection: Connection, contexts: Sequence[RunContext], places: list[list[str]], catalog: Catalog
) -> list[Flat]:
    """The trainer's own, or else W&B's. A file that is too large or damaged counts as none."""
    files = config_files(catalog)
    usual = dict.fromkeys(USUAL_CONFIGS, "")
    paths = [f"{folder}/{name}" for own in places for folder in own for name in files | usual]
    paths += [f"{folder}/files/config.yaml" for context in contexts for folder in context.wandb_folders[:1]]
    texts = {
        path: text for path, text in folders.texts(connection, paths, MAX_CONFIG + 4).items() if len(text) <= MAX_CONFIG
    }
    sharers = Counter(folder for own in places for folder in own)
    configs = []
    for context, own in zip(contexts, places, strict=True):
        config = _own_config(texts, own, files)
        config = config or unwrapped(_own_config(texts, context.wandb_folders[:1], {"files/config.yaml": ""}))
        # A file of so plain a name is not one run's if other runs are below it too. Nor is a saved model's config.
        config = config or _own_config(texts, (folder for folder in own if sharers[folder] == 1), usual)
        configs.append(
            {} if "model_type" in config and "architectures" in config else without_bookkeeping(flat(config))
        )
    lacking = [
        context.wandb_folders[:1] if not config else [] for context, config in zip(contexts, configs, strict=True)
    ]
    offline = _recorded_offline(connection, [folder for own in lacking for folder in own])
    return [
        effective(without_bookkeeping(flat(offline.get(own[0]))) if own else config)
        for own, config in zip(lacking, configs, strict=True)
    ]


def read(connection: Connection, contexts: Sequence[RunContext], catalog: Catalog) -> list[Params]:
    places = _own_folders(connection, contexts)
    found = _given(connection, contexts, places)
    configs = _configs(connection, contexts, places, catalog)
    return [
        replace(params, config=config, unknown=(), is_script_unseen=False) if config else params
        for params, config in zip(found, configs, strict=True)
    ]
