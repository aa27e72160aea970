"""Stands in for `srun`, and answers as the program that takes stacks would. A script that imports nothing of ours."""

import base64
import fcntl
import json
import math
import sys
import zlib

RANKS = 4
LATE_RANK = 2
Frames = list[tuple[str, str, int]]
MAIN: Frames = [("fit", "trainer.py", 212), ("main", "train.py", 48), ("<module>", "train.py", 61)]
LEARNING: Frames = [("backward", "torch/_tensor.py", 648), ("update_policy", "trainer.py", 377), *MAIN]
WAITING: Frames = [("barrier", "torch/distributed/distributed_c10d.py", 4640), ("collect", "trainer.py", 309), *MAIN]
STUCK: Frames = [
    ("readinto", "socket.py", 718),
    ("getresponse", "http/client.py", 1395),
    ("step", "envs/client.py", 88),
    ("collect", "trainer.py", 301),
    *MAIN,
]


def _process(job_id: str, rank: int, *, is_hung: bool) -> dict[str, object]:
    frames = LEARNING
    if is_hung:
        frames = STUCK if rank == LATE_RANK else WAITING
    thread = {"name": "MainThread", "frames": [[name, path, path, line] for name, path, line in frames]}
    return {
        "pid": int(job_id) + rank,
        "rank": rank,
        "argv": ["python", "train.py"],
        "python": True,
        "threads": [thread],
    }


def main(folder: str, words: list[str]) -> None:
    if not any("rlconsole.probe.stacks" in word for word in words):
        sys.exit("srun: error: the demo's jobs have no nodes to run anything on")
    job_id = next(word.partition("=")[2] for word in words if word.startswith("--jobid="))
    with open(f"{folder}/jobs.json") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        job = json.load(file)[job_id]
    processes = [_process(job_id, rank, is_hung=math.isinf(job["due"])) for rank in range(RANKS)]
    answer = json.dumps({"processes": processes, "left_out": 0, "has_spy": True})
    print("rlconsole-stacks", job["BatchHost"], base64.b64encode(zlib.compress(answer.encode())).decode())


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
