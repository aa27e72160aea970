"""Lines that only add to a problem before them: NCCL's last error, a module's name, what was invalid, or the node."""

import re

from rlconsole.secrets import mask
from rlconsole.trainers.base import Marker
from rlconsole.trainers.failures.margins import without_margins
from rlconsole.trainers.failures.signatures import Signatures
from rlconsole.trainers.parsing.problems import MAX_HEADLINE, Problem
from rlconsole.trainers.parsing.voices import Voice

LAST_ERROR = "Last error:"
MARKERS = (
    Marker(LAST_ERROR, lines=1, width=2000),
    Marker("module(s) are unknown:", lines=1, width=2000),
    Marker(" validation error", lines=2, width=2000),
    Marker("Error: ", r"Error: \s*$", lines=1, width=2000),
    Marker("╭─ ", lines=1, width=2000),
    Marker("Root Cause (first observed", lines=4, width=2000),
    Marker("actor died unexpectedly", lines=9, width=2000),
)
_PLACE = re.compile(r"\s+(?P<key>host|ip) *: (?P<node>\w[\w.:-]{0,200})$")
_UNFINISHED = re.compile(r"(?:are unknown:|validation errors? for \w+)$")
_WORDLESS = re.compile(r"[\w.]*(?:Error|Exception):")
_SRUN = re.compile(r"srun: error: (\w[\w.-]{0,200}): tasks? [\d,-]+: (?!Terminated)")
# NCCL's last error may be empty, and then any line comes next.
_NCCL_SAYS = re.compile(r"(?i)fail|error|NET/|socket|invalid|detected|\bnot?\b|unable|cannot|mismatch|truncated")
_OTHER_NEWS = re.compile(r"\s|\S+(?:Error|Exception)\b|Exception|Traceback|During|Set the env|srun|slurmstepd|Last err")


def _locate(problems: list[Problem], line: str) -> None:
    """The launcher that reports first is on the node that failed first. Ray's own launcher is always on its head."""
    last = problems[-1]
    place = _PLACE.match(line)
    if place and place["key"] == "ip":
        if "actor died" in last.headline:
            last.node = place["node"]
        return
    if place and "ChildFailedError" in last.headline:
        node = place["node"]
    elif (complaint := _SRUN.match(line)) and not any(problem.headline.startswith("ray.") for problem in problems):
        node = complaint[1]
    else:
        return
    for problem in problems:
        if problem.voice == "main" and problem.kind != "slurm" and not problem.steps_after:
            problem.node = problem.node or node


def _take_last_error(problem: Problem, text: str, signatures: Signatures) -> None:
    problem.headline = f"NCCL error: {mask(text)}"[:MAX_HEADLINE]
    problem.rank = "echo"
    if hits := signatures.matching(text, text):
        problem.is_known_as(hits[0])


def add_detail(problems: list[Problem], voice: Voice, line: str, signatures: Signatures) -> bool:
    """Whether the line belonged to the last of the problems, and so is no problem of its own."""
    last = problems[-1]
    if last.steps_after or last.voice != voice:
        return False
    if voice == "main":
        _locate(problems, line)
    if line.endswith(LAST_ERROR) and "nccl" in last.headline.lower():
        last.awaits_detail = True
        return True
    if line.startswith(('"', "  ")) and _UNFINISHED.search(last.headline):
        last.headline = f"{last.headline.removesuffix(':')}: {mask(line.strip())}"[:MAX_HEADLINE]
        return True
    if last.headline.startswith("╭─ ") and line.startswith("│"):  # the message is inside the panel
        last.headline = mask(line.strip("│ "))[:MAX_HEADLINE] or last.headline
        return True
    if last.kind == "exception" and _WORDLESS.fullmatch(last.headline) and not _OTHER_NEWS.match(line.strip() or " "):
        last.headline = f"{last.headline} {mask(line.strip())}"[:MAX_HEADLINE]
        if hits := signatures.matching(last.headline, last.headline):
            last.is_known_as(hits[0])
        return True
    if not last.awaits_detail:
        return False
    last.awaits_detail = False
    message = without_margins(line)
    if (message.is_logged and not last.aside) or _OTHER_NEWS.match(message.text) or not _NCCL_SAYS.search(message.text):
        return False
    _take_last_error(last, message.text, signatures)
    return True
