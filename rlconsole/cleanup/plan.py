"""What a cleanup would do, as plain data: it crosses SSH, and is what the user confirms."""

import hashlib
import json
from dataclasses import dataclass, field

from rlconsole.cleanup.conversion import ConversionJob
from rlconsole.cleanup.registry import Duplicate
from rlconsole.cleanup.traces.trial_list import describe_splits
from rlconsole.errors import BAD, UNDECIDED, Refused, Unreachable, UserError
from rlconsole.secrets import mask
from rlconsole.text import byte_size, listed, number, plural
from rlconsole.verdicts.learning.best import Candidate

STEP_OF = {
    "queue": "retries",
    "export": "checkpoint",
    "launch_config": "config",
    "staging": "stage",
    "places": "stage",
    "trials": "traces",
    "logs": "logs",
    "trace_repo": "traces",
    "model_repo": "upload",
    "hub": "upload",
    "license": "upload",
    "card": "upload",
}
"""The step that each of a plan's problems holds up. The rest hold up the registration."""
WAITS = "it waits for a model to publish"


@dataclass(frozen=True)
class PlanProblem:
    """A `UserError` as plain data, with its secrets masked."""

    where: str
    cause: str
    fix: str
    exit_code: int

    @classmethod
    def of(cls, error: UserError) -> "PlanProblem":
        return cls(mask(error.where), mask(error.cause), mask(error.fix), error.exit_code)

    @property
    def error(self) -> UserError:
        return {BAD: Refused, UNDECIDED: Unreachable}.get(self.exit_code, UserError)(self.where, self.cause, self.fix)


@dataclass
class CleanupPlan:
    """What a cleanup would publish and delete, and what stands in its way."""

    folder: str
    host: str
    job: str
    logs: tuple[str, ...] = ()
    also_holds: tuple[str, ...] = ()
    """What the folder holds that is neither published nor the launcher's own."""
    retries: tuple[str, ...] = ()
    rewards: dict[str, float] = field(default_factory=dict)
    candidates: tuple[Candidate, ...] = ()
    step: int | None = None
    other_step: int | None = None
    by: str = ""
    """The metric that ranked the candidates, if the EMA rule did not."""
    eval_keys: tuple[str, ...] = ()
    """The candidates show the first."""
    export: str = ""
    export_bytes: int = 0
    size: str = ""
    wandb_url: str = ""
    config_from: str = ""
    base_model: str = ""
    datasets: tuple[str, ...] = ()
    needs_origin: bool = False
    """A command must name the base model and the datasets, even if the launch line does."""
    model_repo: str = ""
    trace_repo: str = ""
    private: bool = False
    staging: str = ""
    trials_folder: str = ""
    trials: int = 0
    splits: dict[str, int] = field(default_factory=dict)
    """The trials of each split."""
    duplicate_name: str = ""
    duplicates: tuple[Duplicate, ...] = ()
    other_logs: tuple[str, ...] = ()
    """Published too, but not read for the curve."""
    lacks_logs: bool = False
    existing: dict[str, bool] = field(default_factory=dict)
    """Whether `model_repo` and `trace_repo` are private, if they exist."""
    trace_files: int = 0
    """The Parquet files that the trace repo already has."""
    warnings: tuple[str, ...] = ()
    in_use: tuple[str, ...] = ()
    """Those of the warnings that are about other jobs' need of the folder."""
    origins: dict[str, str] = field(default_factory=dict)
    """Where each value came from."""
    checks: dict[str, str] = field(default_factory=dict)
    problems: dict[str, PlanProblem] = field(default_factory=dict)
    """By the check or the value that each is about."""
    trainer: str = ""
    is_step_given: bool = False
    conversion: ConversionJob | None = None
    """What would make a model of the chosen checkpoint, which is sharded, unless a job is already doing so."""
    dump_files: int = 0
    """The files of rollouts in `trials_folder`, for a run that has no trials."""
    license: str = ""
    card: str = ""
    """What the model gets if it has no card."""
    not_applicable: dict[str, str] = field(default_factory=dict)
    """By step, why this run has no use for it."""

    @property
    def digest(self) -> str:
        chosen: tuple[object, ...] = (self.folder, self.step, self.base_model, self.datasets)
        chosen += (self.model_repo, self.trace_repo)
        chosen += (self.license,) if self.license else ()
        places = self.checks.get("hub"), self.checks.get("registry")
        return hashlib.sha256(json.dumps([chosen, places, self.private, self.visibility]).encode()).hexdigest()[:16]

    def _visibility(self, key: str) -> str:
        """An existing repo's is never changed."""
        return "private" if self.existing.get(key, self.private) else "public"

    @property
    def visibility(self) -> str:
        model = self._visibility("model_repo")
        traces = self._visibility("trace_repo")
        return model if model == traces or not self.trace_repo else f"model {model}, traces {traces}"

    def scores(self, candidate: Candidate) -> list[str]:
        scores = [f"EMA {number(candidate.ema)}"]
        if self.eval_keys:
            scores.append(f"eval {candidate.evaluation}")
        if self.by and self.by not in self.eval_keys:
            scores.append(f"{self.by} {number(candidate.score)}")
        return scores

    def _checkpoint(self) -> str:
        chosen = next((candidate for candidate in self.candidates if candidate.step == self.step), None)
        if chosen is None:
            return "none is eligible"
        other = f"; where jobs overlap, the other reading picks {self.other_step}" if self.other_step else ""
        return f"step {chosen.step}, {', '.join(self.scores(chosen))}, {self.origins['step']}{other}"

    def _register(self) -> str:
        if "registry" not in self.checks | self.problems:
            return "no registry is configured"
        row = f"RL, from {self.base_model or 'an unknown model'}, on {', '.join(self.datasets) or 'unknown data'}"
        return "; ".join(
            [
                row,
                *(
                    f"{'keep' if duplicate.blocked else 'remove'} {describe(duplicate)}"
                    for duplicate in self.duplicates
                ),
            ]
        )

    def _traces(self) -> str:
        held = plural(self.trace_files, "Parquet file")
        if self.trials or self.dump_files:
            there = f"; it already has {held}, and replacing other rows is asked first" if self.trace_files else ""
            trials = plural(self.trials, "trial") + describe_splits(self.splits)
            what = trials if self.trials else f"the rollouts in {plural(self.dump_files, 'file')}"
            if not self.trace_repo:
                return f"{what}, for which no repo is named"
            return f"{what} to {self.trace_repo}, {self._visibility('trace_repo')}{there}"
        adopted = f"; asks to take the {held} in {self.trace_repo} for the run's" if self.trace_files else ""
        return f"the folder has no trials{adopted}"

    def _logs(self) -> str:
        if self.lacks_logs:
            return "none was found, so it cannot be complete without --logs or '--skip logs'"
        others = [log.removeprefix(f"{self.folder}/") for log in self.other_logs]
        named = f", among them {listed(others, 5)}," if others else ""
        return f"{plural(len(self.logs) + len(others), 'log')}{named} and the reports, to training_logs/"

    def intentions(self) -> dict[str, str]:
        """A line for each step."""
        extra = f", with {listed(self.also_holds, 5)}" if self.also_holds else ""
        upload = f"to {self.model_repo}, {self._visibility('model_repo')}"
        lines = {
            "retries": f"cancel {', '.join(self.retries)}" if self.retries else "none is queued",
            "checkpoint": self._checkpoint(),
            "wandb": self.wandb_url or "the logs name none",
            "stage": f"link {byte_size(self.export_bytes)} into {self.staging}" if self.export_bytes else WAITS,
            "config": f"from {self.config_from}" if self.config_from else "none was found",
            "secrets": "every byte that is published, redacting copies",
            "upload": upload if self.model_repo else "no repo is named" if self.export else WAITS,
            "register": self._register(),
            "traces": self._traces(),
            "logs": self._logs(),
            "verify": "every artifact, read afresh",
            "delete": f"{self.host}:{self.folder}{extra}, once its name is typed",
        }
        if self.export_bytes and not self.staging:
            lines["stage"] = "there is no folder to stage in"
        return lines | {name: self.why_not(name) for name in self.not_applicable}

    def why_not(self, step: str) -> str:
        return f"not applicable: {self.not_applicable[step]}"


def describe(row: Duplicate) -> str:
    referrers = f", referred to by {'; '.join(row.referrers)}" if row.referrers else ""
    blocked = f": {row.blocked}" if row.blocked else ""
    return f"duplicate row {row.name} ({row.id}) of {row.owner or 'nobody'}{referrers}{blocked}"
