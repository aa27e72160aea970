"""A finished SkyRL run with keys planted in it, and the configuration that publishes it."""

import io
import json
import random
import struct

import pyarrow.parquet
import yaml

from rlconsole.demo.trials import write_trial
from tests.support.runs.experiment import SHARDS, experiment
from tests.support.texts import logs

BASE, DATASET = "acme/Base-8B", "acme/tasks"
FLAGS = ("--base-model", BASE, "--dataset", DATASET)
KEYS = {"trace": "sk-" + "Tr4ce" * 6, "log": "ghp_" + "L0g" * 12, "config": "dtn_" + "c0nf" * 10}
WANDB = "https://wandb.example/acme/rl/runs/abc123"
REWARDS = [0.9 if step == 10 else 0.1 for step in range(1, 21)]
TOKENIZER = json.dumps({"model": {"vocab": {"eyJhbGciOiJIUzI1NiJ9": 1, "password": 2}}, "eos_token": "<|im_end|>"})


class FinishedRun:
    def __init__(self, parent, job="job-a", trials=7, shard_bytes=1000):
        self.job, self.root = job, parent / job
        self.model, self.dataset = f"acme/{job}-10-8B", f"acme-traces/{job}"
        self.trials, self.log = self.root / job / "trace_jobs", self.root / "logs" / f"{job}_99.out"
        arguments = [
            "trainer.hf_save_interval=5",
            "trainer.policy.model.path=/data/hub/models--acme--Base-8B/snapshots/0a1b2c",
            f'data.train_data=["{DATASET}"]',
            f"+terminal_bench_config.trials_dir={self.trials}",
            f"+terminal_bench_config.api_key={KEYS['config']}",
        ]
        self.exports = experiment(self.root, REWARDS, (5, 10, 15, 20), job, arguments)
        self.policy = self.exports[10]
        for shard in SHARDS:
            header = json.dumps({shard: {"dtype": "U8", "shape": [shard_bytes], "data_offsets": [0, shard_bytes]}})
            data = random.Random(shard).randbytes(shard_bytes)
            (self.policy / shard).write_bytes(struct.pack("<Q", len(header)) + header.encode() + data)
        for policy in self.exports.values():
            (policy / "config.json").write_text('{"model_type": "qwen3"}')
            (policy / "tokenizer.json").write_text(TOKENIZER)
        start = f"wandb: View run at {WANDB}\ncloning with {KEYS['log']}\n"
        self.log.write_text(start + logs.skyrl(REWARDS))
        for number in range(trials):
            write_trial(self.trials, number, says=f"key {KEYS['trace']}" * (number == 2))


def configure(folder, **more):
    publish = {"model_repo": "acme/{job}-{step}-{size}", "trace_repo": "acme-traces/{job}", **more}
    (folder / "config.yaml").write_text(yaml.safe_dump({"publish": publish}))


def tree(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def rows(files):
    shards = (io.BytesIO(files[name]) for name in sorted(files) if name.endswith(".parquet"))
    return [row for shard in shards for row in pyarrow.parquet.read_table(shard).to_pylist()]


def leaked(*repos):
    text = repr(repos) + repr([rows(files) for files in repos])
    return [place for place, key in KEYS.items() if key in text]
