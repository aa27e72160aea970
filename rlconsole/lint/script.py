"""Checks a batch script for mistakes that show only after hours in the queue."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from rlconsole.lint.finding import Finding
from rlconsole.lint.shell_flow import ASSIGNMENT, DECLARATIONS, ShellStep, follow
from rlconsole.lint.shell_words import Effort, TooMuch, UnclosedQuote

_TESTS = ("[", "[[", "test", "((", "case")
_TERM = {"TERM", "15"}
_GUARD = re.compile(
    r"\b(?:(?:scontrol(?! requeue)|sacct|squeue)\b|(?:EPOCH)?SECONDS\b|SLURM_JOB_END_TIME\b|date .{0,200}%s)"
    r"|(?i:elapsed)|\bgrep .{0,200}TIME.LIMIT"
)
_STOP_FILE = re.compile(r"(?i)stop|cancel|halt|abort|kill|pause|disable|resub|requeue|restart|continue")
_GPUS = re.compile(
    r"(?<!\S)(?:--(?:gres|tres-per-task)[= ]+\S{0,200}?gpu|--gpus(?:-per-\w+)?(?=[= ])|-G)[= ]*+(?!(?:\S*:)?0(?!\S))"
)
_RUNNER = re.compile(r"python[\d.]*|(?:ba)?sh|srun|torchrun|uv|ray|apptainer|singularity|timeout|.*\.(?:sh|py)|\$.*")


class Variables(dict[str, list[ShellStep]]):
    """The steps that set each variable."""

    def __init__(self, steps: list[ShellStep], effort: Effort) -> None:
        self.effort = effort
        for step in steps:
            names = step.args[:1] if step.name == "for" else []
            if step.name in ("", *DECLARATIONS):
                names = [match[1] for word in step.words if (match := ASSIGNMENT.match(word.text))]
            for name in names:
                self.setdefault(name, []).append(step)


def check(text: str) -> list[Finding]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return _check(text)
    except UnclosedQuote as error:
        message = "A quote on or before this line is never closed, so the script cannot be checked. Close it."
        return [Finding("unreadable-script", message, error.line)]
    except RecursionError:
        return [Finding("unreadable-script", "The script nests too deeply to follow. Check it with 'bash -n'.")]
    except TooMuch:
        return [Finding("unreadable-script", "The script is too long or tangled to follow. Check it with 'bash -n'.")]


def _check(text: str) -> list[Finding]:
    steps = follow(text, effort := Effort())
    variables = Variables(steps, effort)
    found = [
        *_unguarded_ls(steps, effort),
        *_checkpoint_sort(steps, variables),
        *_resubmission(steps, variables),
        *_maniskill(steps, variables, text),
    ]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.line or 0)


def _sources(steps: Iterable[ShellStep], variables: Variables, *, decisions: bool = False) -> list[ShellStep]:
    """The steps, with those that set the variables that they read. `decisions` adds why they were set."""
    found = list(steps)
    seen = set(found)
    named = set[str]()
    for step in found:
        more = list(step.inner)
        # A trainer's arguments say nothing about why it ended.
        if not (decisions and _RUNNER.fullmatch(step.name) and step.args):
            pattern = r"\w+" if "((" in step.text else r"\$\{?#?(\w+)"
            names = [name for name in dict.fromkeys(re.findall(pattern, step.text)) if name not in named]
            named.update(names)
            setters = [setter for name in names for setter in variables.get(name, ())]
            more += setters
            if decisions:
                more += [
                    test for setter in setters for condition in setter.scope.conditions for test in condition.steps
                ]
        variables.effort.spend(5 + len(more) + len(step.text) // 10)
        fresh = [source for source in dict.fromkeys(more) if source not in seen]
        seen.update(fresh)
        found += fresh
    return found


def _text(steps: Iterable[ShellStep]) -> str:
    return "\n".join(step.text for step in steps)


def _unguarded_ls(steps: list[ShellStep], effort: Effort) -> Iterator[Finding]:
    for step in steps:
        if step.name != "ls" or step.scope.is_tested or "errexit" not in step.options or "nullglob" in step.options:
            continue
        if step.scope.is_piped and "pipefail" not in step.options:
            continue
        tested = _text(test for condition in step.scope.conditions for test in condition.steps)
        effort.spend(len(tested) * len(step.words) // 20)
        if globs := [word.text for word in step.words if word.is_glob and word.text not in tested]:
            options = "'set -e' with pipefail" if step.scope.is_piped else "'set -e'"
            cause = f"'ls {globs[0]}' fails when nothing matches, and under {options} that ends the script."
            yield Finding("unguarded-ls", f"{cause} Add '|| true' to the end of the pipeline.", step.line)


def _checkpoint_sort(steps: list[ShellStep], variables: Variables) -> Iterator[Finding]:
    picked = {source for step in steps if step.name in ("head", "tail") for source in step.scope.upstream}
    for step in steps:
        if step.name != "sort":
            continue
        flags = " ".join(step.args)
        is_numeric = bool(re.search(r"(?<!\S)(?:-[a-zA-Z]*[ng]|--(?:general-)?numeric|--sort=[ng])|\d[rb]?[ng]", flags))
        if re.search(r"(?<!\S)(?:-[a-zA-Z]*V|--version|--sort=v)|\dr?V", flags) or not (is_numeric or step in picked):
            continue
        if is_numeric and _keys_on_number(flags):
            continue
        feeders = _sources([*step.scope.upstream, step], variables)
        if re.search(r"global_step[_*]", _text(feeders)) and not (is_numeric and any(map(_yields_number, feeders))):
            cause = "This sort compares global_step_* names as text, so 900 comes after 1000."
            yield Finding("checkpoint-sort", f"{cause} Use 'sort -V'.", step.line)


def _keys_on_number(flags: str) -> bool:
    key = re.search(r"(?:-[a-z]*k|--key)[= ]?(\d{1,9})(\.\d)?", flags)
    separator = re.search(r"(?:-[a-z]*t|--field-separator)[= ]?(\S)", flags)
    if not key:
        return False
    return bool(key[2]) or bool(separator and separator[1] == "_" and int(key[1]) >= 3)


def _yields_number(step: ShellStep) -> bool:
    args = " ".join(step.args)
    if step.name in ("grep", "egrep"):
        is_cut_out = re.search(r"(?<!\S)(?:-\w*o|--only)", args)
        return bool(is_cut_out) and ("step_" not in args or "\\K" in args or "(?<=" in args)
    if step.name in ("sed", "awk", "gawk", "perl", "cut", "tr"):
        return bool(re.search(r"_|0-9|\\d|digit|length|substr|(?<!\S)-[cb]", args))
    return step.name in ("stat", "du", "wc") or bool(re.search(r"%[TCA]@|\$\{\w+[#/][^}]*_", step.text))


def _resubmission(steps: list[ShellStep], variables: Variables) -> Iterator[Finding]:
    for step in steps:
        if step.name != "sbatch" and not (step.name == "scontrol" and "requeue" in step.args):
            continue
        is_triggered = bool(_TERM & set(step.scope.signals))
        is_guarded = False
        for condition in step.scope.conditions:
            for test in condition.steps:
                sources = _sources([test], variables, decisions=True)
                is_guarded |= _tells_a_cancel(sources, variables)
                is_triggered |= condition.holds != _is_inverted(test) and _means_sigterm(sources)
        if is_triggered and not is_guarded:
            yield Finding(
                "resubmit-on-cancel",
                "The script resubmits on SIGTERM (exit code 143), which scancel sends too, so a cancelled run comes"
                " back. Check the job's state with sacct, the elapsed time or a stop file first.",
                step.line,
            )


def _is_inverted(test: ShellStep) -> bool:
    clauses = re.split(r"&&|\|\|| -[ao] ", test.text)
    clause = next((part for part in clauses if "143" in part), clauses[0])
    return bool(re.search(r"-ne\b|!=", clause)) != ("!" in clause.split())


def _means_sigterm(sources: list[ShellStep]) -> bool:
    if sources[0].name not in _TESTS and not sources[0].name.startswith("$"):
        return False
    compared = _text(source for source in sources if source.name in ("", *_TESTS, *DECLARATIONS))
    is_flagged = any(_TERM & set(source.scope.signals) for source in sources)
    return is_flagged or bool(re.search(r"(?<![\w.])(?:143|128 ?\+ ?15)(?![\w.])", compared))


def _tells_a_cancel(sources: list[ShellStep], variables: Variables) -> bool:
    for step in sources:
        if _GUARD.search(step.text) and not (step.name in ("echo", "printf") and not step.scope.is_piped):
            return True
        # scancel never sends the warning that --signal asks for.
        if not step.name and {"USR1", "USR2"} & set(step.scope.signals) and not _TERM & set(step.scope.signals):
            return True
        is_file_test = step.name in _TESTS and {"-e", "-f", "-s"} & set(step.args)
        if is_file_test and _STOP_FILE.search(_text(_sources([step], variables))):
            return True
    return False


def _maniskill(steps: list[ShellStep], variables: Variables, text: str) -> Iterator[Finding]:
    # Slurm reads directives only up to the first command.
    header = takewhile(lambda line: line.strip()[:1] in ("", "#"), text.split("\n"))
    directives = "\n".join(line[1:].partition("#")[0] for line in header if line.startswith("#SBATCH"))
    has_gpu = bool(_GPUS.search(directives))
    for step in steps:
        if not _RUNNER.fullmatch(step.name) or re.search(r"\bpip\b|download_(?:asset|demo)", step.text):
            continue
        sources = _text(_sources([step], variables))
        command = _expanded(step.text, variables)
        if not re.search(r"(?i)mani_?skill", sources):
            continue
        if re.search(r"""(?:sim[_-]backend[=: ]+|replay_trajectory.{0,2000} -b )["']?(?:physx_)?cpu""", command):
            cause = "ManiSkill runs with a CPU sim_backend here, and RLinf needs the GPU one."
            yield Finding("maniskill-cpu-backend", f"{cause} Set sim_backend to 'gpu'.", step.line)
        if not has_gpu and not (step.name == "srun" and _GPUS.search(command)):
            has_gpu = True
            yield Finding(
                "maniskill-no-gpu",
                "ManiSkill needs a GPU with Vulkan, and the script asks Slurm for none."
                " Add '#SBATCH --gres=gpu:1' above the first command, and submit it with sbatch.",
                step.line,
            )


def _expanded(text: str, variables: Variables) -> str:
    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        words = [word.text for step in variables.get(name, ()) for word in step.words]
        values = [word.partition("=")[2] for word in words if word.startswith((f"{name}=", f"{name}+="))]
        variables.effort.spend(len(words) + sum(map(len, values)) // 10)
        return values[-1] if values else match[0]

    text = re.sub(r"\$(\w+)|\$\{(\w+)[^{}]*\}", value, text)
    return re.sub(r"\$\{\w+:?[-=]([^{}]*)\}", r"\1", text)
