"""What the cleanup wizard shows: the checklist, the checks, the review and the proof."""

from dataclasses import replace

from rlconsole.cleanup.plan import STEP_OF, CleanupPlan, describe
from rlconsole.cleanup.request import STEPS
from rlconsole.cleanup.state.journal import StepStatus
from rlconsole.cleanup.state.status_reader import Cleanup
from rlconsole.text import visible
from rlconsole.ui.widgets.lines import Line, fit, folded, labelled, prose
from rlconsole.verdicts.learning import ranking

LOOKS = {
    "pending": ("·", "muted"),
    "running": ("◌", "primary"),
    "done": ("✔", "success"),
    "skipped": ("–", "muted"),
    "failed": ("✖", "error"),
}
CHECKS = {"queue": "Queue", "export": "Export", "staging": "Staging", "hub": "Hub", "registry": "Registry"}
FIELDS = {
    "step": "Checkpoint",
    "by": "Ranked by",
    "model_repo": "Model repo",
    "trace_repo": "Trace repo",
    "private": "Visibility",
    "base_model": "Base model",
    "datasets": "Datasets",
    "license": "Licence",
}
STATE_ROLES = dict.fromkeys(("failed", "dead", "not started"), "error") | {
    "asking": "warning",
    "published": "success",
    "cleaned": "success",
}
ASKED_FOR = ("model_repo", "trace_repo", "base_model", "datasets")
DETAIL_INDENT = 24


def _cautions(plan: CleanupPlan) -> list[tuple[str, str, str]]:
    said = [
        f"{getattr(plan, key)} exists, and stays {'private' if private else 'public'}. Overwriting is asked first."
        for key, private in plan.existing.items()
    ]
    if plan.lacks_logs:
        said.append("No log was found, so it will not verify. Set --logs or --skip among the further options.")
    if plan.other_step:
        said.append(f"Jobs overlap: by the values seen last, step {plan.other_step} is best.")
    return [("Note", warning, "warning") for warning in (*said, *plan.warnings)]


def missing(plan: CleanupPlan) -> list[str]:
    """The fields that are needed, and that neither the configuration nor the run fills."""
    return [name for name in ASKED_FOR if name in plan.problems and not getattr(plan, name)]


def _where_flags_are(plan: CleanupPlan, more_key: str, width: int) -> list[Line]:
    """The engine's fixes name the command's flags."""
    text = f"A flag is set by Enter on its field in the review, or else under {more_key}."
    return prose(text, width, "muted") if plan.problems else []


def planned_steps(plan: CleanupPlan | None) -> dict[str, StepStatus]:
    if plan is None:
        return dict.fromkeys(STEPS, StepStatus())
    intentions = plan.intentions()
    steps = {name: StepStatus(detail=intentions[name]) for name in STEPS}
    for name, problem in plan.problems.items():
        if name in missing(plan):
            steps[STEP_OF.get(name, "register")] = StepStatus(detail=f"needs the {FIELDS[name].lower()}")
            continue
        steps[STEP_OF.get(name, "register")] = StepStatus("failed", f"{problem.where}: {problem.cause}", problem.fix)
    return steps


def checklist(steps: dict[str, StepStatus], width: int) -> dict[str, Line]:
    lines: dict[str, Line] = {}
    for index, (name, step) in enumerate(steps.items()):
        mark, role = LOOKS[step.status]
        detail_role = {"failed": "error", "pending": "muted", "skipped": "muted"}.get(step.status, "")
        detail = (fit(visible(step.detail), width - DETAIL_INDENT), detail_role)
        lines[name] = [(f"{mark} ", role), (f"{index:>2} ", "muted"), (f"{STEPS[name]:<18}", ""), detail]
    return lines


def checks(plan: CleanupPlan | None, more_key: str, width: int) -> list[Line]:
    if plan is None:
        return [[(" ◌ ", "primary"), (f"{title:<21}checking…", "muted")] for title in CHECKS.values()]
    lines: list[Line] = []
    room = width - DETAIL_INDENT - 1
    others = {name: name.replace("_", " ").capitalize() for name in plan.problems}
    if unknown := [FIELDS[name].lower() for name in missing(plan)]:
        lines += labelled([("? Not known yet", f"{', '.join(unknown)}: the review asks", "warning")], width, 23)
    for name, title in (others | CHECKS).items():
        if name in missing(plan):
            continue
        if problem := plan.problems.get(name):
            first, *rest = folded(str(problem.error), room)
            lines.append([(f" ✖ {title:<21}{first}", "error")])
            lines += [[(" " * DETAIL_INDENT + part, "error")] for part in rest]
        elif name in plan.checks:
            lines.append([(" ✔ ", "success"), (f"{title:<21}", ""), (fit(visible(plan.checks[name]), room), "muted")])
    return lines + _where_flags_are(plan, more_key, width) if plan.problems.keys() - missing(plan) else lines


def candidate_labels(plan: CleanupPlan) -> dict[str, str]:
    labels = {}
    for candidate in plan.candidates:
        if candidate.path:
            remark = candidate.passed_over or candidate.warning or ""
            scores = "".join(f"{visible(score):<12} " for score in plan.scores(candidate))
            labels[str(candidate.step)] = f"step {candidate.step:<6} {scores}{remark}"
    return labels


def ranking_labels(plan: CleanupPlan) -> dict[str, str]:
    return ranking.labels(plan.eval_keys, plan.by)


def field_value(plan: CleanupPlan, name: str) -> str:
    if name == "step":
        chosen = next((candidate for candidate in plan.candidates if candidate.step == plan.step), None)
        return ", ".join([f"step {chosen.step}", *plan.scores(chosen)]) if chosen else ""
    if name == "by":
        return plan.by or ranking.BY_EMA
    return str({"private": plan.visibility, "datasets": ", ".join(plan.datasets)}.get(name, getattr(plan, name)))


def fields(plan: CleanupPlan, width: int) -> dict[str, list[Line]]:
    """Each with where its value comes from, or with what is wrong with it."""
    entries: dict[str, list[Line]] = {}
    for name, title in FIELDS.items():
        if name == "by" and not (plan.by or plan.eval_keys):
            continue
        if name == "trace_repo" and "traces" in plan.not_applicable:
            continue
        label = (f"{title:<13}", "muted")
        value = visible(field_value(plan, name)) or ("?" if name in plan.problems else "none")
        if problem := plan.problems.get("export" if name == "step" else name):
            if name == "step" and plan.conversion:  # the command is long, and the checklist shows it
                problem = replace(problem, fix="Convert it, or choose another step.")
            entries[name] = [[label, (value, "error")], *labelled([("", str(problem.error), "error")], width, 12)]
        else:
            entries[name] = [[label, (value, ""), (f"  {visible(plan.origins.get(name, ''))}", "muted")]]
    return entries


def remarks(plan: CleanupPlan, more_key: str, width: int) -> list[Line]:
    """What the review shows below its fields."""
    facts = [("Retries", f"cancel {', '.join(plan.retries)}" if plan.retries else "none is queued", "")]
    facts += [("Registry", f"{'keep' if row.blocked else 'remove'} {describe(row)}", "") for row in plan.duplicates]
    lines = labelled(facts + _cautions(plan), width, 13)
    for name, problem in plan.problems.items():
        if name not in (*FIELDS, "export"):
            lines += prose(str(problem.error), width, "error")
    return lines + _where_flags_are(plan, more_key, width)


def summary(plan: CleanupPlan) -> list[tuple[str, str, str]]:
    """What the user says yes to."""
    intentions = plan.intentions()
    deletion = "The folder stays until you type the job's name, which is asked for last."
    if "delete" in plan.not_applicable:
        deletion = f"Nothing is deleted: {plan.not_applicable['delete']}."
    return [
        ("Model", f"step {plan.step} {intentions['upload']}", "bold"),
        ("Traces", intentions["traces"], "bold"),
        ("Hub", plan.checks["hub"], ""),
        ("Registry", intentions["register"], ""),
        ("Retries", intentions["retries"], ""),
        *_cautions(plan),
        ("Deletion", deletion, "muted"),
    ]


def card_preview(plan: CleanupPlan, width: int) -> list[Line]:
    """The card as it is written, with its headings and its code set apart."""
    note = "If the repo or the export has a card, that one stays instead, and only gains the link to the traces."
    lines = [*prose(note, width, "muted"), []]
    is_code = False
    for line in plan.card.splitlines():
        is_fence = line.startswith("```") or line == "---"
        role = "muted" if is_fence else "primary" if is_code else "bold" if line.startswith("#") else ""
        is_code ^= is_fence
        lines += prose(line, width, role) if line else [[]]
    return lines


def artifacts(cleanup: Cleanup, copy_keys: dict[str, str], width: int) -> list[Line]:
    """`copy_keys` has the key that copies each artifact's link."""
    lines: list[Line] = []
    for name, artifact in cleanup.status.artifacts.items():
        mark, role = LOOKS[{"present": "done", "absent": "failed"}.get(artifact["state"], "skipped")]
        said = visible(f"{artifact['state'].replace('_', ' ')}: {artifact['detail']}")
        line = [
            (f" {mark} ", role),
            (f"{name.replace('_', ' '):<21}", ""),
            (said, "error" if role == "error" else "muted"),
        ]
        key = f"  {copy_keys.get(name, '')} "
        room = width - DETAIL_INDENT - 1 - len(said) - len(key)
        if name in copy_keys and artifact["url"] and room > 8:
            line.append((key + fit(visible(artifact["url"]), room, keep_end=True), "primary"))
        lines.append(line)
    return lines
