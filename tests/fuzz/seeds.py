"""Sound inputs, where the other tests have no generator for them."""

from rlconsole.demo.files import _field as field
from rlconsole.demo.files import _items as items
from tests.support.texts import logs, trainer_logs

SLURM = {
    **dict.fromkeys(("JobID", "JobIDRaw"), "12"),
    **dict.fromkeys(("Name", "JobName", "Partition", "Account", "QOS", "UserName", "User", "SLUID", "FailedNode"), "a"),
    **dict.fromkeys(("SubmitTime", "StartTime", "EndTime", "Submit", "Start", "End"), "1700000000"),
    **dict.fromkeys(("tres-alloc", "tres-per-job", "tres-per-node", "AllocTRES", "ReqTRES"), "cpu=4,gres/gpu:a100=2"),
    **dict.fromkeys(("BatchFlag", "RestartCnt", "Restarts", "TimelimitRaw", "exit_code"), "1"),
    **dict.fromkeys(("StdOut", "StdErr", "WorkDir", "Command"), "/work/%x-%4j.out"),
    "JobArrayID": "10_2",
    "State": "FAILED",
    "Reason": "None",
    "NodeList": "g[01-04]",
    "BatchHost": "g01",
    "TimeLimit": "1-00:00:00",
    "Dependency": "afterany:9(unfulfilled)",
    "ExitCode": "1:0",
    "SubmitLine": "sbatch -d afterany:9 -o out run.sh",
}
BATCH = ['#!/bin/sh\n#SBATCH -o "a %x-%3j.out" # why\n#SBATCH --error=%A_%a.%N\nsrun x\n', "sbatch -J x -o %j.log a.sh"]


def _log(step, start=""):
    ending = logs.traceback("torch.OutOfMemoryError: CUDA out of memory") + (
        "wandb: View run at https://wandb.ai/a/b/runs/c\n[rank0]: ERROR 06-01 10:15:02 [core.py:1] ValueError: x\n"
        "slurmstepd: error: *** JOB 1 ON g1 CANCELLED AT 2026-06-01T10:15:02 DUE TO TIME LIMIT ***\n"
    )
    return start + step(1, 0.25) + step(2, 0.5) + ending + step(3, 0.75)


_SKYRL = "Total steps: 80\nResuming from global_step: 2\ntrainer.hf_save_interval=5 max_staleness_steps=4 /a/12-logs\n"
LOGS = {
    "skyrl": [_log(shape, _SKYRL) for shape in (logs.mirror, logs.block, logs.plain)] + [_log(trainer_logs.skyrl_row)],
    "verl": [_log(trainer_logs.verl, "Total training steps: 9\n"), _log(trainer_logs.verl_row)],
    "rsl_rl": [
        _log(logs.rsl_rl, logs.run_folder("2026-03-30_22-10-27_a") + "Building 8 worlds --task a reset cache\n")
    ],
    "terra": [_log(lambda step, _: f"{trainer_logs.terra_bar(step)}\nSteps/s: 5.5\n", "Loaded 6 maps from a\n")],
    "rlinf": [_log(trainer_logs.rlinf), _log(trainer_logs.rlinf_bar)],
    "nemo_rl": [_log(trainer_logs.nemo, "'max_num_steps': 50\n"), _log(trainer_logs.controller)],
}
WANDB = [
    field(2, items(1, {"train/update": 1, "_timestamp": 1e9, "reward": {"a": 0.5}}) + field(2, b"\x08\x07")),
    field(2, items(1, {"env/return": 1, "_step": 3})),
    field(7, field(2, b"\x08\x07") + items(3, {"gpu.0.gpu": 50, "memory_percent": 5})),
    field(17, field(4, items(1, {"lr": 1})) + field(8, b"name") + field(10, b"tag")),
    field(26, field(1, b"Linux") + field(5, b"--seed") + field(9, field(2, b"abc")) + field(21, b"\x08\x07")),
]
CONFIG = """
version: 1
theme: dark
history_days: 3
keys: {quit: [Q]}
labels: {signal: KILLED}
health: {stall_seconds: 600, ignore: [disk]}
report: {full: 'full_\\w+'}
commands: {top: {key: T, run: [echo, "{job}"]}}
alerts:
  webhooks: [{url_variable: HOOK, format: slack}]
  rules: [{name: low, metric: reward, below: 0.1, steps: 3}]
ledger: {path: ~/ledger, columns: {job: Ticket}}
results: {benchmark: {command: [echo, "{checkpoint}"]}}
publish:
  model_repo: "acme/{job}-{step}-{size}"
  hub: {kind: folder, path: ~/hub}
  registry: {kind: sqlite, path: ~/registry.db}
"""
HOST = (
    "host: a\nscheduler: none\npoll_seconds: 5\nprocesses: {match: ['train (?P<run>\\w+)'], log: '{run}.log', gpus: 2}"
)
TRAINER = """
marker: "update "
step: 'update (\\d+)/'
total: 'update \\d+/(\\d+)'
reward: return
lines: 1
metrics: {seconds: 'took ([\\d.]+)s'}
seconds: seconds
stages: {environment: environment ready}
ready: environment
"""
SCRIPT = """#!/bin/bash -e
again() { [ -f stop ] || sbatch "$0"; }
trap 'again; exit 143' TERM
names=(a "$(ls *.pt)" `date +%s`)
for one in "${names[@]}"; do case $one in a|b) continue ;; *) (( n += 1 )) ;; esac; done
while read -r line; do echo $'a\\n' "$line" >&2; done < <(ls global_step_* | sort -t_ -k3 -n) <<-END
	text
	END
"""
OVERRIDES = r"+cluster.component_placement.actor=1 ~actor.seed cluster={component_placement:{env\,a:[0,'b']}} a,b=1"
JOURNAL = [
    {"version": 1, "at": 1.5, "event": event, **fields}
    for event, fields in [
        ("begin", {"folder": "/a", "host": "h", "job": "a", "cluster": "", "logs": [], "intentions": {"scan": "b"}}),
        ("step", {"name": "delete", "status": "running", "detail": "a"}),
        ("remember", {"key": "a", "value": 1}),
        ("verified", {"artifacts": {"weights": {"state": "present", "detail": "", "url": ""}}, "complete": True}),
        ("answer", {"id": "1f"}),
        ("question", {"kind": "delete", "title": "Delete?", "lines": ["a"], "typed": "a", "id": "2f"}),
    ]
]
LAUNCH = "python -m skyrl_train.main a.b=1 +a.c='x y=2' data=['/a','/b'] lr=1e-6 k={a: 1, b: [2]} a=group n=null"
SECRETS = [
    f"export HF_TOKEN=hf_{'a1' * 17} --api-key {'b2' * 16} Bearer {'c3' * 16} https://me:{'d4' * 5}@example.org/\n",
    f'{{"password": "{"e5" * 6}"}}\napi_key:\n  # why\n  {"f6" * 9}\n\x1b[1meyJ{"a" * 9}.{"b" * 9}.{"c" * 9}\x1b[0m',
    "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("RSA PRIVATE KEY", "A1" * 32),
]
