"""Why a job shows no steps or no reward, where the search for its files has something to say."""

from rlconsole.text import plural
from rlconsole.verdicts.attempt import Attempt

BUFFERING = "Python is probably buffering its output: start it with 'python -u'"
SILENT_SECONDS = 30
"""Before this, an empty log needs no reason."""


def doubt_about_files(attempt: Attempt) -> str:
    job = attempt.job
    search = job.file_search if job else None
    if not (job and search):
        return ""
    if search.candidates:
        return f"{plural(len(search.candidates), 'place')} may hold its metrics: attach one"
    if search.cut:
        return f"no metric file was found, but the listing of {search.cut} was cut"
    if search.unfinished:
        return f"no metric file was found, but the search below {search.unfinished} was cut"
    return ""


def is_silenced_by_buffering(attempt: Attempt, now: float) -> bool:
    """Whether a running Python has written nothing to its stdout, which it does only 8 kB at a time."""
    job = attempt.job
    if not (job and job.state == "RUNNING" and job.file_search and job.file_search.is_buffered):
        return False
    is_empty = any(log.path == job.stdout and log.caught_up and not (log.size or log.error) for log in attempt.logs)
    return is_empty and now - (job.started or now) >= SILENT_SECONDS


def why_no_curve(attempt: Attempt, now: float) -> str:
    if doubt := doubt_about_files(attempt):
        return doubt
    return f"its log is empty; {BUFFERING}" if is_silenced_by_buffering(attempt, now) and not attempt.stepped else ""
