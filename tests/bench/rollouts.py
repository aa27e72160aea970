"""The first page of a step's rollouts, among many on a far-away cluster, from outside."""

import random
import re
import shutil
import statistics

import yaml

from tests.bench.console import RLCONSOLE, RUNS
from tests.bench.scale import ROUND_TRIP
from tests.bench.tools.terminal import Program, tree_usage
from tests.support.runs import dumps
from tests.support.servers.relay import Relay
from tests.support.sites.lab import Cluster

TOTAL_BYTES = 2e9
ROLLOUTS = 1024
GROUP = 8
VERL_LOG = "Dumped generations to rollouts/1.jsonl\nstep:1 - critic/score/mean:0.5 - actor/entropy:1\n"
TRL_LOG = "{'loss': 0.1, 'reward': 0.5, 'reward_std': 0.1, 'epoch': 0.1}\nSaving model checkpoint to out/checkpoint-1\n"


def _said(words):
    """Texts in which a few words are common, so that they compress about as prose does."""
    luck = random.Random(0)
    known = ["".join(luck.choices("etaoinshrdlucmfw", k=luck.randint(2, 9))) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, len(known) + 1)]
    for index in range(ROLLOUTS):
        yield f"Problem {index // GROUP}", " ".join(luck.choices(known, weights, k=words)), luck.random()


def _json_lines(folder):
    rows = [{"input": prompt, "output": response, "score": reward} for prompt, response, reward in _said(3000)]
    return dumps.write_lines(folder / "rollouts" / "1.jsonl", rows), "{}.jsonl"


def _parquet(folder):
    rows = [{"prompt": prompt, "completion": response, "right": reward} for prompt, response, reward in _said(600)]
    name = "completions_{:05}.parquet"
    return dumps.write_parquet(folder / "out" / "completions" / name.format(1), rows), name


def _behind(relay, cluster, config):
    ssh = (cluster.lab / "ssh_config").read_text()
    (config / "cluster_configs").mkdir(parents=True)
    far = f"Port {relay.port}\n  HostKeyAlias [127.0.0.1]:{relay.target}"
    (config / "ssh").write_text(ssh.replace(f"Port {relay.target}", far))
    settings = {"host": cluster.name, "ssh_config": str(config / "ssh")}
    (config / "cluster_configs" / "far.yaml").write_text(yaml.safe_dump(settings))


def _first_page(config, name, sshd):
    """Its seconds, and the megabytes that it adds here and on the cluster."""
    with Program([*RLCONSOLE, "--config", str(config)]) as console:
        console.seconds_until("0.500")
        console.seconds_until(name, keys=f"/{name}\r")
        console.wait(6)  # the cache may know an earlier job, whose reward is drawn before this one's log is read
        before = console.usage()[1] + tree_usage(sshd)[1]
        seconds = console.seconds_until("Problem 1", keys="F")
        return seconds, console.usage()[1] + tree_usage(sshd)[1] - before


def measure(work):
    cluster = Cluster(work / "lab", "beta", "openssh")
    port = re.findall(r"Port (\d+)", (cluster.lab / "ssh_config").read_text())[1]
    sshd = int((cluster.lab / f"{cluster.name}-sshd.pid").read_text())
    with Relay(int(port), ROUND_TRIP) as relay:
        _behind(relay, cluster, work / "laptop")
        for form, log, write in (("JSON lines", VERL_LOG, _json_lines), ("Parquet", TRL_LOG, _parquet)):
            first, name = write(cluster.folder)
            size = first.stat().st_size
            for step in range(2, int(TOTAL_BYTES / size) + 2):
                shutil.copy(first, first.with_name(name.format(step)))
            job = cluster.submit(first.parent.name, prints=log)
            cluster.wait_for(job, "RUNNING")
            results = [_first_page(work / "laptop", first.parent.name, sshd) for _ in range(RUNS)]
            cluster.clear()
            shutil.rmtree(first.parent)
            seconds, megabytes = map(statistics.median, zip(*results, strict=True))
            what = f"The first page of {ROLLOUTS:,} rollouts ({size / 1e6:.0f} MB) in 2 GB of {form}, 150 ms away"
            figure = f"{seconds:.2f} s and {megabytes:.0f} MB more, with the probe's"
            yield what, figure, "1.5 s and 30 MB", seconds <= 1.5 and megabytes <= 30
