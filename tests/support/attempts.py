"""Jobs and attempts for the pure verdicts, with no cluster."""

from rlconsole.cluster.job import ENDED, WAITING, Job
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState, find_trainer
from rlconsole.verdicts.attempt import Attempt, Log


def job(number, state="RUNNING", name="run", start=None, **fields):
    start = number * 1000 if start is None else start
    times = {"submitted": start - 10, "started": None if state in WAITING else start}
    times["ended"] = start + 900 if state in ENDED else None
    fields = {"id": str(number), "workdir": "/work", **times, **fields}
    return Job(raw_id=str(number), name=name, state=state, first_submitted=fields["submitted"], **fields)


def log(text, at=0.0, path="/work/out"):
    trainer = find_trainer([(0, text)], BUILT_IN)
    digest, cut = ParseState(Facts(trainer and trainer.name)), text.rfind("\n") + 1
    digest.read([(0, text[:cut])], at, BUILT_IN)
    return Log(path, digest.preview((cut, text[cut:]), at, BUILT_IN)[0], len(text), at, caught_up=True)


def attempt(the_job, *texts):
    at = (the_job and the_job.started) or 0
    return Attempt(the_job, tuple(log(text, at + 1) for text in texts))
