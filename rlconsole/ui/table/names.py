"""What the table calls a run, and how it shortens that without making two runs look alike."""

import re
from collections.abc import Sequence

from rich.cells import cell_len

from rlconsole.fleet.runs.run import Run, job_label
from rlconsole.text import visible, with_variant
from rlconsole.ui.widgets.lines import fit, shared_start

_STAMP = re.compile(r"\d{4}-?\d\d-?\d\d[_T -]\d\d[-:_]?\d\d(?:[-:_]?\d\d)?")
_VARIANT = re.compile(r" [\w.-]+=.*")
_KEY = re.compile(r" [\w.-]+=")
_SEPARATORS = "_-. "


def label(run: Run) -> str:
    """Its job's name, which is known from the start. A folder that the log names later only adds its own words.

    Runs of one name, such as an array's tasks, also show the parameters in which they differ.
    """
    own = job_label(run.jobs[0])
    words = own if run.name == own else _STAMP.sub("", run.name).strip(_SEPARATORS)
    if words in own:
        return visible(with_variant(own, run.findings.variant))
    return visible(words if own in words else f"{own} {words}")


def labels(runs: Sequence[Run]) -> list[str]:
    """Runs whose folders differ only in their time stamps are told apart by their jobs."""
    plain = [label(run) for run in runs]
    names: dict[str, set[str]] = {}
    for text, run in zip(plain, runs, strict=True):
        names.setdefault(text, set()).add(run.name)
    return [
        text if len(names[text]) == 1 else f"{text} {run.jobs[0].id}" for text, run in zip(plain, runs, strict=True)
    ]


def _ends(name: str, width: int) -> str:
    """A sweep's parameters stay whole, or else their values do, since half of a number is another number."""
    if variant := _VARIANT.search(name):
        for ending in (variant[0], _KEY.sub(" ", variant[0])):
            if (room := width - cell_len(ending)) > 0:
                return fit(name[: variant.start()], room).rstrip() + ending
    last_word = name[name.rfind(" ") :] if " " in name else ""
    if width // 2 < cell_len(last_word) < width - 4:
        return fit(name.removesuffix(last_word), width - cell_len(last_word)) + last_word
    head = (width - 1) // 3
    return fit(name, head + 1)[:-1] + fit(name, width - head, keep_end=True)


def shortened(name: str, others: Sequence[str], width: int) -> str:
    """Both its ends. If another name has the same ends, then from the word in which the two first differ."""
    if cell_len(name) <= width or width < 4:
        return name
    short = _ends(name, width)
    alike = [other for other in others if other != name and cell_len(other) > width and _ends(other, width) == short]
    if not alike:
        return short
    differs_at = min(shared_start(name, other) for other in alike)
    word_start = max(name.rfind(separator, 0, differs_at) for separator in _SEPARATORS) + 1
    return fit("…" + name[max(word_start, differs_at - width // 2) :], width).rstrip()
