keys:
  cluster:
    about: The cluster. The only one that fits is taken if none is named.
  purpose:
    about: A real run has W&B and 24 hours. The others allow four hours or less.
    default: real
    choices: [real, smoke, startup, probe, debug]
  retries:
    about: How often to submit it again after a failure that is not its fault. At most 5.
    type: count
    default: 0
first_keys: [script, task, config, gpu, gpus, purpose, time, seed, cluster]
script_path: "~/.local/state/rlconsole/scripts/{{id}}/job.sbatch"
job_pattern: '(?:Submitted batch job |(?i:job[ _]?id)[:=] *)(\d+)'
log_pattern: '(?i:log(?: file)?)[:=] *(/\S+)'
