"""`cluster_configs/NAME.yaml`, and the presets that `cluster add` copies from."""

import fnmatch
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import yaml

from rlconsole.config.formats import patterns
from rlconsole.config.formats.files import explain, load, read_yaml
from rlconsole.config.formats.schema import Invalid, build, check_pattern, check_positive
from rlconsole.config.paths import shipped, yaml_files
from rlconsole.config.worker import WorkerSettings
from rlconsole.errors import Refused, UserError, suggest

# Anchored at the interpreter, or an editor and a tmux server would be runs too.
TRAINERS = (
    r"^\S*python[\d.]*( -\w+)* \S*train\w*\.py( |$)",
    r"^\S*python[\d.]*( -\w+)* (\S*/torchrun|torch\.distributed\.(run|launch)|\S+\.main_(ppo|base))( |$)",
)


@dataclass(frozen=True)
class ProcessSettings:
    """How the runs of a host without Slurm are found."""

    match: tuple[str, ...] = TRAINERS
    """Regular expressions for a run's command line."""
    log: str = ""
    """For a run whose output goes to no file. It may hold `{name}`, `{pid}`, a group of `match`, and `*`."""
    gpus: int = 1
    """How many GPUs a run must hold. 0 turns the check off."""

    def __post_init__(self) -> None:
        for index, pattern in enumerate(self.match):
            check_pattern(f"match[{index}]", pattern)
            if patterns.search(pattern, ""):
                raise Invalid(f"match[{index}]", "matches every process", "Name the trainer's script in it.")
        known = {"name", "pid", *(group for pattern in self.match for group in re.compile(pattern).groupindex)}
        for word in re.findall(r"\{(\w*)\}", self.log):
            if word not in known:
                raise Invalid("log", f"cannot hold {{{word}}}", suggest(word, known))
        if "*" in self.log.rpartition("/")[0]:
            raise Invalid("log", "has a * in its folder", "Only the file's name may have one.")
        if self.gpus < 0:
            raise Invalid("gpus", f"cannot be {self.gpus}", "Give the number of GPUs that a run holds, or 0.")


@dataclass(frozen=True)
class ClusterConfig:
    """How one cluster is reached, and how often it is asked."""

    name: str
    host: str = ""
    """What you pass to `ssh`: an alias, `HOST`, `USER@HOST` or `ssh://USER@HOST:PORT`."""
    transport: Literal["auto", "local", "asyncssh", "openssh"] = "auto"
    """How it is reached. `local` needs no `host`."""
    ssh_config: str = ""
    """Another file than `~/.ssh/config`."""
    scheduler: Literal["slurm", "none"] = "slurm"
    """`none` makes it a plain GPU host."""
    processes: ProcessSettings = ProcessSettings()
    poll_seconds: float = 30
    """Between calls to `squeue`. Some sites ask for 120."""
    log_seconds: float = 10
    """Between the table's looks at the logs."""
    timeout_seconds: float = 30
    """The deadline of each request."""
    python: str = "python3"
    """The login node's Python, 3.6 or later."""
    setup: str = ""
    """A line of `sh` that runs first. If `squeue` is still not on PATH, a login shell's PATH is tried."""
    gpu_sample_seconds: float | None = None
    """Between samples of GPU use. Without it there are none."""
    ask_nodes: bool = False
    """Whether a short job step may ask which job writes a metric file."""
    quota_command: tuple[str, ...] = ()
    """A list of words that prints your quota as `quota -w` or `lfs quota` does."""
    ipv4: bool = False
    """Use IPv4 only."""
    login_nodes: tuple[str, ...] = ()
    """Patterns of host names. On a matching machine, `auto` means `local`."""
    worker: WorkerSettings = field(default_factory=WorkerSettings)
    run_folders: tuple[str, ...] = ()
    """Folders with runs that Slurm has forgotten."""

    def __post_init__(self) -> None:
        check_positive(self, "poll_seconds", "log_seconds", "timeout_seconds")
        if self.gpu_sample_seconds is not None:
            check_positive(self, "gpu_sample_seconds")
        if not self.host and self.transport != "local":
            raise Invalid("host", "is missing", "Give the name that you pass to ssh, or 'transport: local'.")
        if self.host and not re.fullmatch(r"[\w:][\w.@:+/%\[\]-]*", self.host):
            raise Invalid("host", f"cannot be {self.host!r}", "Give an ssh alias, HOST or USER@HOST.")
        if relative := [folder for folder in self.run_folders if not folder.startswith(("/", "~/"))]:
            raise Invalid("run_folders", f"cannot hold {relative[0]!r}", "Start each folder with / or ~/.")
        if self.scheduler == "slurm" and self.processes != ProcessSettings():
            raise Invalid("processes", "is for a host without Slurm", "Add 'scheduler: none', or remove it.")

    @property
    def is_local(self) -> bool:
        here = os.uname().nodename
        on_login_node = any(fnmatch.fnmatch(here, pattern) for pattern in self.login_nodes)
        return self.transport == "local" or (self.transport == "auto" and on_login_node)

    @property
    def identity(self) -> str:
        """Tells apart clusters that share a name and a cache, as two sites with one home folder do."""
        if self.scheduler == "none":  # its processes are one machine's, where Slurm's jobs are a whole site's
            return ascii((self.name, os.uname().nodename if self.is_local else self.host, self.ssh_config))
        if not self.is_local:
            return ascii((self.name, self.host, self.ssh_config, self.setup))
        site = re.sub(r"\d+", "", os.uname().nodename)
        return ascii((self.name, site, os.environ.get("SLURM_CONF"), self.setup))


LOCAL = ClusterConfig("local", transport="local")


def load_clusters(folder: Path) -> tuple[ClusterConfig, ...]:
    files = yaml_files(folder / "cluster_configs")
    if not files and shutil.which("squeue"):
        return (LOCAL,)
    return tuple(load(ClusterConfig, path, name=name) for name, path in files.items())


def presets() -> dict[str, ClusterConfig]:
    files = yaml_files(shipped("cluster_configs"))
    return {name: load(ClusterConfig, path, name=name) for name, path in files.items()}


def add_cluster(folder: Path, name: str, *, user: str | None = None, **values: str | None) -> Path:
    """Writes a new file, from the preset of that name if there is one. It never replaces a file."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UserError(repr(name), "not a cluster name", "Use letters, digits, '.', '_' and '-'.")
    if existing := yaml_files(folder / "cluster_configs").get(name):
        raise Refused(str(existing), "this cluster is already configured", "Edit that file instead.")
    preset = yaml_files(shipped("cluster_configs")).get(name)
    data = read_yaml(preset) if preset else {"transport": "local"} if name == "local" else {"host": name}
    data |= {key: value for key, value in values.items() if value}
    if user and "host" in data:
        data["host"] = f"{user}@{data['host'].rpartition('@')[2]}"
    path = folder / "cluster_configs" / f"{name}.yaml"
    try:
        build(ClusterConfig, data, name=name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            yaml.safe_dump(data, file, sort_keys=False)
    except Invalid as error:
        raise explain(name, error) from None
    except OSError as error:
        raise UserError(str(path), f"cannot be written ({error.strerror})", "Check the folder.") from None
    return path
