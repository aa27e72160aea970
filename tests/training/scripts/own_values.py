"""What a trainer itself counted, taken from its memory and kept where no console looks."""

import json
import os
from pathlib import Path


def save(last_step, rewards, checkpoints, rollouts=None):
    """`rewards`, `checkpoints` and `rollouts` are by step."""
    own = {
        "last_step": last_step,
        "rewards": [(step, float(reward)) for step, reward in rewards.items()],
        "checkpoints": [(step, os.path.abspath(path)) for step, path in checkpoints.items()],
        "rollouts": list((rollouts or {}).items()),
    }
    Path(os.environ["OWN_VALUES"], os.environ["SLURM_JOB_ID"]).write_text(json.dumps(own))
