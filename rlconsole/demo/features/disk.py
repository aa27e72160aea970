"""The demo's nearly full quota, and the checkpoints that fill it. They are sparse files, and take no real room."""

import sys
from pathlib import Path

STEPS = range(10, 91, 10)
RANKS = 4
SHARDS = {"model": 18 * 10**9, "optim": 48 * 10**9}
LIMIT_KB = 2_500_000_000
USED_KB = 2_480_000_000
ROOMY: tuple[str, ...] = ("echo", "/scratch/demo 900000000 2500000000 0 - 1 0 0 -")
# What `lfs quota` would print: all that was used at first, less what has been removed since.
QUOTA = """\
import pathlib, sys
root, used, limit, saved = pathlib.Path(sys.argv[1]), *map(int, sys.argv[2:])
checkpoints = root / root.name / "checkpoints"
if checkpoints.exists():
    used -= (saved - sum(path.stat().st_size for path in checkpoints.rglob("*.pt"))) // 1024
print(root, used, limit, "0 - 1 0 0 -")
"""


def quota_command(root: Path) -> tuple[str, ...]:
    saved = len(STEPS) * RANKS * sum(SHARDS.values())
    return sys.executable, "-ISc", QUOTA, str(root), str(USED_KB), str(LIMIT_KB), str(saved)


def fill(root: Path) -> None:
    """Gives the SkyRL run in `root` its checkpoints to resume from."""
    for step in STEPS:
        policy = root / root.name / "checkpoints" / f"global_step_{step}" / "policy"
        policy.mkdir(parents=True)
        for part, size in SHARDS.items():
            for rank in range(RANKS):
                with (policy / f"{part}_world_size_{RANKS}_rank_{rank}.pt").open("wb") as file:
                    file.truncate(size)
