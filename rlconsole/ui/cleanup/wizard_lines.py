"""What the cleanup wizard shows: the checklist, the checks, the review and the proof."""

import re

from rlconsole.charts.figure import Figure
from rlconsole.charts.series import Series
from rlconsole.cleanup.plan import STEP_OF, CleanupPlan, PlanProblem, describe
from rlconsole.cleanup.request import STEPS
from rlconsole.cleanup.state.journal import StepStatus
from rlconsole.cleanup.state.lease import StepProgress
from rlconsole.cleanup.state.status_reader import Cleanup
from rlconsole.text import number, visible
from rlconsole.ui.widgets.lines import Row, fit, folded, labelled
from rlconsole.verdicts.learning.ema import ema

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
    "model_repo": "Model repo",
    "trace_repo": "Trace repo",
    "private": "Visibility",
    "base_model": "Base model",
    "datasets": "Datasets",
}
STATE_ROLES = dict.fromkeys(("failed", "dead", "not started"), "error") | {
    "asking": "warning",
    "published": "success",
    "cleaned": "success",
}
BAR = 20


def text_rows(text: str, roles: str, width: int) -> list[Row]:
    return [[(f" {line}", roles)] for line in folded(text, width - 2)] if text else []


def explained(problem: PlanProblem) -> str:
    """The engine's fixes name flags, which here are fields and options."""
    flags = set(re.findall(r"--([a-z-]+)", f"{problem.cause} {problem.fix}"))
    fields = flags & {name.replace("_", "-") for name in FIELDS}
    return (
        str(problem.error)
        + " Enter on its field sets it here." * bool(fields)
        + " Press m for such options." * bool(flags - fields)
    )


def cautions(plan: CleanupPlan) -> list[tuple[str, str, str]]:
    said = [
        f"{getattr(plan, key)} exists, and stays {'private' if private else 'public'}. Overwriting is asked first."
        for key, private in plan.existing.items()
    ]
    if plan.lacks_logs:
        said.append("No log was found, so it will not verify. Press m for --logs or --skip.")
    if plan.other_step:
        said.append(f"Jobs overlap: by the values seen last, step {plan.other_step} is best.")
    return [("", warning, "warning") for warning in (*said, *plan.warnings)]


def planned_steps(plan: CleanupPlan | None) -> dict[str, StepStatus]:
    steps = {name: StepStatus(detail=plan.intentions()[name] if plan else "") for name in STEPS}
    for name, problem in plan.problems.items() if plan else ():
        steps[STEP_OF.get(name, "register")] = StepStatus("failed", f"{problem.where}: {problem.cause}", problem.fix)
    return steps


def checklist(steps: dict[str, StepStatus], cursor: int | None, width: int) -> list[Row]:
    rows: list[Row] = []
    for index, (name, step) in enumerate(steps.items()):
        (mark, role), bold = LOOKS[step.status], " bold" * (index == cursor)
        quiet = "muted" if step.status in ("pending", "skipped") else ""
        rows.append(
            [
                ("›" if index == cursor else " ", "accent"),
                (f"{mark} ", role),
                (f"{index:>2} ", "muted"),
                (f"{STEPS[name]:<18}", bold.strip()),
                (fit(visible(step.detail), width - 25), "error" if step.status == "failed" else quiet),
            ]
        )
    return rows


def checks(plan: CleanupPlan | None, width: int) -> list[Row]:
    rows: list[Row] = []
    others = {name: name.replace("_", " ").capitalize() for name in (plan.problems if plan else ())}
    for name, title in (others | CHECKS).items():
        if plan is None:
            rows.append([(" ◌ ", "primary"), (f"{title:<21}checking…", "muted")])
        elif problem := plan.problems.get(name):
            for index, line in enumerate(folded(explained(problem), width - 25)):
                rows.append([(f" ✖ {title:<21}" if not index else " " * 24, "error"), (line, "error")])
        elif name in plan.checks:
            said = fit(visible(plan.checks[name]), width - 25)
            rows.append([(" ✔ ", "success"), (f"{title:<21}", ""), (said, "muted")])
    return rows


def figure(plan: CleanupPlan) -> Figure:
    steps, rewards = list(map(float, plan.rewards)), list(plan.rewards.values())
    lines = [(Series(steps, rewards), "muted"), (Series(steps, ema(rewards)), "primary")]
    best = next(((one.step, one.ema) for one in plan.candidates if one.step == plan.step and one.ema is not None), None)
    return Figure(lines=lines, saves=[one.step for one in plan.candidates if one.passed_over is None], best=best)


def candidate_labels(plan: CleanupPlan) -> dict[str, str]:
    labels = {}
    for candidate in plan.candidates:
        if candidate.path:
            remark = candidate.passed_over or candidate.warning or ""
            labels[str(candidate.step)] = f"step {candidate.step:<6} EMA {number(candidate.ema):<8} {remark}"
    return labels


def field_value(plan: CleanupPlan, name: str) -> str:
    if name == "step":
        chosen = next((one for one in plan.candidates if one.step == plan.step), None)
        return f"step {chosen.step}, EMA {number(chosen.ema)}" if chosen else ""
    return str({"private": plan.visibility, "datasets": ", ".join(plan.datasets)}.get(name, getattr(plan, name)))


def form(plan: CleanupPlan, cursor: int, width: int) -> list[Row]:
    rows: list[Row] = []
    for index, (name, title) in enumerate(FIELDS.items()):
        problem, here = plan.problems.get("export" if name == "step" else name), index == cursor
        value = visible(field_value(plan, name)) or "?"
        origin = "" if problem else visible(plan.origins.get(name, "").partition("; it exists")[0])
        value_roles = " ".join(filter(None, ("error" * bool(problem), "bold" * here)))
        rows.append(
            [
                ("›" if here else " ", "accent"),
                (f"{title:<13}", "muted"),
                (value, value_roles),
                (f"  {origin}", "muted"),
            ]
        )
        rows += labelled([("", explained(problem), "error")], width, 13) if problem else []
    facts = [("Retries", f"cancel {', '.join(plan.retries)}" if plan.retries else "none is queued", "")]
    facts += [("Registry", f"{'keep' if one.blocked else 'remove'} {describe(one)}", "") for one in plan.duplicates]
    facts += cautions(plan)
    return [*rows, *labelled(facts, width, 13)]


def progress_row(progress: StepProgress) -> Row:
    filled = BAR * progress.done // progress.total if progress.total else 0
    bar = [("━" * filled, "primary"), ("━" * (BAR - filled) + " ", "muted")] * bool(progress.total)
    return [(" ", ""), *bar, (visible(str(progress)), "")]


def links(cleanup: Cleanup) -> list[str]:
    artifacts = cleanup.status.artifacts
    return [url for name in ("weights", "traces") if (url := artifacts.get(name, {}).get("url"))]


def artifacts(cleanup: Cleanup, width: int) -> list[Row]:
    rows: list[Row] = []
    numbered = {"weights": "1", "traces": "2"}
    for name, one in cleanup.status.artifacts.items():
        mark, role = LOOKS[{"present": "done", "absent": "failed"}.get(one["state"], "skipped")]
        said = f"{one['state'].replace('_', ' ')}: {one['detail']}"
        link = f"  {numbered[name]} {one['url']}" if name in numbered and one["url"] else ""
        room = width - 25 - len(said)
        rows.append(
            [
                (f" {mark} ", role),
                (f"{name.replace('_', ' '):<21}", ""),
                (visible(said), "error" if role == "error" else "muted"),
                (link[:4] + fit(visible(link[4:]), room - 4, keep_end=True) if room > 12 else "", "primary"),
            ]
        )
    return rows
