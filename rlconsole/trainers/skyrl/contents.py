"""What a SkyRL job folder holds: the run's own files, others' data, further logs, and the usual leftovers."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from rlconsole.cluster.local_files import inside, names, real
from rlconsole.errors import Refused
from rlconsole.text import listed
from rlconsole.trainers.layouts.base import LOG_FILES
from rlconsole.trainers.layouts.publishable import worth_naming
from rlconsole.trainers.skyrl.experiment import CONFIG, EXPORT

SAVES = ("checkpoints", "exports")
LAUNCHERS = ("configs", "sbatch", "ray_logs", "wandb")
TRIALS = "trace_jobs"
MARKER = r"latest_ckpt_global_step\.txt|latest_checkpointed_iteration\.txt"
_DUMP = r"dumped_(evals|data)"
_MODEL = (
    r"(model(-\d+-of-\d+)?\.safetensors(\.index\.json)?|(generation_|tokenizer_)?config\.json|tokenizer\.(json|model)"
    r"|(special_tokens_map|added_tokens|vocab)\.json|merges\.txt|chat_template\.jinja)"
)
_SHARD = rf"((model|optim|extra_state)_world_size_\w+\.pt|\w+\.distcp|fsdp_config\.json|huggingface/{_MODEL})"
_CHECKPOINT = rf"{EXPORT}/((trainer_state|data)\.pt|hf_export_request\.json|(policy|critic)/{_SHARD})"


def is_named_for(folder: Path, job: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(job)}(_\d{{1,3}})?", folder.name))


def _is_a_run(folder: Path) -> bool:
    return any(
        name in (*SAVES, "trainer_state.json") or re.fullmatch(r"checkpoint-\d+", name)
        for place in (folder, folder / folder.name)
        for name in names(place)
    ) or any(name.endswith(CONFIG) for name in names(folder / "configs"))


def _foreign(folder: Path, job: str, logs: Collection[Path]) -> Iterator[Path]:
    for below, pattern in (("logs", r"(.+)[_-]\d+\.(?:out|err)"), ("sbatch", r"(.+)_rl\.sbatch")):
        for name in names(folder / below):
            if (found := re.fullmatch(pattern, name)) and found[1] != job and folder / below / name not in logs:
                yield folder / below / name
    for path in inside(folder):
        if path.name in SAVES:
            yield from (entry for entry in inside(path) if not re.fullmatch(f"{EXPORT}|{MARKER}|{_DUMP}", entry.name))
        elif path.name not in (*LAUNCHERS, "logs", TRIALS, job) and not path.is_symlink() and _is_a_run(path):
            yield path


def check_unshared(folder: Path, job: str, logs: Collection[Path]) -> None:
    """An explicit --experiments_dir is used as it is given, so only a root with the job's name is the job's."""
    inner = folder / job if (folder / job).is_dir() else None
    if not is_named_for(folder, job):
        fix = f"Name the run's own folder, {inner}." if inner else f"If all of it is this run's, rename it to {job}."
        raise Refused(str(folder), f"it is not named for {job}, so it may be a shared folder", fix)
    if foreign := [str(path.relative_to(folder)) for path in _foreign(folder, job, logs)]:
        fix = f"Move that out, or name the run's own folder, {inner}." if inner else "Move that out first."
        raise Refused(str(folder), f"a shared folder: besides {job} it holds {listed(foreign, 3)}", fix)


def _entries(folder: Path, inner: Path) -> Iterator[Path]:
    """The root's and the trainer's folder, and entry level into those parts of them whose contents are known."""
    for path in inside(folder):
        if inner.is_relative_to(path):
            yield from _entries(path, inner)
        elif path.name in ("logs", *SAVES) and path.is_dir():
            yield from inside(path)
        else:
            yield path


def other_logs(folder: Path, inner: Path, known: Collection[Path]) -> list[Path]:
    found = (entry for entry in _entries(folder, inner) if re.fullmatch(LOG_FILES, entry.name) and entry not in known)
    return [entry for entry in found if entry.is_file() and not entry.is_symlink() and not entry.name.startswith(".")]


def extras(folder: Path, inner: Path, published: Collection[Path]) -> list[str]:
    """All that is neither published, nor the launcher's, nor entry of the trainer's saves."""

    def is_usual(path: Path) -> bool:
        if path.parent.name in SAVES:
            return path.parent.parent == inner and bool(re.fullmatch(f"{EXPORT}|{MARKER}", path.name))
        return path.name == TRIALS or (path.parent == folder and path.name in LAUNCHERS)

    return worth_naming(
        folder, [path for path in _entries(folder, inner) if path not in published and not is_usual(path)]
    )


def usual_leftovers(folder: Path, inner: Path, job: str) -> dict[str, str]:
    own = "" if inner == folder else f"{inner.relative_to(folder)}/"
    return {
        f"{own}checkpoints/, to resume from": rf"{re.escape(own)}checkpoints/({_CHECKPOINT}|{MARKER})",
        f"{own}exports/, the other steps' models": rf"{re.escape(own)}exports/{EXPORT}/policy/{_MODEL}",
        "configs/, the launcher's": re.escape(f"configs/{job}{CONFIG}"),
        "sbatch/, the launcher's": re.escape(f"sbatch/{job}_rl.sbatch"),
        "ray_logs/, Ray's logs": r"ray_logs/.*\.(log|out|err)",
        "wandb/, W&B's own files": r"wandb/((offline-)?run-[^/]+/.*|debug[\w.-]*\.log)",
    }


def is_another_runs(log: Path, job: str, folder: Path) -> bool:
    """Whether a log lies in a root whose exports go elsewhere. A relaunch in JOB_2 may carry on in JOB's, or not."""
    root = log.parent.parent if log.parent.name == "logs" else log.parent
    if root.is_relative_to(folder) or real(root / job) == folder:
        return False
    places = [root / job / "exports"]
    if is_named_for(root, job):
        places.append(root / "exports")
    for exports in places:
        if any(re.fullmatch(EXPORT, name) for name in names(exports)):
            return not real(exports).is_relative_to(folder)
    if not (config := root / "configs" / f"{job}{CONFIG}").is_file():
        return False
    if named := re.findall(r"""export_path(?:": *"|=(?:'|\\")?)(/[^"'\\\s]+)""", config.read_text("utf-8", "replace")):
        return not any(real(path).is_relative_to(folder) for path in named)
    first = root.with_name(re.sub(r"_\d{1,3}$", "", root.name) or root.name)
    return folder not in (first, first / job)
