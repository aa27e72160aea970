"""Who refers to a model, through each of the four foreign keys."""

from collections import Counter

from rlconsole.cleanup.registry.tables import BATCH, Tables
from rlconsole.text import plural, visible

Referrers = Counter[tuple[str, str | None]]
"""How many rows there are of each source and owner."""
_SHOWN = 8


def _column_by_id(tables: Tables, table: str, column: str, ids: list[str | None]) -> dict[str | None, str | None]:
    wanted = sorted({row_id for row_id in ids if row_id})
    batches = [wanted[start : start + BATCH] for start in range(0, len(wanted), BATCH)]
    return {row["id"]: row[column] for batch in batches for row in tables.select(table, "id", *batch)}


def find_referrers(tables: Tables, model_id: str) -> Referrers:
    found: Referrers = Counter()
    found.update(("sandbox_jobs", row["username"]) for row in tables.select("sandbox_jobs", "model_id", model_id))
    for column in ("base_model_id", "duplicate_of"):
        rows = tables.select("models", column, model_id)
        found.update((f"models.{column}", row["created_by"]) for row in rows if row["id"] != model_id)
    # A usage row has no owner of its own: it belongs to its trial's job, if there is one.
    trials = [row["trial_id"] for row in tables.select("sandbox_trial_model_usage", "model_id", model_id)]
    jobs = _column_by_id(tables, "sandbox_trials", "job_id", trials)
    users = _column_by_id(tables, "sandbox_jobs", "username", list(jobs.values()))
    found.update(("sandbox_trial_model_usage", users.get(jobs.get(trial))) for trial in trials)
    return found


def owner_name(owner: str | None) -> str:
    return visible(str(owner)[:60]) if owner else "an unknown owner"


def describe(found: Referrers) -> tuple[str, ...]:
    lines = [
        f"{source}: {plural(count, 'row')} of {owner_name(owner)}" for (source, owner), count in found.most_common()
    ]
    rest = sum(count for _, count in found.most_common()[_SHOWN:])
    return (*lines[:_SHOWN], f"and {plural(rest, 'more row')}") if rest else tuple(lines)
