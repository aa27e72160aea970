"""Checks a base model against the three places that also name it, and finds the model's size."""

import re
from collections.abc import Collection, Iterator

from rlconsole.errors import Refused

FAMILIES = "qwen|llama|glm|gemma|mistral|mixtral|deepseek|olmo|nemotron|granite|kimi|smollm"
VARIANTS = {"base", "instruct", "chat", "it", "thinking", "sft", "coder", "math", "vl", "distill", "fp8", "awq", "gptq"}
FOLDERS = r"(?i)(?:hf_|local_)?(?:models?|data(?:sets?)?|checkpoints?|ckpts?|exports?|outputs?|weights|cache|tasks)/"
_SIZE = re.compile(r"(?i)(?<![a-z\d.])((?:\d+x)?\d+(?:\.\d+)?)([bm])(?![a-z\d])")
_FAMILY = re.compile(rf"(?i)(?<![a-z])({FAMILIES})[-_]?(\d(?![\d.]*b))?")
_REPO = re.compile(r"(?<![\w./:~-])([A-Za-z][\w.-]*/[\w.-]*\w)(?![\w/-])")


def size_in(name: str) -> str:
    """Such as 8B. In billions if the name has both: 1M is then a context length."""
    sizes = sorted(_SIZE.findall(name.rpartition("/")[2]), key=lambda found: found[1].upper())
    return sizes[0][0].lower() + sizes[0][1].upper() if sizes else ""


def size_of(parameters: int) -> str:
    unit, scale = next(
        pair for pair in (("B", 1e9), ("M", 1e6), ("K", 1e3), ("", 1)) if parameters >= pair[1] or not pair[0]
    )
    amount = parameters / scale
    return f"{round(amount, 1) if amount < 3 else int(amount):g}{unit}"


def repo_in(path: str) -> str:
    """The repo that a launch argument stands for. The launcher downloads first, so it is usually a cache path."""
    if cached := re.search(r"(?:models|datasets)--([^/]+?)--([^/]+)", path):
        return f"{cached[1]}/{cached[2]}"
    return path if re.fullmatch(r"\w[\w.-]*/[\w.-]+", path) and not re.match(FOLDERS, path) else ""


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z\d]+", name.rstrip("/").rpartition("/")[2].lower())


def _path_agrees(path: str, base: str) -> bool:
    return _words(path) in (_words(base), _words(base.replace("/", "-")))


def _path_disagrees(path: str, base: str) -> bool:
    """Qwen3-8B-Base is not Qwen3-8B. A folder such as `policy` or `sft` says nothing."""
    leaf = path.rstrip("/").rpartition("/")[2]
    is_a_models_name = size_in(leaf) or _FAMILY.search(leaf)
    return _name_disagrees(leaf, base) or bool(is_a_models_name and VARIANTS & ({*_words(leaf)} ^ {*_words(base)}))


def _name_disagrees(name: str, base: str) -> bool:
    """A name is cut short and respelt, so only another size or another family counts against it."""
    own = size_in(base).lower()
    sizes = {f"{amount}b".lower() for amount, unit in _SIZE.findall(name) if unit in "bB"}
    respelt = "." in own and any(own.replace(".", mark) in name.lower() for mark in ("_", "-", "p", ""))
    if own and sizes and own not in sizes and not respelt:
        return True
    said, known = (
        [(family.lower(), version) for family, version in _FAMILY.findall(text)]
        for text in (name, base.rpartition("/")[2])
    )
    agree = (
        family == other and (mine == theirs or not (mine and theirs))
        for family, mine in said
        for other, theirs in known
    )
    return bool(said and known) and not any(agree)


def _passages(notes: str, job: str) -> Iterator[str]:
    """The lines that name the job, and the section below a heading that does."""
    inside = False
    header = list[str]()
    for line in notes.splitlines():
        names_job = bool(re.search(rf"(?<![\w./-]){re.escape(job)}(?![\w-]|\.\w)", line))
        inside = names_job if line.startswith("#") else inside
        cells = line.split("|") if "|" in line else []
        header = (header or cells) if cells else []
        column = next((index for index, title in enumerate(header) if "base" in title.lower()), None)
        if names_job and column is not None:
            yield "".join(cells[column : column + 1])
        elif names_job or (inside and re.search(r"(?i)base|model", line)):
            yield re.split(r"(?i)base[ _-]?model", line)[-1]


def noted(notes: str, job: str, datasets: Collection[str]) -> list[str]:
    found = (
        repo for text in _passages(notes, job) for repo in _REPO.findall(text.replace("https://huggingface.co/", ""))
    )
    return [repo for repo in found if job not in repo and repo not in datasets and len(repo) > 3]


def check(base: str, *, job: str | None, launched: str, notes: list[str]) -> list[str]:
    """Raises on a contradiction. Returns the sources that name exactly this model."""
    repo = repo_in(launched)
    suffix = (job or "").rpartition("__")[2]
    agrees = repo == base if repo else _path_agrees(launched, base)
    if not agrees and (repo or _path_disagrees(launched, base)):
        fix = "Give the exact base model, or pass '--overrule launch' if that is a local copy of this one."
        raise Refused(base, f"the launch line trained from {repo or launched}", fix)
    if _name_disagrees(suffix, base):
        fix = "Give the exact base model, or pass '--overrule name' if the job was misnamed."
        raise Refused(base, f"the job's name ends in {suffix}", fix)
    if notes and base not in notes:
        fix = "Give the exact base model, or pass '--overrule notes' if they are wrong."
        raise Refused(base, f"the team's notes say {', '.join(dict.fromkeys(notes))}", fix)
    agreeing = ["the launch line"] if agrees else []
    return [*agreeing, "the notes"] if notes else agreeing
