"""Where a job's logs are: Slurm reports the pattern, not the file, and forgets even that."""

import posixpath
import re
import shlex

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.dialect import LATEST, Dialect

NO_TASK = "4294967294"
_CODE = re.compile(r"%(\d*)(.)", re.DOTALL)
_FLAGS = {"output": "o", "error": "e"}


def expand(pattern: str, job: Job, sluid: str = "", dialect: Dialect = LATEST) -> str | None:
    """None while a part of the name is not known, such as the node of a job that has not started."""
    if job.is_task_range:
        return None
    if "\\" in pattern:
        return posixpath.join(job.workdir, re.sub(r"\\(.?)", r"\1", pattern))
    task = job.task or NO_TASK
    numbers = {"j": job.raw_id, "J": job.raw_id, "A": job.base_id if job.task else job.raw_id, "a": task}
    numbers |= {"b": task[-1], "n": "0", "t": "0", "r": str(job.restarts)}
    words = {"x": job.name, "u": job.user, "N": job.batch_host, "s": "batch", "S": sluid, "%": "%"}
    codes = {code for _, code in _CODE.findall(pattern) if dialect.knows_log_code(code)}
    if "N" in codes:
        words["N"] = dialect.node_in_log_name(job.batch_host)
    if any(words.get(code) == "" for code in codes):
        return None

    def value(match: re.Match[str]) -> str:
        width, code = match.groups()
        if code not in codes:
            return match[0]
        return numbers[code].zfill(min(10, int(width[:9] or 0))) if code in numbers else words.get(code, match[0])

    return posixpath.join(job.workdir, _CODE.sub(value, pattern))


def resolve(
    job: Job, stdout: str, stderr: str, sluid: str = "", dialect: Dialect = LATEST
) -> tuple[str | None, str | None]:
    # Up to 23.11, squeue gives this default for array tasks too, where it is the wrong file.
    plain_default = posixpath.join(job.workdir, f"slurm-{job.raw_id}.out")
    default = "slurm-%A_%a.out" if job.task else "slurm-%j.out"
    stdout = default if stdout in ("", plain_default) else stdout
    stderr = stdout if stderr in ("", plain_default) else stderr
    out, err = (None if name == "/dev/null" else expand(name, job, sluid, dialect) for name in (stdout, stderr))
    return out, out if err == out else err  # one text, since thousands of jobs are kept


def _option(words: list[str], name: str) -> str:
    found = ""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in (f"--{name}", f"-{_FLAGS[name]}"):
            found = following
        elif match := re.fullmatch(f"(?:--{name}=|-{_FLAGS[name]}=?)(.+)", word):
            found = match[1]
    return found


def _sbatch_words(submit_line: str) -> tuple[list[str], list[str]]:
    """sbatch's own options, and the words that may be the script. Accounting drops the quotes."""
    words = submit_line.split()[1:]
    scripts = []
    for index, word in enumerate(words):
        if word.startswith("--wrap"):
            return words[:index], []
        if word.startswith("-") or (index and words[index - 1] in ("-o", "-e", "--output", "--error")):
            continue
        scripts.append(word)
        if index == 0 or not re.fullmatch(r"-\w|--[\w-]+", words[index - 1]):
            return words[:index], scripts[::-1]
    return words, scripts[::-1]


def script_candidates(job: Job) -> list[str]:
    if job.command:  # some versions add the script's arguments, and a path can hold a space
        words = job.command.split(" ")
        named = [job.command, *(" ".join(words[:count]) for count in range(1, min(len(words), 4)))]
    else:
        named = _sbatch_words(job.submit_line)[1][:3] or [job.name]
    return [posixpath.join(job.workdir, word) for word in named]


def directives(script: str) -> list[str]:
    """The words of the #SBATCH lines that sbatch reads, which are those before the first command."""
    words: list[str] = []
    for line in script.splitlines():
        if line.startswith("#SBATCH"):
            try:
                words += shlex.split(line.removeprefix("#SBATCH"), comments=True)
            except ValueError:
                continue
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return words


def guess(job: Job, script: str, dialect: Dialect = LATEST) -> tuple[str | None, str | None]:
    """From the submit line, then the script's #SBATCH lines, then Slurm's default."""
    words = directives(script) + _sbatch_words(job.submit_line)[0]
    return resolve(job, _option(words, "output"), _option(words, "error"), dialect=dialect)


def submitted_dependency(submit_line: str) -> str:
    found = re.search(r"(?:^| )(?:-d ?|--dep\w*[= ])((?:after\w*:|singleton)\S*)", submit_line)
    return found[1] if found else ""
