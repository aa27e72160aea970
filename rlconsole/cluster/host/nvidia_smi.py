"""Which processes hold a plain host's GPUs, as far as nvidia-smi can tell."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rlconsole.cluster.scheduler import Capacity, Scheduler
from rlconsole.cluster.slurm.parse import whole
from rlconsole.errors import Unreachable
from rlconsole.text import plural

MAX_GPUS = 256
IN_USE_MIB = 256
"""Less than any CUDA context takes, and more than an idle driver does."""


@dataclass(frozen=True)
class Gpu:
    """One GPU, and the processes on it."""

    index: str
    uuid: str
    model: str
    used_mib: int | None
    pids: frozenset[int | None]
    """None stands for a process that nvidia-smi lists without a pid."""

    @property
    def is_free(self) -> bool:
        return not self.pids and self.used_mib is not None and self.used_mib < IN_USE_MIB


def parse(devices: str, processes: str) -> list[Gpu]:
    def rows(text: str, width: int) -> list[list[str]]:
        split = ([cell.strip() for cell in line.split(",", width - 1)] for line in text.splitlines())
        return [row for row in split if len(row) == width]

    holders = rows(processes, 2)
    listed = rows(devices, 4)[:MAX_GPUS]
    known = {row[1] for row in listed}
    # A process on a slice of a GPU, or one that cannot be placed, could be on any of them.
    anywhere = [None] if any(uuid not in known for uuid, _ in holders) else []
    return [
        Gpu(
            index,
            uuid,
            model,
            whole(used),
            frozenset([*anywhere, *(whole(pid) for on, pid in holders if on == uuid)]),
        )
        for index, uuid, used, model in listed
        if index.isdecimal()
    ]


def ask(host: Scheduler) -> list[Gpu]:
    def query(what: str) -> str:
        output = host.run(["nvidia-smi", f"--query-{what}", "--format=csv,noheader,nounits"])
        if output.status:
            raise Unreachable(
                host.connection.config.name, f"nvidia-smi failed ({output.complaint})", "Check the driver."
            )
        return output.out

    if found := parse(query("gpu=index,uuid,memory.used,name"), query("compute-apps=gpu_uuid,pid")):
        return found
    raise Unreachable(host.connection.config.name, "nvidia-smi lists no GPU", "Check the driver.")


def capacity(gpus: Collection[Gpu]) -> list[Capacity]:
    total = Counter(gpu.model for gpu in gpus)
    free = Counter(gpu.model for gpu in gpus if gpu.is_free)
    unsure = {gpu.model for gpu in gpus if gpu.used_mib is None and not gpu.pids}
    return [Capacity("-", model, None if model in unsure else free[model], total[model]) for model in sorted(total)]


def expected_count(count: int, cuda: Mapping[str, str]) -> int:
    """A run that was given no device is meant for the CPU."""
    return 0 if cuda.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1") else count


def _allowed(gpus: Collection[Gpu], cuda: Mapping[str, str]) -> list[Gpu]:
    words = [word.strip() for word in cuda.get("CUDA_VISIBLE_DEVICES", "").split(",") if word.strip()]
    # CUDA counts the fastest first, so among different models its numbers are not nvidia-smi's.
    same_order = len({gpu.model for gpu in gpus}) == 1 or cuda.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    if not words or not all(word.startswith("GPU-") or (word.isdecimal() and same_order) for word in words):
        return list(gpus)
    return [gpu for gpu in gpus if any(word == gpu.index or gpu.uuid.startswith(word) for word in words)]


def _named(gpus: Collection[Gpu]) -> str:
    models = ", ".join(sorted({gpu.model for gpu in gpus}))
    return f"GPU {', '.join(gpu.index for gpu in gpus)} ({models})" if gpus else "no GPU"


def held_by(gpus: Collection[Gpu], members: Collection[int]) -> list[Gpu]:
    return [gpu for gpu in gpus if not gpu.pids.isdisjoint(members)]


def check(
    gpus: Collection[Gpu], members: Collection[int], visible: frozenset[int], count: int, cuda: Mapping[str, str]
) -> tuple[bool | None, str]:
    """Whether these processes hold `count` of the GPUs that they were given, and the words for it."""
    held = held_by(gpus, members)
    allowed = _allowed(gpus, cuda)
    if len([gpu for gpu in held if gpu in allowed]) >= count:
        return True, f"holds {_named(held)}"
    # In a container, nvidia-smi shows the outer system's pids, or none at all.
    if any(gpu not in held and not gpu.is_free and not (gpu.pids and gpu.pids <= visible) for gpu in allowed):
        return None, "nvidia-smi does not say whose processes use the GPUs"
    given = f" of CUDA_VISIBLE_DEVICES={cuda['CUDA_VISIBLE_DEVICES']}" if len(allowed) < len(gpus) else ""
    return False, f"expected {plural(count, 'GPU')}{given}, but it holds {_named(held)}"
