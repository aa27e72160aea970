"""A run's config, summary and metadata, from wherever it has left them."""

import contextlib
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.job import Job
from rlconsole.config.formats.foreign_files import parsed
from rlconsole.errors import Unreachable, UserError
from rlconsole.fleet import path_targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest.wandb_api import WandbFeed, api_path
from rlconsole.fleet.ingest.wandb_subprocess import ABOUT
from rlconsole.fleet.params.reading import config_files
from rlconsole.fleet.params.values import Flat, effective, flat, unwrapped, without_bookkeeping
from rlconsole.fleet.runs import run_layouts
from rlconsole.logs.pages import Filter, LogFile, lines_like
from rlconsole.probe.wire import Message
from rlconsole.results.references import RunReference, find_one, params_of_all
from rlconsole.storage import curves
from rlconsole.storage.metric_source import Cursor, Source
from rlconsole.text import strip_escapes
from rlconsole.trainers.base import NUMBER
from rlconsole.trainers.catalog import Catalog

MAX_FILE = 4 << 20
FOOTER_LINES = 300
PARTS = ("config", "summary", "metadata")
WANDB_FILES = {"config": "config.yaml", "summary": "wandb-summary.json", "metadata": "wandb-metadata.json"}


@dataclass
class RunInfo:
    """Nested keys are joined with dots, and in the summary with slashes. An empty part is unknown."""

    name: str
    where: str
    config: Flat = field(default_factory=dict)
    summary: Flat = field(default_factory=dict)
    metadata: Flat = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    """Its other names and its tags, which prove nothing."""
    origins: dict[str, str] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    """What could not be read."""
    stale: bool = False

    @property
    def effective(self) -> Flat:
        return effective(self.config)

    def fill(self, part: str, data: object, origin: str) -> None:
        """The first source that has a part gives all of it: sources name their keys differently."""
        values = without_bookkeeping(flat(data, "/" if part == "summary" else "."))
        if values and not getattr(self, part):
            getattr(self, part).update(values)
            self.origins[part] = origin

    def call(self, *labels: object) -> None:
        self.labels += [
            label for label in labels if isinstance(label, str) and label not in ("", self.name, *self.labels)
        ]


def _from_api(fleet: Fleet, info: RunInfo, path: str) -> Message:
    settings = fleet.config.settings.wandb
    if not settings.enabled:
        raise UserError(path, "W&B is turned off", "Remove 'wandb.enabled' from config.yaml.")
    with contextlib.closing(WandbFeed(path_targets.store_for(fleet, fleet.here), fleet.catalog, settings)) as api:
        (reply,) = api.ask([Source("", path, cursor=Cursor(ABOUT))])
    if "error" in reply:
        cause = reply["error"][:200]
        if "Could not find run" in cause:
            raise UserError(path, "W&B has no such run", "Check its entity, project and id, and that your key sees it.")
        raise Unreachable(path, cause, "Check the run's name, the key and the network.")
    for part in PARTS:
        info.fill(part, reply.get(part), "the W&B API")
    info.call(reply.get("name"), *reply.get("tags") or ())
    return reply


def _read(connection: Connection, info: RunInfo, paths: list[str]) -> dict[str, dict[Any, Any]]:
    found = {}
    for path, reply in zip(paths, connection.call("read", paths=paths, limit=MAX_FILE) if paths else [], strict=True):
        reply = reply or {"error": "no answer in time", "missing": False}
        if "error" in reply:
            if not reply["missing"]:
                info.gaps.append(f"{path} cannot be read ({reply['error']})")
        elif reply["size"] > MAX_FILE or (data := parsed(path, reply["text"].removeprefix("\ufeff"))) is None:
            info.gaps.append(f"{path} is {'too large' if reply['size'] > MAX_FILE else 'damaged'}")
        else:
            found[path] = data
    return found


def _from_wandb_folder(connection: Connection, info: RunInfo, folder: str) -> None:
    inside = folder if posixpath.basename(folder) == "files" else f"{folder}/files"
    found = _read(connection, info, [f"{inside}/{name}" for name in WANDB_FILES.values()])
    for part, name in WANDB_FILES.items():
        data = found.get(f"{inside}/{name}", {})
        info.fill(part, unwrapped(data) if part == "config" else data, name)
    for path in folders.matching(connection, [posixpath.dirname(inside)], r"run-.*\.wandb"):
        reply = connection.call("wandb_about", path=path) or {"error": "no answer in time"}
        if "error" in reply:
            info.gaps.append(f"{path} cannot be read ({reply['error']})")
        parts: dict[str, Flat] = {part: {} for part in (*PARTS, "run")}
        for part, keys, value in reply.get("items", ()):
            parts[part][("/" if part == "summary" else ".").join(map(str, keys))] = value
        for part in PARTS:
            info.fill(part, parts[part], "the .wandb file")
        info.call(parts["run"].get("name"), *parts["run"].get("tags", ()))


def _own_config(catalog: Catalog, reference: RunReference, info: RunInfo) -> None:
    files = config_files(catalog)
    for folder in reference.folders[-1:]:
        config: dict[Any, Any] = {}
        found = _read(reference.connection, info, [f"{folder}/{name}" for name in files])
        names = [name for name in files if f"{folder}/{name}" in found]
        for name in names:
            data = found[f"{folder}/{name}"]
            config |= {files[name]: data} if files[name] else data
        info.fill("config", config, " and ".join(names))
    if not info.config:
        layout = run_layouts.own_layout(reference.connection, reference.target.attempts)
        info.fill("config", dict(layout.arguments) if layout else {}, "the launch config")


def _from_banner(reference: RunReference, info: RunInfo) -> None:
    """W&B prints the run's name as it starts, and some trainers the values that they came to."""
    trainer = reference.target.attempts[-1].trainer
    setting = trainer.layout.banner_setting if trainer else ""
    patterns = ["Syncing run ", setting] if setting else ["Syncing run "]
    lines = "\n".join(lines_like(reference.connection, reference.target.attempts[-1], patterns))
    info.call(*re.findall(r"wandb: Syncing run (.+)", lines))
    if setting:
        info.fill("config", dict(re.findall(setting, lines, re.MULTILINE)), "the log's banner")


def _from_footer(reference: RunReference, info: RunInfo) -> None:
    """W&B prints the summary when a run ends, which is all that some trainers' logs have of it."""
    for log in reference.target.attempts[-1].logs:
        if log.facts.noted.wandb_url and not log.error:
            lines = (
                LogFile(reference.connection, log.path)
                .page(None, FOOTER_LINES, forward=False, only=Filter(("wandb: ",)))
                .lines
            )
            _, found, footer = strip_escapes("\n".join(line.text for line in lines)).rpartition("Run summary:")
            pairs = re.findall(rf"^wandb: +(\S.*?) ({NUMBER})\s*$", footer if found else "", re.MULTILINE)
            info.fill("summary", {key: float(value) for key, value in pairs}, "W&B's last lines in the log")


def _allocation(job: Job) -> Flat:
    gpus = re.fullmatch(r"(\d+)(?: (\S+))?( a node)?", job.gpus)
    total = re.search(r"gres/gpu=(\d+)", job.resources) or (gpus if gpus and not gpus[3] else None)
    cpus = re.search(r"\bcpu=(\d+)", job.resources)
    found: Flat = {"gpu": gpus and gpus[2], "gpu_count": total and int(total[1]), "cpu_count": cpus and int(cpus[1])}
    found |= {"host": job.batch_host or job.nodes, "slurm.job_partition": job.partition}
    return {key: value for key, value in found.items() if value}


def _from_params(fleet: Fleet, reference: RunReference, info: RunInfo) -> None:
    (params,) = params_of_all(fleet, [reference])
    info.fill("config", params.values, "its config file" if params.config else "its command")


def of_reference(fleet: Fleet, reference: RunReference, *, api: bool = True) -> RunInfo:
    target = reference.target
    connection = reference.connection
    info = RunInfo(reference.name, reference.where, stale=target.error is not None)
    if target.error:
        info.gaps.append(f"{reference.cluster} did not answer ({target.error.cause}): this is what the cache remembers")
    else:
        for folder in filter(None, [reference.given, *reference.wandb_folders[-1:]]):
            _from_wandb_folder(connection, info, folder)
    path = api_path(target.notes.wandb_url or "")
    if api and path and fleet.config.settings.wandb.enabled and info.origins.keys() < set(PARTS):
        try:
            _from_api(fleet, info, path)
        except UserError as error:
            info.gaps.append(f"{path} was not read ({error.cause})")
    if not target.error:
        _own_config(fleet.catalog, reference, info)
        with contextlib.suppress(ProbeError):  # the table already says why a log cannot be read
            _from_banner(reference, info)
            _from_footer(reference, info)
    if not info.config:
        _from_params(fleet, reference, info)
    info.fill("summary", curves.last_values(target.store, target.sources), "the last step")
    if target.run:
        job = target.run.attempt.job or target.run.lead
        info.call(job.name)
        info.fill("metadata", _allocation(job), "Slurm")
    info.gaps = list(dict.fromkeys(info.gaps))
    return info


def load(fleet: Fleet, target: str) -> RunInfo:
    """From wandb:ENTITY/PROJECT/RUN, a W&B URL, a folder or file, CLUSTER:JOB, CLUSTER:/FOLDER or a run's name.

    It blocks, and is safe in a console's background thread. It raises if nothing at all is known of the run.
    """
    if path := api_path(target):
        info = RunInfo(path, path)
        info.name = str(_from_api(fleet, info, path).get("name") or path)
        info.labels = [label for label in info.labels if label != info.name]
        return info
    if target.startswith(("wandb:", "http://", "https://")) and "wandb" not in fleet.watchers:
        raise UserError(target, "not a W&B run", "Write wandb:ENTITY/PROJECT/RUN, or paste the run's URL.")
    info = of_reference(fleet, find_one(fleet, target))
    if not info.origins:
        cause = "; ".join(["no config, summary or metadata was found", *info.gaps])
        raise UserError(target, cause, "Name a run's folder, its W&B folder or its log.")
    return info
