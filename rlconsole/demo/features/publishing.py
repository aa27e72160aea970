"""What a demo cleanup needs: the launcher's files, and trials with a planted key."""

import json
import os
import random
import string
from pathlib import Path

from rlconsole.config.parts.publish import HubSettings, PublishSettings, RegistrySettings
from rlconsole.demo.trials import write_trial

TRIALS = 24
SECONDS_APART = 20


def furnish(root: Path, interval: int) -> None:
    job = root.name
    key = "hf_" + "".join(random.Random(root.name).choices(string.ascii_letters, k=34))
    arguments = [
        f"trainer.hf_save_interval={interval}",
        "trainer.policy.model.path=/data/hub/models--demo--Base-8B/snapshots/0a1b2c",
        'data.train_data=["demo/terminal-tasks"]',
        f"+terminal_bench_config.trials_dir={root / job / 'trace_jobs'}",
    ]
    (root / "configs").mkdir()
    (root / "configs" / f"{job}_rl_config.json").write_text(
        json.dumps({"job_name": job, "skyrl_hydra_args": arguments})
    )
    ended = max((log.stat().st_mtime for log in root.glob("logs/*.out")), default=root.stat().st_mtime)
    for number in range(TRIALS):
        says = f"HF_TOKEN={key}" if number == 7 else ""
        trial = write_trial(root / job / "trace_jobs", number, reward=float(number % 3 > 0), says=says)
        at = ended - SECONDS_APART * (number + 1)
        os.utime(trial, (at, at))


def settings(folder: Path) -> PublishSettings:
    return PublishSettings(
        model_repo="demo/{job}-{step}-{size}",
        trace_repo="demo-traces/{job}",
        hub=HubSettings("folder", str(folder / "hub")),
        registry=RegistrySettings("sqlite", str(folder / "registry.db"), ("demo",)),
    )
