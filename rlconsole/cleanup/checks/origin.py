"""What a run trained from and on, by the user's word or by its launch."""

import re

from rlconsole.cleanup.checks import base_model
from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.request import CleanupRequest, check_repo
from rlconsole.cleanup.run_folder import RunFolder
from rlconsole.config.formats.files import read_file
from rlconsole.config.paths import expanded
from rlconsole.errors import UserError
from rlconsole.trainers.layouts.publishable import LaunchFacts

MAX_NOTES = 8 << 20
_FILE_OR_SAVE = re.compile(r"\.(parquet|jsonl?|csv|arrow)$|/(global_step_?|step_|checkpoint-)\d+$")
FROM_SCRATCH = "not applicable: it trained from scratch"
NO_BASE_MODEL = "The card will name no base model. If it has a repo, give that with --base-model."


class Origin:
    """Fills in a plan's base model and datasets. With `suggest`, those that were not given come from the launch."""

    def __init__(
        self, plan: CleanupPlan, request: CleanupRequest, run: RunFolder, launch: LaunchFacts, *, suggest: bool
    ) -> None:
        self._plan = plan
        self._request = request
        self._run = run
        self._launch = launch
        self._need = run.layout.origin
        self._suggest = suggest or self._need != "required"

    def _repo_in(self, launched: str) -> str:
        """A relative path has the look of a repo's name."""
        starts = (self._run.path.parent, *(log.parent for log in self._run.logs))
        is_relative = self._need != "required" and base_model.repo_in(launched) == launched
        if is_relative and (_FILE_OR_SAVE.search(launched) or any((start / launched).exists() for start in starts)):
            return ""
        return base_model.repo_in(launched)

    def _do_without_base_model(self) -> None:
        plan = self._plan
        has_registry = self._request.publish.registry.kind != "none"
        if self._need == "none":
            plan.origins["base_model"] = FROM_SCRATCH
        elif self._need == "required" or has_registry:
            raise UserError("base model", "it is not known", "Name the exact repo that the run trained from.")
        else:
            plan.origins["base_model"] = "the run names no repo"
            plan.warnings += (NO_BASE_MODEL,)

    def base_model(self) -> None:
        plan = self._plan
        request = self._request
        launched = self._launch.base_model
        plan.base_model = request.base_model or (self._repo_in(launched) if self._suggest else "")
        if not plan.base_model:
            self._do_without_base_model()
            return
        check_repo(plan.base_model)
        notes = []
        if request.publish.notes and "notes" not in request.overrule:
            data = read_file(expanded(request.publish.notes, "publish.notes"), MAX_NOTES)
            datasets = request.datasets or self._launched_datasets()
            notes = base_model.noted(data.decode("utf-8-sig", "replace"), plan.job, datasets)
        job = None if "name" in request.overrule else plan.job
        paths = [path for path in dict.fromkeys([self._launch.logged_base_model, launched]) if path]
        for path in paths if paths and "launch" not in request.overrule else [""]:
            is_local = base_model.repo_in(path) and not self._repo_in(path)
            agreeing = base_model.check(
                plan.base_model, job=job, launched=f"./{path}" if is_local else path, notes=notes
            )
        plan.origins["base_model"] = f"as in {' and '.join(agreeing)}" if agreeing else "given, and unconfirmed"
        if paths and "the launch line" not in agreeing:
            plan.warnings += (f"The launch line does not confirm {plan.base_model}: it trained from {paths[-1]}",)

    def _launched_datasets(self) -> list[str]:
        return [self._repo_in(dataset) or dataset for dataset in self._launch.datasets]

    def datasets(self) -> None:
        plan = self._plan
        launched = self._launched_datasets()
        known = tuple(launched) if self._suggest and all(map(self._repo_in, launched)) else ()
        plan.datasets = tuple(dict.fromkeys(self._request.datasets or known))
        plan.origins["datasets"] = "as in the launch line" if list(plan.datasets) == launched else "given"
        if not plan.datasets and self._need == "required":
            hint = ", ".join(f"ORG/{dataset.rstrip('/').rpartition('/')[2]}" for dataset in launched) or "ORG/NAME"
            raise UserError("datasets", "the launch line does not give their repos", f"Name them, as {hint}.")
        if not plan.datasets:
            plan.origins["datasets"] = FROM_SCRATCH if self._need == "none" else "the run names no repo"
        for name in plan.datasets:
            check_repo(name)
