"""A correct job script, and one with every mistake that the lint knows."""

CORRECT = """#!/bin/bash
#SBATCH --gres=gpu:a100:2
set -euo pipefail
# Don't use ls -d global_step_* | sort -n here.
latest=$(ls -d "$RUN"/global_step_* 2>/dev/null | sort -V | tail -1 || true)
status=0
python train.py --config-name maniskill_sac env.sim_backend=gpu || status=$?
if [[ $status -eq 143 && ! -e "$RUN/STOP" ]]; then
    sbatch "$0"
fi
"""
BROKEN = (
    CORRECT.replace("#SBATCH", "##SBATCH")
    .replace("-V | tail -1 || true", "-n | tail -1")
    .replace(' && ! -e "$RUN/STOP"', "")
    .replace("=gpu ", "=cpu ")
)
