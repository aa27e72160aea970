"""Works out what a cleanup would do. It changes nothing, and collects every problem instead of stopping at one."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlconsole.checkpoints import best_checkpoint, unusable
from rlconsole.cleanup import log_edges, run_folder
from rlconsole.cleanup.checks import base_model, change_detection, doubts
from rlconsole.cleanup.checks.origin import Origin
from rlconsole.cleanup.checks.queued_jobs import RunJobs, ids
from rlconsole.cleanup.conversion import ConversionJob
from rlconsole.cleanup.deletion import delete_guards
from rlconsole.cleanup.hubs import open_hub
from rlconsole.cleanup.hubs.base import Repo
from rlconsole.cleanup.hubs.folder import nearest_existing
from rlconsole.cleanup.plan import CleanupPlan, PlanProblem
from rlconsole.cleanup.registry import open_registry
from rlconsole.cleanup.reports import training
from rlconsole.cleanup.reports.new_card import new_card
from rlconsole.cleanup.request import DEFAULT_ROOT, CleanupRequest, check_license, check_repo, cleanup_id
from rlconsole.cleanup.steps import staging
from rlconsole.cleanup.traces import dump_shards
from rlconsole.cleanup.traces.trial_list import count_splits, list_trials
from rlconsole.cluster.local_files import real
from rlconsole.config.paths import expanded
from rlconsole.errors import Refused, UserError, from_os
from rlconsole.fleet import path_targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.secrets import mask
from rlconsole.storage import curves
from rlconsole.storage.metric_source import Source
from rlconsole.text import byte_size, plural
from rlconsole.verdicts.learning.best import FIRST_SAVE
from rlconsole.verdicts.learning.trend import late_gain, standstill

SPARE_BYTES = 20 << 20


@dataclass
class CleanupPlanner:
    """With `suggest`, a base model or datasets that were not given are taken from the launch line."""

    fleet: Fleet
    request: CleanupRequest
    suggest: bool = False
    sources: tuple[Source, ...] = ()
    trials: list[str] = field(default_factory=list)
    unusable_steps: dict[int, str] = field(default_factory=dict)
    """Why each export is passed over whose weights an earlier attempt has read."""
    exported: dict[str, Path] = field(default_factory=dict)
    """The model's files by their names in the repo, if it is whole."""
    dumps: dump_shards.DumpFiles | None = None

    def __post_init__(self) -> None:
        self.began = time.time()
        self.settings = self.request.publish
        request = self.request
        try:
            run = run_folder.survey(self.fleet, request)
            self.run = run
            self.evidence = change_detection.of_files(run, request)  # before anything is read, so no write is missed
            self.launch = run.layout.launch(run.logs)
        except OSError as error:
            raise from_os(error, request.folder) from None
        self.store = path_targets.store_for(self.fleet, self.fleet.here)
        self.jobs = RunJobs(self.fleet, request.cluster, run.layout.name, run.path, run.logs, request.jobs)
        self.hub = open_hub(self.settings.hub)
        self.registry = open_registry(self.settings.registry)
        self.plan = CleanupPlan(str(run.path), os.uname().nodename, run.job, tuple(map(str, run.logs)), run.also_holds)
        self.plan.private = request.private
        self.plan.needs_origin = run.layout.origin == "required"
        self.plan.trainer = run.trainer
        self.plan.is_step_given = request.step is not None
        if run.shared_with:
            self.plan.not_applicable["delete"] = f"the folder stays, since {run.shared_with}"
        if self.registry and run.layout.origin == "none" and not request.base_model:
            self.plan.not_applicable["register"] = "a row needs a base model, and this run trained from scratch"
            self.registry = None
        for name, check in self._checks().items():
            with self._noting(name):
                check()

    def _checks(self) -> dict[str, Callable[[], None]]:
        """In order, since each may use what an earlier one found. A problem is filed under its check's name."""
        origin = Origin(self.plan, self.request, self.run, self.launch, suggest=self.suggest)
        return {
            "queue": self._queue,
            "export": self._export,
            "base_model": origin.base_model,
            "datasets": origin.datasets,
            "license": self._license,
            "launch_config": self._launch_config,
            "trials": self._trials if self.run.layout.has_trials else self._dumps,
            "model_repo": self._model_repo,
            "trace_repo": self._trace_repo,
            "logs": self._logs,
            "staging": self._staging,
            "places": self._places,
            "use": self._use,
            "hub": self._hub,
            "registry": self._registry,
            "training": self._training,
            "card": self._card,
        }

    @contextlib.contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.plan.problems[name] = PlanProblem.of(from_os(error, self.plan.folder))
        except UserError as error:
            self.plan.problems[name] = PlanProblem.of(error)

    @property
    def has_traces(self) -> bool:
        return bool(self.trials or self.dumps)

    @property
    def expects_traces(self) -> bool:
        """The launcher deletes the trials once it has uploaded them, so their absence proves nothing."""
        return self.has_traces or (self.launch.has_trials and "traces" not in self.request.skip)

    def check_unchanged(self) -> None:
        run = run_folder.survey(self.fleet, self.request)
        now = change_detection.of_files(run, self.request) | change_detection.of_trials(run, self.request, self.launch)
        now |= self.dumps.stamps if self.dumps else {}
        change_detection.compare(run.path, self.evidence, now)

    def _queue(self) -> None:
        self.plan.retries = ids(self.jobs.retries())
        self.plan.checks["queue"] = f"nothing of the run is running on {', '.join(self.jobs.clusters)}"

    def _export(self) -> None:
        plan = self.plan
        run = self.run
        request = self.request
        connection = self.fleet.here
        self.sources = path_targets.read(
            self.fleet, connection, self.store, list(map(str, run.logs or run.trainer_logs))
        )
        on_disk = best_checkpoint.on_disk(self.fleet, run.layout, self.sources)
        for saved_step, save in sorted(on_disk.by_step.items()):
            if reason := unusable.reason(self.fleet.config.state, save.path):
                self.unusable_steps[saved_step] = reason
        choice = best_checkpoint.choose(
            self.store, self.sources, on_disk, request.overlap, self.fleet.catalog, request.by
        )
        plan.by = choice.by if choice.measure else ""
        plan.eval_keys = choice.eval_keys
        plan.rewards = {
            str(step): reward for step, reward in curves.series(self.store, self.sources, overlap=request.overlap)
        }
        plan.candidates = tuple(choice.candidates)
        urls = (source.facts.noted.wandb_url for source in reversed(self.sources))
        plan.wandb_url = next(filter(None, urls), "") or log_edges.wandb_url([*run.trainer_logs, *run.logs[::-1]])
        is_only = run.layout.takes_only_save and [found.passed_over for found in choice.candidates] == [FIRST_SAVE]
        if is_only:
            plan.candidates = (replace(choice.candidates[0], passed_over=None),)
            choice = replace(choice, best=plan.candidates[0])
        if request.step is None and choice.best is None:
            reasons = "".join(
                f"; step {candidate.step}: {candidate.passed_over}" for candidate in choice.candidates[-3:]
            )
            fix = "Mend the export, or choose one with --step."
            raise Refused(run.job, f"no checkpoint is eligible: {choice.why_none}{reasons}", fix)
        step = choice.best.step if request.step is None and choice.best else request.step or 0
        if step not in on_disk.by_step:
            saved = ", ".join(map(str, sorted(on_disk.by_step))) or "none"
            raise UserError(f"step {step}", "it has no export", f"The exported steps are: {saved}.")
        if problem := on_disk.by_step[step].problem:
            raise Refused(on_disk.by_step[step].path, problem, "Export it again, or choose another step.")
        plan.step = step
        plan.export = on_disk.by_step[step].path
        rule = f"the {choice.measure.extreme} {choice.by}" if choice.measure else "the highest"
        rule += " that is left" if self.unusable_steps else ""
        rule = "the only one" if is_only else rule
        plan.origins["step"] = rule if request.step is None else "chosen by you"
        if request.step is None and choice.disagreement:
            plan.warnings += (choice.disagreement,)
        plan.other_step = (
            choice.other.step if request.step is None and choice.other and choice.other.step != step else None
        )
        if command := run.layout.conversion(Path(plan.export)):
            raise self._needs_conversion(command)
        exported = run.layout.files_to_publish(Path(plan.export))
        if not any(name.endswith(run.layout.weight_suffixes) for name in exported):
            cause = f"it has no file of weights ({', '.join(run.layout.weight_suffixes)})"
            raise Refused(plan.export, cause, "Export it again, or choose another step.")
        self.exported = exported
        plan.export_bytes = sum(path.stat().st_size for path in exported.values())
        plan.checks["export"] = f"step {step} is whole: {plural(len(exported), 'file')}, {byte_size(plan.export_bytes)}"
        plan.warnings += tuple(f"Step {bad} is passed over: {why}." for bad, why in self.unusable_steps.items())
        if warning := next((candidate.warning for candidate in plan.candidates if candidate.step == step), None):
            plan.warnings += (f"At step {step}, {warning} in the log.",)
        plan.warnings += tuple(
            doubts.of_saves(on_disk.by_step, max(map(int, plan.rewards), default=max(on_disk.by_step)))
        )
        plan.warnings += tuple(doubts.of_export(run.layout, exported))

    def _needs_conversion(self, command: str) -> UserError:
        plan = self.plan
        workdirs = [job.workdir for job in self.jobs.accounted(self.run.job_ids) if os.path.isdir(job.workdir)]
        job = ConversionJob(plan.export, command, workdirs[-1] if workdirs else os.getcwd())
        schedulers = (self.fleet.watchers[cluster].scheduler for cluster in self.jobs.clusters)
        if running := next(filter(None, map(job.live_id, schedulers)), ""):
            return Refused(f"step {plan.step}", f"job {running} is converting it", "Check again when that has ended.")
        plan.conversion = job
        cause = "it is sharded, and has no export"
        if os.path.exists(job.log):
            cause += f"; a conversion has failed, and {job.log} says why"
        fix = f"'rlconsole cleanup convert' runs this as a Slurm job: {' && '.join(job.steps[1:])}"
        return Refused(f"step {plan.step}", cause, fix)

    def _training(self) -> None:
        if figures := standstill(self.plan.rewards.values()):
            self.plan.warnings += (f"The reward never moved: {figures}. The model may have learned nothing.",)
            return
        gain = late_gain(curves.trend(self.store, self.sources, None))
        if gain and doubts.timed_out(self.sources, self.jobs.accounted(self.run.job_ids), time.time()):
            cost = "Once its folder is deleted, it cannot be resumed."
            self.plan.warnings += (f"The run timed out while it was still improving: {gain}. {cost}",)

    def _license(self) -> None:
        self.plan.license = self.request.license or self.settings.license
        self.plan.origins["license"] = "given" if self.plan.license else "the card names none"
        check_license(self.plan.license)

    def _card(self) -> None:
        plan = self.plan
        if self.exported and not plan.problems.keys() & {"base_model", "datasets", "license"}:
            jobs = self.jobs.accounted(self.run.job_ids)
            told = training.gather(plan, self.run, self.launch, self.exported, (self.store, self.sources), jobs)
            plan.card = new_card(replace(plan, model_repo=plan.model_repo or mask(plan.job)), told)

    def _launch_config(self) -> None:
        if given := self.request.launch_config:
            if not real(given).is_file():
                raise UserError(given, "not a file", "Check the path given to --launch-config.")
            self.plan.config_from = str(real(given))
        elif self.launch.arguments:
            self.plan.config_from = self.launch.origin

    def _dumps(self) -> None:
        """Unlike trials, they may be left out: they hold the prompts, which are not always the user's to publish."""
        plan = self.plan
        kinds = self.fleet.catalog[self.run.trainer].rollouts
        if "traces" in self.request.skip:
            plan.not_applicable["traces"] = "they are left out on purpose"
        elif dumps := dump_shards.find(self.run, kinds, self.sources, self.request.trials):
            self.dumps = dumps
            self.evidence |= dumps.stamps
            plan.trials_folder = dumps.folder
            plan.dump_files = len(dumps.pieces)
            homes = {f"{home.name}/" for home in Path(dumps.folder, "*").parents if home.parent == self.run.path}
            plan.also_holds = tuple(name for name in plan.also_holds if name not in homes)
        else:
            plan.not_applicable["traces"] = "the run dumped no rollouts"

    def _trials(self) -> None:
        self.evidence |= change_detection.of_trials(self.run, self.request, self.launch)
        if folder := run_folder.trials_folder(self.run, self.request, self.launch):
            self.trials = list_trials(folder)
            self.plan.trials_folder = str(folder)
            self.plan.trials = len(self.trials)
            self.plan.splits = count_splits(self.trials)
        if self.trials and "traces" in self.request.skip:
            raise UserError("--skip traces", f"the run has {len(self.trials)} trials", "Leave the flag out.")

    def _logs(self) -> None:
        run = self.run
        skipped = "logs" in self.request.skip
        self.has_logs = any(log.stat().st_size for log in (*run.logs, *run.trainer_logs))
        self.plan.other_logs = tuple(map(str, (*run.trainer_logs, *run.other_logs)))
        self.plan.lacks_logs = not (self.has_logs or skipped)
        if self.has_logs and skipped:
            raise UserError("--skip logs", "the run has logs", "Leave the flag out.")

    def _named(self, key: str, pattern: str, given: str = "") -> str:
        plan = self.plan
        if "{size}" in pattern and not plan.size and plan.export:
            shards = sorted(Path(plan.export).glob("*.safetensors"))
            count = run_folder.parameter_count([shard for shard in shards if not shard.name.startswith("adapter_")])
            plan.size = base_model.size_in(plan.base_model) or (base_model.size_of(count) if count else "")
        flag = key.replace("_", "-")
        if not given and not pattern:
            raise UserError(f"publish.{key}", "it is not set", f"Add it to config.yaml, or pass --{flag}.")
        if key.endswith("_repo") and not given and "{job}" in pattern and mask(plan.job) != plan.job:
            raise Refused(plan.job, "the run's name seems to hold a secret", f"Name the repo yourself with --{flag}.")
        plan.origins[key] = "given" if given else f"from {pattern}"
        values = {"job": plan.job, "step": plan.step, "size": plan.size}
        for name in (name for name, value in values.items() if value in (None, "")):
            pattern = re.sub(rf"[-_.]\{{{name}\}}|\{{{name}\}}[-_.]?", "", pattern)
        return given or pattern.format(**values)

    def _model_repo(self) -> None:
        if self.plan.export:
            self.plan.model_repo = self._named("model_repo", self.settings.model_repo, self.request.model_repo)
            check_repo(self.plan.model_repo)
            if self.plan.model_repo.lower() == self.plan.base_model.lower():
                raise UserError(self.plan.model_repo, "it is the base model's repo", "Choose another name.")
            if self.request.model_repo and self.request.step is None:
                self._check_step_in(self.request.model_repo)

    def _check_step_in(self, repo: str) -> None:
        """A name that was given for one step must not come to hold another step's weights."""
        name = repo.partition("/")[2].replace(self.plan.job, "")
        numbers = {int(number) for number in re.findall(r"(?i)(?:^|[-_]|step|ckpt)(\d+)(?=$|[-_])", name)}
        if self.plan.step not in numbers and (named := numbers & self.unusable_steps.keys()):
            cause = f"it is named for step {min(named)}, which is passed over, and would hold step {self.plan.step}"
            raise Refused(repo, cause, f"Give another --model-repo, or keep it and pass --step {self.plan.step}.")

    def _trace_repo(self) -> None:
        if "traces" in self.plan.not_applicable:
            return
        if self.expects_traces or self.settings.trace_repo or self.request.trace_repo:
            self.plan.trace_repo = self._named("trace_repo", self.settings.trace_repo, self.request.trace_repo)
            check_repo(self.plan.trace_repo)

    def _staging(self) -> None:
        if not (plan := self.plan).export:
            return
        root = expanded(self.settings.staging, "publish.staging") if self.settings.staging else None
        folder = real(root or self.run.path.parent / DEFAULT_ROOT) / f"{plan.job}-{plan.step}"
        plan.staging = str(folder)
        place = nearest_existing(folder)
        fix = "Make room there, or set 'publish.staging' to another folder."
        if folder.is_relative_to(self.run.path) or self.run.path.is_relative_to(folder):
            raise Refused(str(folder), "the staging folder overlaps the job folder", "Change 'publish.staging'.")
        if not staging.is_free(folder, cleanup_id(plan.folder)):
            raise Refused(str(folder), "it exists, and this cleanup did not make it", "Move it away.")
        if not (place.is_dir() and os.access(place, os.W_OK | os.X_OK)):
            raise Refused(str(place), "not a folder that you can write to", fix)
        copies = 0 if folder.exists() else sum(log.stat().st_size for log in self.run.every_log) + SPARE_BYTES
        if (free := shutil.disk_usage(place).free) < copies:
            raise Refused(str(place), f"{byte_size(free)} are free, and the copies need {byte_size(copies)}", fix)
        plan.checks["staging"] = f"{byte_size(free)} free in {place}"

    def _places(self) -> None:
        for folder in filter(None, () if self.run.shared_with else (self.plan.folder, self.plan.staging)):
            delete_guards.check_apart(
                Path(folder), delete_guards.protected_paths(self.fleet.config, self.settings, self._repos())
            )

    def _use(self) -> None:
        if "queue" not in self.plan.problems and not self.run.shared_with:
            folders = [Path(folder) for folder in (self.plan.folder, self.plan.staging) if folder]
            self.plan.in_use = tuple(self.jobs.needs(folders, with_retries=False).warnings)
            self.plan.warnings += self.plan.in_use

    def _repos(self) -> list[Repo]:
        plan = self.plan
        named = {"model_repo": Repo("model", plan.model_repo), "trace_repo": Repo("dataset", plan.trace_repo)}
        return [repo for key, repo in named.items() if repo.name and key not in plan.problems]

    def _hub(self) -> None:
        self.plan.checks["hub"] = self.hub.check(self._repos())
        for repo in self._repos():
            key = "model_repo" if repo.kind == "model" else "trace_repo"
            private = self.hub.is_private(repo)
            if private is not None:
                self.plan.existing[key] = private
                if repo.kind == "dataset" and self.expects_traces:
                    self.plan.trace_files = sum(name.endswith(".parquet") for name in self.hub.listing(repo))
                self.plan.origins[key] += f"; it exists, and is {'private' if private else 'public'}"
            if self.plan.private and private is False:
                error = Refused(repo.name, "it exists, and is public", "Make it private, or choose another name.")
                self.plan.problems[key] = PlanProblem.of(error)

    def _registry(self) -> None:
        if self.registry is None:
            return
        self.registry.check()
        plan = self.plan
        plan.checks["registry"] = self.registry.where
        pushed = self.launch.pushed_repo
        pattern = self.settings.duplicate_repo or f"{plan.model_repo.partition('/')[0]}/{{job}}"
        name = pushed if re.fullmatch(rf"[^/]+/{re.escape(plan.job)}", pushed) else self._named("duplicate", pattern)
        if plan.model_repo and name.lower() not in (plan.model_repo.lower(), plan.base_model.lower()):
            plan.duplicate_name = name
            plan.duplicates = tuple(self.registry.duplicates(name))
