"""A ledger that nobody has touched for a while."""

from pathlib import Path

from rlconsole.demo import slurm
from rlconsole.demo.cast import CLUSTERS, SWEEP

# What the ledger last knew, where that is no longer so. One run is missing from it.
OUTDATED = {
    "2026-03-30_22-10-27_dig_s201": "RUNNING",
    "rl__tb_8b": "RUNNING",
    "terra-long": "RUNNING",
    "ppo_gsm8k": "PENDING",
}
MISSING = "grpo_async"
HEADER = "| Job | run_name | Cluster | State | Owner | Notes |\n|---|---|---|---|---|---|\n"


def write_ledger(world: Path) -> Path:
    rows: dict[str, str] = {}
    for cluster in CLUSTERS:
        with slurm.jobs_of(world / cluster) as jobs:
            for job in jobs.values():
                name = Path(job["WorkDir"]).name
                is_retry = "| RUNNING" in rows.get(name, "") and job["State"] == "PENDING"
                if name not in (MISSING, SWEEP[0].name) and not is_retry:
                    state = OUTDATED.get(name, job["State"])
                    rows[name] = f"| `{job['JobID']}` | {name} | {cluster} | {state} | demo | |\n"
    forgotten = "| `31007` | rl__old_7b | birch | RUNNING | demo | from last spring |\n"
    folder = world / "experiments"
    folder.mkdir()
    (folder / "running.md").write_text(
        f"# Running\n\nAdd a row when you submit.\n\n{HEADER}{forgotten}{''.join(rows.values())}"
    )
    (folder / "done.md").write_text(f"# Done\n\n{HEADER}")
    return folder
