"""Job arrays: how many runs a submission makes, and how to submit only some of them."""

import posixpath
import re
from collections.abc import Collection, Sequence

from rlconsole.cluster.slurm import ids
from rlconsole.cluster.slurm.scripts.log_paths import directives
from rlconsole.cluster.slurm.scripts.options import split_off
from rlconsole.errors import UserError

KEY = "array"
_TASKS = re.compile(r"\d{1,7}(-\d{1,7}(:[1-9]\d{0,6})?)?(,\d{1,7}(-\d{1,7}(:[1-9]\d{0,6})?)?)*(%\d+)?", re.ASCII)
_ARRAY = re.compile(r"--arr(?:ay?)?(?:=(?P<long>.*))?|-a=?(?P<short>.+)?")


def script_at(argv: Sequence[str], scripts: Collection[str]) -> int:
    """Where sbatch's options end. What follows is the script's, which may have an -a of its own."""
    known = (index for index, word in enumerate(argv) if word in scripts)
    guessed = (index for index, word in enumerate(argv) if re.fullmatch(r"[^-].*\.(sh|sbatch|slurm|sub|job)", word))
    return next(known, None) or next(guessed, None) or 1


def is_sbatch(argv: Sequence[str]) -> bool:
    return posixpath.basename(argv[0]) == "sbatch"


def narrowed(argv: Sequence[str], scripts: Collection[str], tasks: str) -> tuple[str, ...]:
    """The command for just these tasks. The command line overrules an #SBATCH line."""
    if not _TASKS.fullmatch(tasks):
        raise UserError(KEY, f"{tasks!r} names no tasks", "Write it as 3, 0-7 or 1,4-6%2.")
    at = script_at(argv, scripts)
    if not is_sbatch(argv) or (at == 1 and split_off(_ARRAY, argv[1:])[1] and argv[1] not in scripts):
        fix = f"To submit every task as the recipe does, pass {KEY}= with no value."
        raise UserError(KEY, f"only tasks {tasks} are meant, and this command cannot be limited to them", fix)
    return argv[0], *split_off(_ARRAY, argv[1:at])[0], f"--array={tasks}", *argv[at:]


def tasks_of(argv: Sequence[str], scripts: Collection[str], variable: str, script: str) -> str:
    """What sbatch will make an array of: by its command line, else SBATCH_ARRAY_INX, else the script."""
    if not is_sbatch(argv):
        return ""
    _, on_command_line = split_off(_ARRAY, argv[1 : script_at(argv, scripts)])
    _, in_script = split_off(_ARRAY, directives(script))
    tasks = on_command_line or variable or in_script
    return tasks if _TASKS.fullmatch(tasks) else ""


def count(tasks: str) -> int:
    return len(ids.indexes(tasks)) or 1
