"""What the cluster has free, and what a job made of what it had. Both are asked only when someone looks."""

import re
from collections import Counter

from rlconsole.cluster.scheduler import Capacity, Efficiency
from rlconsole.cluster.slurm.parse import parse_duration, whole
from rlconsole.text import byte_size, duration

_GPUS = re.compile(r"gpu:(?:([^:,]{1,100}):)?(\d{1,9})")
# A suffix marks a node that does not answer, or is down for maintenance or a reboot.
_USABLE = re.compile(r"(idle|mix|alloc|comp|plnd)[+~#-]?")


def _count(gres: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for kind, number in _GPUS.findall(re.sub(r"\([^()]*\)", "", gres.replace("(null):", ""))):
        counts[kind or "gpu"] += int(number)
    return counts


def _free_on_node(state: str, kind: str, total: int, used: Counter[str]) -> int | None:
    """None where a node is partly in use, and Slurm does not say which of its GPUs are."""
    if not _USABLE.fullmatch(state) or "alloc" in state:
        return 0
    free = max(0, total - (used[kind] or used["gpu"]))
    return free if used or state.startswith("idle") or not free else None


def parse_capacity(output: str) -> list[Capacity]:
    """A node that is in several partitions counts in each."""
    total: Counter[tuple[str, str]] = Counter()
    free: dict[tuple[str, str], int | None] = {}
    for line in output.splitlines():
        row = [cell.strip() for cell in line.split("|")]
        if len(row) < 5:
            continue
        _, partition, state, has, uses = row[:5]
        used = _count(uses)
        for kind, number in _count(has).items():
            key = partition.rstrip("*"), kind
            total[key] += number
            so_far = free.get(key, 0)
            here = _free_on_node(state, kind, number, used)
            free[key] = None if so_far is None or here is None else so_far + here
    return [Capacity(*key, free[key], total[key]) for key in sorted(total)]


def _bytes(text: str) -> float | None:
    found = re.fullmatch(r"(\d{1,20}(?:\.\d*)?)([KMGT]?)[nc]?", text)
    return float(found[1]) * 1024.0 ** " KMGT".index(found[2] or " ") if found else None


def parse_efficiency(output: str) -> Efficiency:
    """As seff has it: CPU time over core time, and the largest step's memory over what was asked for."""
    rows = [row for row in (line.split("|") for line in output.splitlines()) if len(row) == 8]
    if not rows:
        return Efficiency(None, None, "accounting has no record of it")
    _, elapsed, cores, cpu_time, _, _, allocated, requested = rows[0]
    used = parse_duration(cpu_time.partition(".")[0])
    core_time = (whole(elapsed) or 0) * (whole(cores) or 0)
    cpu = 100 * used / core_time if used is not None and core_time and len(rows) > 1 else None
    peak = max(((_bytes(row[4]) or 0) * (whole(row[5]) or 1) for row in rows), default=0)
    memory = re.search(r"mem=([\d.]+\w?)", allocated)
    asked = _bytes(memory[1] if memory else requested)
    share = 100 * peak / asked if peak and asked else None
    cpu_text = "CPU use not recorded" if cpu is None else f"CPU {cpu:.0f}% of {duration(core_time)} core time"
    memory_text = (
        f"memory {share:.0f}%, {byte_size(peak)} of {byte_size(asked)}"
        if share and asked
        else "memory use not recorded"
    )
    return Efficiency(cpu, share, f"{cpu_text}; {memory_text}")
