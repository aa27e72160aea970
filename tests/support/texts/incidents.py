"""Parts of the logs of failed jobs, and the incidents among the samples."""

import csv

from tests.support import samples
from tests.support.texts.logs import traceback

ECC = traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered")
WORKER = "\x1b[36m(RolloutWorker pid=42, ip=10.0.0.6)\x1b[0m "
ACTOR_DIED = (
    "ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task.\n\tpid: 42\n\tip: 10.0.0.6"
)
TORCHRUN = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") + (
    "====\ntrain.py FAILED\n----\nRoot Cause (first observed failure):\n[0]:\n"
    "  time      : 2026-03-02_10:04:11\n  host      : n2.cluster.example\n  rank      : 9 (local_rank: 1)\n====\n"
)


def by(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def through_ray(error):
    wrapper = "ray.exceptions.RayTaskError(RuntimeError): ray::Runner.run() (pid=41, ip=10.0.0.5, actor_id=ab)"
    return f'Error executing job with overrides: []\n{traceback(wrapper)}  File "fit.py", line 2, in fit\n{error}\n'


def sample_incidents():
    """Their model-labelled answers, each with the path of its log. An empty cell is not checked."""
    folder = samples() / "incidents"
    with open(folder / "ANSWERS.tsv") as file:
        return [row | {"path": folder / row["file"]} for row in csv.DictReader(file, delimiter="\t")]
