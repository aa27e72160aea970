"""The `results` part of `config.yaml`."""

import re
from dataclasses import dataclass, field

from rlconsole.config.formats.schema import Invalid, check_choice, check_pattern, check_positive
from rlconsole.config.teams import NameClaim, teams

PLACEHOLDERS = ("{checkpoint}", "{output}", "{folder}", "{step}", "{task}")
PATH_PARTS = ("{trainer}", "{experiment}", "{run}", "{cluster}")
FIGURES = {"success": r"(?i)(^|/)success(_rate)?$"}
COLUMNS = {"level": r"(?i)curriculum.*level|terrain_level", "success": r"(?i)success"}


def _check_texts(config: object, *keys: str) -> None:
    for key in keys:
        value = getattr(config, key)
        if "\0" in "".join(value) or value == "":
            raise Invalid(key, "is empty, or holds a NUL", "Correct it, or leave the key out.")


@dataclass(frozen=True)
class BenchmarkSettings:
    """The command that benchmarks a checkpoint, and where its figures are found."""

    command: tuple[str, ...] = ()
    """A list of words that benchmarks one checkpoint."""
    timeout_minutes: float = 240
    """The limit for one checkpoint."""
    output: str = "outputs/benchmarks"
    """Where its output goes."""
    reports: tuple[str, ...] = ("outputs/fee_benchmarks/**/benchmark_results_*.json",)
    """Where else the command leaves figures."""
    figures: dict[str, str] = field(default_factory=dict)
    """Figures to add or change, as `name: pattern`. Nested keys are joined with `/`."""
    terminations: str = r"(?i)termination"
    """A pattern for the keys that count how episodes ended."""
    rank_by: str = "success"
    """The figure that makes a winner."""
    lower_wins: bool = False
    """Whether less of it is better."""
    margin: float = 0.02
    """By how much a winner must lead."""

    def __post_init__(self) -> None:
        check_positive(self, "timeout_minutes", "margin")
        _check_texts(self, "command", "output", "reports")
        check_pattern("terminations", self.terminations)
        for name, pattern in self.figures.items():
            check_pattern(f"figures.{name}", pattern)
        if self.rank_by not in FIGURES:
            check_choice("rank_by", self.rank_by, self.all_figures)
        for word in self.command:
            if re.fullmatch(r"\{\w+\}", word):
                check_choice("command", word, PLACEHOLDERS)
            elif any(placeholder in word for placeholder in PLACEHOLDERS):
                fix = 'Give a list in which it is a word of its own, or use "$RLCONSOLE_CHECKPOINT" inside a script.'
                raise Invalid("command", f"has a placeholder inside {word[:40]!r}, where a shell could run it", fix)

    @property
    def all_figures(self) -> dict[str, str]:
        of_teams = {name: pattern for team in teams() for name, pattern in team.figures.items()}
        return FIGURES | of_teams | self.figures


@dataclass(frozen=True)
class ResultsSettings:
    """Where synced runs go on this machine, and what their tables show."""

    folder: str = "."
    """The project's folder here, which the other paths start from."""
    run_path: str = "logs/{trainer}/{experiment}/{run}"
    """Where `sync` puts a run. `{cluster}` works too."""
    log_path: str = "logs/slurm"
    """Where it puts Slurm's logs."""
    long_run_hours: float = 4
    """A run that trained no longer than this is short."""
    columns: dict[str, str] = field(default_factory=dict)
    """Columns of a sweep's table to add or change, as `name: pattern`."""
    claims: tuple[NameClaim, ...] = ()
    benchmark: BenchmarkSettings = field(default_factory=BenchmarkSettings)

    def __post_init__(self) -> None:
        check_positive(self, "long_run_hours")
        _check_texts(self, "folder", "run_path", "log_path")
        for name, pattern in self.columns.items():
            check_pattern(f"columns.{name}", pattern)
        for key in ("run_path", "log_path"):
            for part in re.findall(r"\{[^{}]*\}", getattr(self, key)):
                check_choice(key, part, PATH_PARTS)
        if "{run}" not in self.run_path:
            raise Invalid("run_path", "would put every run in one folder", "Add {run} to it.")
