"""Steps 0 to 5, which make and scan every file that will be sent. Running one again only fills the gaps."""

import contextlib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from rlconsole.cleanup.checks import change_detection
from rlconsole.cleanup.deletion.file_rules import FileRules
from rlconsole.cleanup.hubs.base import FileHash, LocalFile, Repo, digest_of
from rlconsole.cleanup.planner import CleanupPlanner
from rlconsole.cleanup.reports import model_card
from rlconsole.cleanup.reports.csv_tables import REPORTS, LogMetrics, write_reports
from rlconsole.cleanup.reports.model_card import CARD
from rlconsole.cleanup.steps import launch_secrets
from rlconsole.cleanup.steps.context import Skipped, StepContext
from rlconsole.cleanup.steps.overwrite_policy import fingerprint
from rlconsole.cleanup.steps.secret_review import SHOWN, SecretReview
from rlconsole.cleanup.steps.staging import Staging
from rlconsole.cleanup.steps.upload import Sending, digests
from rlconsole.cleanup.steps.verify import Manifest, read_text
from rlconsole.cleanup.traces import dump_shards, job_array, trace_shards
from rlconsole.cleanup.traces.trial_list import describe_splits
from rlconsole.config.paths import stamp
from rlconsole.errors import Refused
from rlconsole.redaction.redactor import FoundSecrets
from rlconsole.storage import curves
from rlconsole.text import hash_of, plural
from rlconsole.trainers.layouts import hydra
from rlconsole.trainers.publishing import torch_files
from rlconsole.trainers.publishing.pickles import UnreadablePickle

CONFIG = "rl_config.yaml"
LOGS = "training_logs"
MADE = (CARD, CONFIG, *(f"{LOGS}/{name}" for name in REPORTS))


class Preparing:
    """The steps that come before anything is sent, and the files that they pass on."""

    def __init__(self, context: StepContext, planner: CleanupPlanner) -> None:
        self._context = context
        self._planner = planner
        self._plan = planner.plan
        self._journal = context.journal
        self._lease = context.lease
        plan = planner.plan
        self.sending = Sending(context, plan)
        self._hub = self.sending.hub
        self._layout = planner.run.layout
        self._staging = Staging(Path(plan.staging), context.journal, context.lease, self._layout.weight_suffixes)
        self._review = SecretReview(context, self._staging)
        self.model = Repo("model", plan.model_repo)
        self.dataset = Repo("dataset", plan.trace_repo)
        self._sources: dict[str, Path] = {}
        self.files: dict[str, LocalFile] = {}
        self.trace_files: dict[str, LocalFile] = {}
        self._shards: list[trace_shards.Shard] = []
        self.run_fingerprint = ""
        self._row_name = "rollout" if planner.dumps else "trial"
        self.losses: list[str] = []
        """What the dataset lacks."""
        self.manifest = Manifest(plan.model_repo, plan.private, not_applicable=dict(plan.not_applicable))
        if not planner.has_logs:
            self.manifest.logs = "lacking" if plan.lacks_logs else "skipped"

    def steps(self) -> dict[str, Callable[[], str]]:
        """In order, by their names in the journal. Each gives a line that says what it did."""
        return {
            "retries": self.retries,
            "checkpoint": self.checkpoint,
            "wandb": self.wandb,
            "stage": self.stage,
            "config": self.config,
            "secrets": self.secrets,
        }

    def retries(self) -> str:
        def confirm(new: tuple[str, ...]) -> None:
            self._context.require_yes("retries", "Cancel these retries too?", list(new))

        cancelled = self._planner.jobs.cancel_retries(self._plan.retries, confirm)
        return f"cancelled {', '.join(cancelled)}" if cancelled else "none is queued"

    def checkpoint(self) -> str:
        self._planner.check_unchanged()  # a retry may have run while the plan was waiting for its answer
        return self._plan.intentions()["checkpoint"]

    def wandb(self) -> str:
        if not self._plan.wandb_url:
            raise Skipped("the logs name none")
        return self._plan.wandb_url

    def _include(self, name: str, source: Path, mark: str) -> None:
        """Under another name if its own is taken, so that no file displaces another."""
        while name in self._sources or name in MADE:
            path = PurePosixPath(name)
            name = str(path.with_name(f"{path.stem}.{mark}{path.suffix}"))
        self._sources[name] = source

    def _without_optimizer_state(self, name: str, source: Path) -> Path:
        """The source itself if it has none, or if the plan has said that it cannot be taken out."""
        copy = self._staging.work / "models" / hash_of([str(source), stamp(source)])[:16] / name
        with contextlib.suppress(UnreadablePickle):
            if not copy.exists() and torch_files.has_optimizer_state(source):
                with trace_shards.replacing_shard(copy) as file:
                    torch_files.write_without_optimizer_state(source, file)
        return copy if copy.exists() else source

    def stage(self) -> str:
        made = self._journal.status.memory.get("staging", [])
        self._journal.remember("staging", list(dict.fromkeys([*made, self._plan.staging])))
        self._staging.open()
        exported = dict(self._planner.exported)
        for name in self._layout.with_optimizer_inside(exported):
            exported[name] = self._without_optimizer_state(name, exported[name])
        for name, source in exported.items():
            self._include(name, source, "export")
        self._sources[CARD] = exported.get(CARD) or self._staging.draft(CARD, self._plan.card)
        for name in filter(self._staging.is_verbatim, self._sources):
            self._staging.link(name, self._sources[name])
        how = "the weights as links" if exported == self._planner.exported else "without the optimizer's state"
        return f"{plural(len(exported), 'file')} in {self._plan.staging}, {how}"

    def config(self) -> str:
        planner = self._planner
        if planner.request.launch_config:
            self._sources[CONFIG] = Path(self._plan.config_from)
        elif not planner.launch.arguments:
            raise Skipped("the run left no launch arguments, and --launch-config was not given")
        return f"{CONFIG}, from {self._plan.config_from}"

    def _set_launch_secrets(self) -> None:
        run = self._planner.run
        keeping = self._review.keeping
        configs = list(self._layout.launch_files(run.logs))
        if self._planner.request.launch_config:
            configs.append(Path(self._plan.config_from))
        secrets = launch_secrets.values(configs, run.logs, self._layout.launch_line)
        self._staging.set_secrets(secrets, keeping)
        trace_shards.write_secret_sources(
            self._staging.work / "shards", configs, run.logs, secrets, keeping, self._layout.launch_line
        )

    def linked_card(self, remote: dict[str, FileHash]) -> Path | None:
        """The repo's card with the traces' link added. None if it has the link."""
        old = read_text(self._hub, self.model, CARD, remote) if CARD in remote else self._plan.card
        about = model_card.OF_DUMPS if self._planner.dumps else model_card.OF_TRIALS
        new = model_card.with_traces(old, self._plan.trace_repo, self._hub.url(self.dataset), about)
        return None if new == old else self._staging.draft(f"linked/{CARD}", new)

    def scan_card(self, card: Path) -> dict[str, LocalFile]:
        """It asks only if the card has gained a secret on the hub since step 5."""
        files = self._review.scan({CARD: card})
        while self._review.review():
            self._set_launch_secrets()
            files = self._review.scan({CARD: card})
        return files

    def _scan_model(self) -> None:
        """With the config, the logs, and the card that will be sent."""
        planner = self._planner
        staging = self._staging
        sources = dict(self._sources)
        if planner.launch.arguments and not planner.request.launch_config:
            hide = partial(staging.redactor.text, location=CONFIG, line=0)
            text = hydra.config_text(planner.launch.arguments, hide)
            sources[CONFIG] = staging.draft(CONFIG, text)
            self._review.note_hidden(CONFIG, text, staging.redactor.take())
        if planner.expects_traces and CARD in (remote := self.sending.listing(self.model)):
            sources[CARD] = self.linked_card(remote) or sources[CARD]
        self.files = self._review.scan(sources)
        self.run_fingerprint = fingerprint(digests(self.files), self._layout.weight_suffixes)

    def _export_traces(self, out: Path) -> list[trace_shards.Shard]:
        planner = self._planner
        work = self._staging.work / "shards"
        if planner.dumps:
            self._lease.begin("exporting", len(planner.dumps.pieces), "files")
            return dump_shards.export(planner.dumps, out, work, self._staging.redactor, self._lease.advance)
        task = job_array.ExportTask(self._plan.trials_folder, planner.trials, str(out), str(work))
        return job_array.export_all(self._context, planner.jobs.clusters[0], task)

    def _scan_traces(self) -> None:
        staging = self._staging
        out = self._staging.work / "dataset"
        shards = self._export_traces(out)
        self._shards = shards
        self.manifest.rows = sum(shard.written for shard in shards)
        self.manifest.splits = trace_shards.rows_by_split(shards)
        if refused := [name for shard in shards for name in shard.refused]:
            cause = f"{plural(len(refused), 'trial')} cannot be read, such as {refused[0]}"
            raise Refused(self._plan.trials_folder, cause, "Mend the permissions, or wait for the file system.")
        if not self.manifest.rows:
            cause = ", such as ".join([self.trial_counts(), *self._unreadable()[:1]])
            raise Refused(self._plan.trials_folder, cause, "Mend them, or move them away.")
        for shard in shards:
            self._review.note(f"shard {shard.index}", FoundSecrets(shard.findings, shard.finding_count, shard.values))
        files = {shard.file: LocalFile(out / shard.file, digest_of(out / shard.file)) for shard in shards if shard.file}
        card = dump_shards.dataset_card if self._planner.dumps else trace_shards.dataset_card
        draft = staging.draft(f"dataset/{CARD}", card(self._plan.job, shards, staging.redactor))
        self._review.note("draft of the dataset's card", staging.redactor.take())
        self.trace_files = files | self._review.scan({CARD: draft}, out)

    def _scan_reports(self) -> None:
        planner = self._planner
        staging = self._staging
        out = self._staging.work / "reports"
        self._lease.begin("writing the reports")
        of_trials = self._shards if planner.trials else []
        write_reports(
            out,
            job=self._plan.job,
            trainer=self._context.fleet.catalog[planner.run.trainer],
            logs=[
                LogMetrics(Path(source.path), curves.every_step(planner.store, source)) for source in planner.sources
            ],
            rewards=[(int(step), reward) for step, reward in self._plan.rewards.items()],
            chosen_step=self._plan.step or 0,
            saves=[candidate.step for candidate in self._plan.candidates if candidate.path],
            trials=trace_shards.trial_stats(staging.work / "shards", len(of_trials)),
            unreadable=[trial for shard in of_trials for trial in shard.unreadable],
            redactor=staging.redactor,
        )
        self._review.note("drafts of the reports", staging.redactor.take())
        self.files |= self._review.scan({f"{LOGS}/{name}": out / name for name in REPORTS})

    def _scan_everything(self) -> None:
        """Makes every file that will be sent. Whatever is as an earlier pass left it is not read again."""
        self._review.forget()
        self._set_launch_secrets()
        self._scan_model()
        if self._planner.has_traces:
            with self._context.failing_as("traces"):  # it is their step that cannot be done, as well as this one
                self._scan_traces()
        self._scan_reports()

    def _unreadable(self) -> list[str]:
        return [f"{name}: {why}" for shard in self._shards for name, why in shard.unreadable]

    def trial_counts(self) -> str:
        rows = f"{self.manifest.rows} written{describe_splits(self.manifest.splits)}"
        found = sum(shard.found for shard in self._shards)
        return f"{plural(found, self._row_name)}, {rows}, {len(self._unreadable())} unreadable"

    def _accept_damage(self) -> None:
        if unreadable := self._unreadable():
            lost = plural(len(unreadable), f"unreadable {self._row_name}")
            title = f"Publish without {lost}?"
            self.require_yes_once("unreadable", title, unreadable[:SHOWN], unreadable)
            self.losses.append(f"Not in the dataset: {lost}.")
        if damaged := sum(len(shard.partial) for shard in self._shards):
            self.losses.append(f"In the dataset with a part missing: {plural(damaged, self._row_name)}.")

    def secrets(self) -> str:
        for log in self._planner.run.every_log:
            self._include(f"{LOGS}/{log.name}", log, "2")
        self._review.open()
        self._scan_everything()
        self._accept_damage()
        while self._review.review():
            self._scan_everything()
        if self._shards:
            scanned = f"{plural(len(self.files) + 1, 'file')} and {plural(self.manifest.rows, self._row_name)}"
        else:
            scanned = plural(len(self.files), "file")
        return f"{self._review.summary()}; scanned {scanned}"

    def trials_with_rows(self) -> list[str]:
        if dumps := self._planner.dumps:
            return list(map(self._staging.redactor.hide, dumps.names))
        rowless = {name for shard in self._shards for name, _ in shard.unreadable}
        return [name for name in map(self._staging.redactor.hide, self._planner.trials) if name not in rowless]

    def require_yes_once(self, kind: str, title: str, lines: list[str], about: object) -> None:
        seen = hash_of((self.run_fingerprint, about))
        if self._journal.status.memory.get(kind) != seen:
            self._context.require_yes(kind, title, lines)
            self._journal.remember(kind, seen)

    def file_rules(self) -> FileRules:
        planner = self._planner
        usual = self._layout.usual_leftovers()
        if planner.dumps:
            dumped = (str(path).removeprefix(f"{planner.run.path}/") for path in planner.dumps.paths)
            usual["the dumps, whose rollouts are in the dataset"] = "|".join(map(re.escape, dumped))
        rules = FileRules(planner.run.path, usual, self._sources.values())
        if planner.trials:
            exported = trace_shards.exported_files(planner.trials, self._staging.work / "shards")
            rules.add_trials(Path(self._plan.trials_folder), exported)
        return rules

    def check_unchanged(self) -> None:
        planner = self._planner
        folder = Path(self._plan.trials_folder)
        planner.check_unchanged()
        is_watched = planner.trials and self._shards and not change_detection.may_vanish(planner.run, planner.request)
        if is_watched and not trace_shards.is_as_exported(folder, planner.trials, self._staging.work / "shards"):
            raise change_detection.written(planner.run.path, f"a trial in {folder}")
