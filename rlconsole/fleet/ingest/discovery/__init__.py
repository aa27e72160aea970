"""Finds the files that a trainer writes besides Slurm's logs."""

from rlconsole.fleet.ingest.discovery.in_folders import METRIC_FILES, WANDB_RUNS, in_folder, record_files
from rlconsole.fleet.ingest.discovery.logs import StepLogs, driver_logs, job_order, streams

__all__ = ["METRIC_FILES", "WANDB_RUNS", "StepLogs", "driver_logs", "in_folder", "job_order", "record_files", "streams"]
