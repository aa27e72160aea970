"""Asks W&B about runs, as a program of its own: JSON in on stdin, one line of JSON out for each run.

The client takes a second and 80 MB to load, starts a service, and can hang. In a subprocess, none of that is ours.
"""

import json
import os
import sys
from typing import Any

from rlconsole.probe.metrics.records import numbers

ROWS_A_FETCH = 20_000
ROWS_A_PAGE = 2000
MOST_GROWTH = 10
NO_KEY = "no W&B key here: set WANDB_API_KEY, or run 'wandb login'"
USAGE_SAMPLES = 100
ABOUT = -1
"""In place of a first step: asks for the run's config, summary and metadata, and no history."""


def _about(api: Any, path: str) -> dict[str, Any]:
    run = api.run(path)  # `summary_metrics`, because `summary` can write to the server
    parts = {"config": run.config, "summary": run.summary_metrics, "metadata": run.metadata}
    return {"name": run.name, "tags": run.tags, **parts}


def _scan(run: Any, start: int, end: int) -> tuple[list[dict[str, float]], int]:
    """Rows from a step on, and the step that they reach up to.

    A page is a range of steps, and a run may count its steps in frames. So each page is sized by what the last held.
    """
    rows: list[dict[str, float]] = []
    width = ROWS_A_PAGE
    while start < end and len(rows) < ROWS_A_FETCH:
        stop = min(end, start + width)
        scanned = map(numbers, run.scan_history(min_step=start, max_step=stop, page_size=width))
        page = [row for row in scanned if start <= row.get("_step", -1) < stop]
        rows += page
        start = stop
        width = max(ROWS_A_PAGE, min(MOST_GROWTH * width, width * ROWS_A_PAGE // max(1, len(page))))
    return rows, start


def _history(api: Any, path: str, start: int) -> dict[str, Any]:
    run = api.run(path)
    end = run.lastHistoryStep + 1
    rows, reached = _scan(run, start, end)
    events = [numbers(row) for row in run.history(samples=USAGE_SAMPLES, stream="system", pandas=False)]
    return {
        "rows": [[None, row.get("_timestamp", 0), row] for row in events]
        + [[int(row["_step"]), row.get("_timestamp", 0), row] for row in rows],
        "offset": reached,
        "more": reached < end,
    }


def main() -> None:
    request = json.load(sys.stdin)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import wandb  # noqa: PLC0415 (a second, as above: the console imports this module for its constants)

    try:
        api = wandb.Api(timeout=request["seconds"])
        for path, start in request["runs"]:
            try:
                reply = _about(api, path) if start == ABOUT else _history(api, path, start)
            except Exception as error:
                reply = {"error": str(error)}
            print(json.dumps(reply, default=str), file=replies, flush=True)
    except Exception as error:
        cause = NO_KEY if "No API key configured" in str(error) else str(error)
        replies.write(f"{json.dumps({'error': cause})}\n" * len(request["runs"]))
        replies.flush()
    wandb.teardown()


if __name__ == "__main__":
    main()
