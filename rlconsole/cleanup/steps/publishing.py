"""Steps 6 to 9, which send. Each compares what is with what should be, so running it again only fills the gaps."""

import re
from collections.abc import Callable

from rlconsole.cleanup import log_edges
from rlconsole.cleanup.checks import base_model
from rlconsole.cleanup.hubs.base import FileHash, LocalFile
from rlconsole.cleanup.plan import describe
from rlconsole.cleanup.planner import CleanupPlanner
from rlconsole.cleanup.registry import Model
from rlconsole.cleanup.reports.model_card import CARD
from rlconsole.cleanup.steps.context import Skippable, Skipped, StepContext
from rlconsole.cleanup.steps.preparing import CONFIG, LOGS, Preparing
from rlconsole.cleanup.steps.upload import digests
from rlconsole.secrets import mask
from rlconsole.text import plural
from rlconsole.trainers.layouts.hf_export import INDEX


class Publishing:
    """The steps that send the prepared files to the hub, and the model's row to the registry."""

    def __init__(self, context: StepContext, planner: CleanupPlanner, prepared: Preparing) -> None:
        self._context = context
        self._planner = planner
        self._plan = planner.plan
        self._journal = context.journal
        self._layout = planner.run.layout
        self._prepared = prepared
        self._sending = prepared.sending
        self._hub = prepared.sending.hub
        self._model = prepared.model
        self._dataset = prepared.dataset
        self._manifest = prepared.manifest

    def steps(self) -> dict[str, Callable[[], str]]:
        return {
            "upload": self.upload,
            "register": self.register,
            "traces": self.traces,
            "logs": self.logs,
        }

    def _without_card(self) -> dict[str, LocalFile]:
        return {name: file for name, file in self._prepared.files.items() if name != CARD}

    def ask_about_repos(self) -> None:
        """About both, before a byte goes to either. Their steps ask again only if a repo has changed since."""
        sending = self._sending
        with self._context.failing_as("upload"):
            sending.ask(self._model, self._prepared.run_fingerprint, self._without_card(), sending.listing(self._model))
        if not self._planner.expects_traces:
            return
        with self._context.failing_as("traces"):
            remote = sending.listing(self._dataset)
            if self._planner.has_traces:
                sending.ask(
                    self._dataset,
                    self._prepared.run_fingerprint,
                    self._prepared.trace_files,
                    remote,
                    self._prepared.trials_with_rows(),
                )
            else:
                self._ask_to_adopt(remote)

    def upload(self) -> str:
        remote = self._sending.listing(self._model)
        self._sending.claim(self._model, self._prepared.run_fingerprint, self._without_card(), remote)
        files = {name: file for name, file in self._prepared.files.items() if not name.startswith(f"{LOGS}/")}
        for name, file in files.items():
            weights = name.endswith(self._layout.weight_suffixes) or name == INDEX
            if name != CARD:
                artifact = "weights" if weights else "launch_config" if name == CONFIG else "model_files"
                self._manifest.files.setdefault(artifact, {})[name] = file.digest
        if CARD in remote:
            del files[CARD]
        sent = self._sending.send(self._model, files, remote, f"Add step {self._plan.step}")
        return f"{self._plan.model_repo}: {sent}"

    def _model_row(self) -> Model:
        plan = self._plan
        planner = self._planner
        key = " ".join(["times", self._prepared.run_fingerprint[:16], *planner.run.job_ids])
        if key not in self._journal.status.memory:  # Slurm forgets, and a rerun must write the same row
            jobs = planner.jobs.accounted(planner.run.job_ids)
            known = len({job.raw_id for job in jobs if job.started and job.ended}) == len(planner.run.job_ids) > 0
            times = (
                [min(job.started for job in jobs if job.started), max(job.ended or 0 for job in jobs)] if known else []
            )
            self._journal.remember(key, times or list(log_edges.logged_times(planner.run.logs)))
        started, ended = self._journal.status.memory[key]
        billions = re.fullmatch(r"(\d+)(?:\.\d+)?B", plan.size or base_model.size_in(plan.base_model))
        return Model(
            repo=plan.model_repo,
            url=self._hub.url(self._model),
            base_model=plan.base_model,
            datasets=plan.datasets,
            started=started,
            ended=ended,
            wandb_url=plan.wandb_url,
            traces_url=self._hub.url(self._dataset) if planner.expects_traces else "",
            agent="",
            size_b=int(billions[1]) if billions else None,
            step=plan.step or 0,
            job=mask(plan.job),
        )

    def register(self) -> str:
        registry = self._planner.registry
        name = self._plan.duplicate_name
        if registry is None:
            raise Skipped(self._plan.intentions()["register"])
        self._manifest.model = self._model_row()
        self._manifest.row_id = registry.register(self._manifest.model)
        said = [f"row {self._manifest.row_id}"]
        for row in registry.duplicates(name) if name else ():
            lines = [describe(row), "No row refers to it."]
            if row.blocked or not self._context.agrees("duplicate", "Remove the trainer's duplicate row?", lines):
                said.append(f"kept {describe(row)}")
                continue
            self._journal.remember("duplicate", name)
            reason = registry.remove(row.id)
            said.append(f"kept {describe(row)}: {reason}" if reason else f"removed {describe(row)}")
        return "; ".join(said)

    def _send_traces(self, remote: dict[str, FileHash]) -> str:
        files = self._prepared.trace_files
        self._sending.claim(
            self._dataset, self._prepared.run_fingerprint, files, remote, self._prepared.trials_with_rows()
        )
        self._manifest.files["traces"] = digests(files)
        return f"{self._prepared.trial_counts()}; {self._sending.send(self._dataset, files, remote, 'Add the traces')}"

    def _ask_to_adopt(self, remote: dict[str, FileHash]) -> None:
        shards = {name: digest for name, digest in remote.items() if name.endswith(".parquet")}
        self._manifest.rows = self._sending.rows(self._dataset, remote) or 0
        if not self._manifest.rows:
            cause = f"the run had trials, but they are neither here nor in {self._plan.trace_repo}"
            raise Skippable(self._plan.folder, cause, "Pass --trials DIR, or '--skip traces' if they are lost.")
        rows = plural(self._manifest.rows, "row")
        url = self._hub.url(self._dataset)
        lines = [url, "The folder has no trials, so the rows cannot be compared with them, and are not scanned."]
        self._prepared.require_yes_once(
            "adopt", f"Take the {rows} in {self._plan.trace_repo} for this run's?", lines, (url, shards)
        )
        self._manifest.files["traces"] = shards

    def _adopt_traces(self, remote: dict[str, FileHash]) -> str:
        self._ask_to_adopt(remote)
        rows = plural(self._manifest.rows, "row")
        self._prepared.losses.append(f"Its traces are the {rows} that {self._plan.trace_repo} already had.")
        return f"took the {rows} that it already had"

    def traces(self) -> str:
        if not self._planner.expects_traces:
            raise Skipped(self._plan.intentions()["traces"])
        remote = self._sending.listing(self._dataset)
        said = self._send_traces(remote) if self._planner.has_traces else self._adopt_traces(remote)
        self._manifest.trace_repo = self._plan.trace_repo
        remote = self._sending.listing(self._model)
        if linked := self._prepared.linked_card(remote):
            files = self._prepared.scan_card(linked)
            self._sending.send(self._model, files, remote, "Link the training traces")
        return f"{self._plan.trace_repo}: {said}"

    def logs(self) -> str:
        files = {name: file for name, file in self._prepared.files.items() if name.startswith(f"{LOGS}/")}
        self._manifest.files["training_logs"] = digests(files)
        remote = self._sending.listing(self._model)
        self._sending.claim(
            self._model, self._prepared.run_fingerprint, files, {name: remote[name] for name in files.keys() & remote}
        )
        sent = self._sending.send(self._model, files, remote, "Add the training logs")
        return f"{plural(len(files), 'file')} in {LOGS}/: {sent}"
