"""What the starts and ends of a run's logs say: its W&B run and its times."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from rlconsole.cluster.local_files import edge

_WANDB = re.compile(r"https?://[\w.:-]*wandb[\w.:-]*/[\w.-]+/[\w.%-]+/runs/[\w-]+")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\.\d+ \| ")


def wandb_url(paths: Sequence[Path]) -> str:
    return next((found[0] for path in paths if (found := _WANDB.search(edge(path)))), "")


def _times(text: str) -> Iterator[float]:
    for found in _TIME.findall(text):
        with contextlib.suppress(ValueError, OverflowError):
            yield datetime.fromisoformat(found).timestamp()


def logged_times(logs: Sequence[Path]) -> tuple[float | None, float | None]:
    """The logs have no zone, so this machine's is assumed."""
    started = next((moment for log in logs for moment in _times(edge(log))), None)
    ends = (max(_times(edge(log, end=True)), default=None) for log in reversed(logs))
    return started, next(filter(None, ends), None) or max((log.stat().st_mtime for log in logs), default=None)
