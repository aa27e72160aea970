"""A SkyRL experiment folder: which job it is, where its logs and exports are, and whether each export is whole."""

import json
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.errors import UserError
from rlconsole.fleet import companions
from rlconsole.fleet.ingest.discovery import LOG_FILES, job_order
from rlconsole.text import byte_size
from rlconsole.verdicts.learning.best import Save

CONFIG = "_rl_config.json"
EXPORT = r"global_step_\d{1,15}"
INDEX = "model.safetensors.index.json"
MAX_JSON = 16 << 20


@dataclass(frozen=True)
class Experiment:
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
    root, parent, own_exports = (
        folder,
        posixpath.dirname(folder),
        folders.matching(connection, [f"{folder}/exports"], EXPORT),
    )
    if (
        own_exports
        and not folders.matching(connection, [folder], "logs|configs")
        and folders.matching(connection, [parent], "logs")
    ):
        root, job = parent, posixpath.basename(folder)
    job = job or _job_name(connection, root) or (posixpath.basename(root) if own_exports else None)
    if job is None:
        return None
    base = re.sub(r"_\d{1,3}$", "", posixpath.basename(root))
    siblings = folders.matching(connection, [posixpath.dirname(root)], rf"{re.escape(base)}(_\d{{1,3}})?")
    roots = sorted({root, *siblings}, key=lambda one: (len(one), one))
    configs = folders.texts(connection, [f"{one}/configs/{job}{CONFIG}" for one in roots], MAX_JSON)
    arguments = {path.rpartition("/configs/")[0]: _arguments(path, text) for path, text in configs.items()}
    # Paths inside the folder come first: it may have been moved or copied since the launch.
    places = {
        one: [f"{one}/{job}/exports", f"{one}/exports", arguments.get(one, {}).get("trainer.export_path") or ""]
        for one in roots
    }
    filled = set(
        map(
            posixpath.dirname,
            folders.matching(connection, (one for own in places.values() for one in own if one), EXPORT, strict=True),
        )
    )
    exports = {one: next((place for place in own if place in filled), "") for one, own in places.items()}
    for one, (usual, _, configured) in places.items():
        if not exports[one] and posixpath.basename(one) in configured.split("/"):
            exports[one] = usual
    # A relaunch carries on in the first root's exports. One that has its own, or is set to, is another run.
    shared = exports[root] or exports[roots[0]]
    roots = [one for one in roots if (exports[one] or exports[roots[0]]) == shared]
    newest = next((arguments[one] for one in reversed(roots) if one in arguments), {})
    return Experiment(job, shared or places[root][0], _logs(connection, root, roots, job), newest)


def _logs(connection: Connection, root: str, roots: list[str], job: str) -> list[str]:
    logs = list(
        folders.matching(connection, [f"{one}/logs" for one in roots], rf"{re.escape(job)}_\d+\.(out|err)", strict=True)
    )
    if not logs:  # the job had another name in Slurm, but a log named for a folder here is that run's
        others = tuple(f"{posixpath.basename(one)}_" for one in folders.matching(connection, [root], ".*"))
        found = folders.matching(connection, [root, f"{root}/logs"], LOG_FILES, strict=True)
        logs = [path for path in found if not posixpath.basename(path).startswith(others)]
    return sorted(logs, key=job_order)


def latest_save(connection: Connection, experiment: Experiment) -> int | None:
    run = posixpath.dirname(experiment.exports)
    markers = folders.texts(
        connection, [f"{run}/{place}latest_ckpt_global_step.txt" for place in ("checkpoints/", "")], 32, strict=True
    )
    return next((int(text) for text in markers.values() if text.strip().isdecimal()), None)


def _expected_shards(policy: str, present: list[str], index: str | None) -> list[str] | None:
    """None if the index is damaged."""
    if index is not None:
        try:
            return sorted({posixpath.join(policy, name) for name in json.loads(index)["weight_map"].values()}) or None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
    return present


def _problem(shards: list[str] | None, indexed: bool, sizes: dict[str, tuple[int, int | None]]) -> str:
    if shards is None:
        return f"{INDEX} is damaged"
    if not shards:
        return "its export holds no weights"
    if not indexed and re.search(r"-of-0*(?!1\.)[1-9]\d*\.safetensors$", shards[0]):
        return f"{INDEX} is missing"
    for shard in shards:
        name, (size, promised) = posixpath.basename(shard), sizes.get(shard, (None, None))
        if size is None:
            return f"shard {name} is missing"
        if promised is None or size < promised:
            return f"shard {name} is cut: {byte_size(size)}" + (
                f" of {byte_size(promised)}" if promised else ", with no whole header"
            )
    return ""


def check_exports(connection: Connection, exports: Iterable[str]) -> dict[int, Save]:
    """An export is written in place with no marker at its end, so only its contents show that it is whole."""
    policies = {int(path.rpartition("_")[2]): f"{path}/policy" for path in exports}
    present = folders.matching(connection, policies.values(), r".*\.safetensors", strict=True)
    indexes = folders.texts(connection, (f"{policy}/{INDEX}" for policy in policies.values()), MAX_JSON, strict=True)
    sizes, saves = folders.tensor_sizes(connection, present), {}
    lacking = companions.problems(connection, policies.values())
    for step, policy in policies.items():
        index, own = indexes.get(f"{policy}/{INDEX}"), [path for path in present if posixpath.dirname(path) == policy]
        problem = _problem(_expected_shards(policy, own, index), index is not None, sizes)
        saves[step] = Save(policy, problem or lacking[policy])
    return saves
