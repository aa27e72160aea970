"""The syntax of Slurm's job ids, and of its dependencies on them.

    123              a job                       123+1    a component of a heterogeneous job
    123_4            a task of an array          123_[1-9:2%3]    the waiting tasks of an array: stride 2, 3 at a time

A plain host's ids are of the first kind.
"""

import re

_LARGEST_ID = 2**31 - 1
_TYPED_ID = re.compile(r"\d+([_+][\d\[\],%-]+)?")
_TASK_ID = re.compile(r"\d+_(\d+)")
_TASK_RANGE = re.compile(r"(\d+)(?:-(\d+)(?::(\d+))?)?")
_DEPENDENCY = re.compile(r"(after\w*):([\d:_*+]+)")

RETRY_DEPENDENCIES = ("afterany", "afternotok")
"""The kinds that a failure or a cancel satisfies."""


def is_id(word: str) -> bool:
    """Whether what a user typed has the form of an id."""
    return bool(_TYPED_ID.fullmatch(word))


def base(job_id: str) -> str:
    """The array's or heterogeneous job's own id."""
    return job_id.partition("_")[0].partition("+")[0]


def serial(job_id: str) -> int:
    """Ids are given out in this order, until they wrap round."""
    return int(base(job_id))


def is_in_range(job_id: str) -> bool:
    """Whether Slurm could have given it out. One that it could not fails the whole query."""
    return 0 < serial(job_id) <= _LARGEST_ID


def task(job_id: str) -> str:
    """An array index, or a range of them in brackets."""
    return job_id.partition("_")[2]


def single_task(word: str) -> str:
    """The index, if this is the id of one task of an array."""
    found = _TASK_ID.fullmatch(word)
    return found[1] if found else ""


def is_task_range(job_id: str) -> bool:
    return "[" in task(job_id)


def task_label(job_id: str) -> str:
    """The index or the range, without brackets or throttle."""
    return task(job_id).strip("[]").partition("%")[0]


def indexes(tasks: str) -> list[int]:
    """Those of a range such as `--array` takes."""
    return [
        index
        for first, last, stride in _TASK_RANGE.findall(tasks.partition("%")[0])
        for index in range(int(first), int(last or first) + 1, int(stride or 1))
    ]


def is_component(job_id: str) -> bool:
    return "+" in job_id


def runs_script(job_id: str) -> bool:
    """Of a heterogeneous job, only the first component does."""
    return not is_component(job_id) or job_id.endswith("+0")


def waiting_tasks(job_id: str) -> list[int]:
    return indexes(task(job_id)) if is_task_range(job_id) else []


def for_control(job_id: str) -> str:
    """What scancel and scontrol take: no array throttle or stride, and a heterogeneous job only as a whole."""
    if is_component(job_id):
        return base(job_id)
    if ":" in job_id:
        return f"{base(job_id)}_[{','.join(map(str, waiting_tasks(job_id)))}]"
    return re.sub(r"%\d+", "", job_id)


def covers_task(job_id: str, word: str) -> bool:
    """Whether the word is the id of one of the tasks in this range."""
    index = single_task(word)
    return bool(index) and base(word) == base(job_id) and int(index) in waiting_tasks(job_id)


def awaited(dependency: str) -> list[tuple[str, str]]:
    """Each kind of dependency, such as `afterok`, with an id that it is on. A whole array has its own id."""
    return [
        (kind, job_id.removesuffix("_*"))
        for kind, listed in _DEPENDENCY.findall(dependency)
        for job_id in listed.split(":")
    ]


def is_singleton(dependency: str) -> bool:
    """Whether it waits for the user's earlier jobs of the same name."""
    return "singleton" in dependency
