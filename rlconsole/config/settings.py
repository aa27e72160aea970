"""`config.yaml`, and the whole configuration folder as one value."""

from dataclasses import dataclass, field
from pathlib import Path

from rlconsole.config.clusters import ClusterConfig, load_clusters
from rlconsole.config.contracts import Contract, load_contracts
from rlconsole.config.formats.files import load
from rlconsole.config.formats.schema import Invalid, check_choice, check_positive
from rlconsole.config.parts.launch import LaunchSettings
from rlconsole.config.parts.ledger import LedgerSettings
from rlconsole.config.parts.oncall import LABELS, AlertSettings, HealthSettings, KeyCommand, ReportSettings
from rlconsole.config.parts.policies import Policy, check_conditions
from rlconsole.config.parts.publish import PublishSettings
from rlconsole.config.parts.results import ResultsSettings
from rlconsole.config.paths import state_folder, yaml_files
from rlconsole.errors import UserError, suggest


@dataclass(frozen=True)
class WandbSettings:
    """Whether the W&B API is asked for curves, and how often."""

    enabled: bool = True
    """Whether the W&B API is asked for curves."""
    poll_seconds: float = 300
    """Between its calls."""
    timeout_seconds: float = 120
    """The deadline of each."""

    def __post_init__(self) -> None:
        check_positive(self, "poll_seconds", "timeout_seconds")


@dataclass(frozen=True)
class Settings:
    """The contents of `config.yaml`."""

    theme: str = ""
    """`dark`, `light`, `contrast`, `terminal` or one of your own. `NO_COLOR` overrides it."""
    columns: tuple[str, ...] = ()
    """The table's columns, in order."""
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Action ids and their keys, such as `cancel: ctrl+x` or `help: [f1, "?"]`."""
    history_days: float = 3
    """How long ended runs stay in the table."""
    read_only: bool = False
    """As `--read-only`."""
    wandb: WandbSettings = WandbSettings()
    health: HealthSettings = HealthSettings()
    alerts: AlertSettings = AlertSettings()
    labels: dict[str, str] = field(default_factory=dict)
    """Your own labels for causes, such as `time_limit: CONTINUABLE`."""
    commands: dict[str, KeyCommand] = field(default_factory=dict)
    report: ReportSettings = ReportSettings()
    ledger: LedgerSettings = field(default_factory=LedgerSettings)
    launch: LaunchSettings = field(default_factory=LaunchSettings)
    results: ResultsSettings = field(default_factory=ResultsSettings)
    publish: PublishSettings = PublishSettings()
    policies: tuple[Policy, ...] = ()
    pause_policies_at: int = 4
    """Policies pause and ask when this many runs of a cluster trip at once."""

    def __post_init__(self) -> None:
        check_positive(self, "history_days")
        for cause in self.labels:
            check_choice(f"labels.{cause}", cause, LABELS)
        check_conditions(self.policies, self.alerts.rules, self.health.ignore)
        if self.pause_policies_at < 2:
            raise Invalid(
                "pause_policies_at", f"cannot be {self.pause_policies_at}", "Give a number of runs from 2 up."
            )


@dataclass(frozen=True)
class Config:
    """Everything in the configuration folder, and where state is kept."""

    folder: Path
    state: Path
    settings: Settings
    clusters: tuple[ClusterConfig, ...]
    read_only: bool = False
    contracts: dict[str, Contract] = field(default_factory=dict)

    def cluster(self, name: str) -> ClusterConfig:
        by_name = {cluster.name: cluster for cluster in self.clusters}
        if name not in by_name:
            raise UserError(name, "no such cluster", suggest(name, by_name))
        return by_name[name]


def load_config(folder: Path, *, state: Path | None = None, read_only: bool = False) -> Config:
    path = yaml_files(folder).get("config")
    settings = load(Settings, path) if path else Settings()
    read_only = read_only or settings.read_only
    contracts = load_contracts(folder) if (folder / "contracts").exists() else {}
    return Config(folder, state or state_folder(), settings, load_clusters(folder), read_only, contracts)
