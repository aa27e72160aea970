"""What a user asks a cleanup to do, and its twelve steps."""

import hashlib
import posixpath
import re
from dataclasses import dataclass, field
from typing import Literal

from rlconsole.config.parts.publish import PublishSettings
from rlconsole.config.worker import WorkerSettings
from rlconsole.errors import UserError

STEPS = {
    "retries": "Cancel retries",
    "checkpoint": "Pick checkpoint",
    "wandb": "Find W&B run",
    "stage": "Stage model",
    "config": "Add launch config",
    "secrets": "Scan for secrets",
    "upload": "Upload model",
    "register": "Register",
    "traces": "Upload traces",
    "logs": "Upload logs",
    "verify": "Verify",
    "delete": "Delete folder",
}
MAX_NAME = 96
DEFAULT_ROOT = ".rlconsole-staging"


@dataclass(frozen=True)
class CleanupRequest:
    """What the user asked of a cleanup."""

    folder: str
    base_model: str = ""
    datasets: tuple[str, ...] = ()
    step: int | None = None
    overlap: Literal["first", "last"] = "first"
    private: bool = False
    model_repo: str = ""
    trace_repo: str = ""
    launch_config: str = ""
    logs: tuple[str, ...] = ()
    trials: str = ""
    skip: tuple[Literal["traces", "logs"], ...] = ()
    overrule: tuple[Literal["name", "notes", "launch"], ...] = ()
    delete_duplicate_repo: bool = False
    cluster: str = ""
    publish: PublishSettings = PublishSettings()
    worker: WorkerSettings = field(default_factory=WorkerSettings)
    approved: str = ""
    """The digest of a plan that the user has confirmed."""
    approved_retries: tuple[str, ...] = ()
    after: str = ""
    """A cleanup that this one is queued behind."""
    keep_file: str = ""
    """Names harmless values, which are published unredacted."""
    ask_again: bool = False
    """Forgets the earlier answers about secrets."""
    by: str = ""
    """The metric that ranks the checkpoints, if the EMA rule does not."""
    license: str = ""
    jobs: tuple[str, ...] = ()
    """The ids of the run's jobs, where a console knows them. They need not have the folder's name."""
    name: str = ""
    """That of its jobs, for a run whose folder is only called `checkpoints` or the like."""


def cleanup_id(folder: str) -> str:
    """Names the journal's folder, from the job folder's real path."""
    digest = hashlib.sha256(folder.encode(errors="surrogateescape")).hexdigest()[:10]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', posixpath.basename(folder))[:60]}-{digest}"


def check_license(name: str) -> str:
    if name and not re.fullmatch(r"[a-z0-9][a-z0-9.+_-]{0,60}", name):
        raise UserError(name, "not the Hub's id of a licence", "Write it in lower case, as apache-2.0, mit or other.")
    return name


def check_repo(name: str) -> str:
    """The Hub's rule. It also keeps a name from leaving the folder hub."""
    part = r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]*[A-Za-z0-9_])?"
    if not re.fullmatch(f"{part}/{part}", name) or re.search(r"--|\.\.|\.git$", name):
        fix = "Use letters, digits, '_', '-' and '.', with no '--' or '..'."
        raise UserError(name or "name", "not of the form ORG/NAME", fix)
    if len(name.partition("/")[2]) > MAX_NAME:
        raise UserError(name, f"longer than the Hub's {MAX_NAME} characters", "Choose a shorter name.")
    return name
