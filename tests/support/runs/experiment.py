"""A SkyRL experiment folder, as the launcher leaves it."""

import json
import struct

from tests.support.texts import logs

SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]


def export(root, job, step):
    policy = root / job / "exports" / f"global_step_{step}" / "policy"
    policy.mkdir(parents=True)
    for shard in SHARDS:
        header = json.dumps({shard: {"dtype": "U8", "shape": [64], "data_offsets": [0, 64]}}).encode()
        (policy / shard).write_bytes(struct.pack("<Q", len(header)) + header + bytes(64))
    (policy / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": dict(zip(SHARDS, SHARDS, strict=True))})
    )
    return policy


def experiment(root, rewards, exported, job="job-a", arguments=("trainer.hf_save_interval=5",)):
    for folder in ("configs", "logs", "exports"):
        (root / folder).mkdir(parents=True)
    (root / "configs" / f"{job}_rl_config.json").write_text(
        json.dumps({"job_name": job, "skyrl_hydra_args": arguments})
    )
    (root / "logs" / f"{job}_99.out").write_text(logs.skyrl(rewards))
    return {step: export(root, job, step) for step in exported}
