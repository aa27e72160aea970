import random
import socket
import time

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from tests.support.runs.saved_files import as_event
from tests.support.texts import logs

LAST_LINE = "ZZ_LAST_ZZ"  # programs redraw only changed cells, so it shares no letter with the rest
METRICS = {f"policy/metric_{index}": index / 7 for index in range(60)}


def gigabyte_log(work, shape="mirror", megabytes=1000):
    """80 SkyRL steps among engine chatter. The chatter differs from line to line, as real chatter does."""
    path = work / f"{shape}-{megabytes}.out"
    luck = random.Random(0)
    if not path.exists():
        chatter = "".join(logs.CHATTER.replace("14", str(luck.getrandbits(48))) for _ in range(120_000)).encode()
        with path.open("wb") as file:
            for step in range(1, 81):
                file.write(chatter[: chatter.rindex(b"\n", 0, megabytes * 12_500) + 1])
                file.write(getattr(logs, shape)(step, step / 100, **METRICS if shape == "mirror" else {}).encode())
            file.write(f"{LAST_LINE}\n".encode())
    return path


def event_file(folder, steps, tags, first_step=0):
    """As rsl_rl writes it, through tensorboardX's own encoder: a record for each value."""
    names = ["Train/mean_reward", *(f"Episode_Reward/term_{'x' * (index % 9)}{index}" for index in range(1, tags))]
    luck = random.Random(0)
    folder.mkdir(parents=True)
    now = time.time()
    path = folder / f"events.out.tfevents.{now:.0f}.{socket.gethostname()}.1.0"
    with path.open("wb") as file:
        file.write(as_event(Event(wall_time=now, file_version="brain.Event:2").SerializeToString()))
        for step in range(first_step, first_step + steps):
            for name in names:
                summary = Summary(value=[Summary.Value(tag=name, simple_value=luck.random())])
                event = Event(wall_time=time.time(), step=step, summary=summary)
                file.write(as_event(event.SerializeToString()))
    return path


def verl_log(path, steps, metrics):
    groups = ("actor", "critic/advantages", "response_length", "timing_s", "perf", "global_seqlen")
    names = ["critic/score/mean", *(f"{groups[index % 6]}/metric_{index}" for index in range(1, metrics))]
    line = "\x1b[36m(TaskRunner pid=88)\x1b[0m step:{} - " + " - ".join(f"{name}:{{:.3f}}" for name in names) + "\n"
    luck = random.Random(0)
    with path.open("w") as file:
        for step in range(1, steps + 1):
            file.write(line.format(step, *(100 * luck.random() for _ in names)))
    return path
