about: Any batch script
hosts: any
first_keys: [script, task, worlds, gpu, gpus, purpose, time, seed, cluster]
keys:
  script:
    about: The script. A file here is copied to the cluster. cluster:PATH names one that is already there.
    type: file
    required: true
  folder:
    about: Where it runs, on the cluster. The default is this folder on a login node, and else your home.
    default: [. if cluster.here, "~"]
  name:
    about: The job's name. Empty leaves the script's own.
  time:
    about: The time limit. Empty leaves the script's own.
    type: time
  gpu:
    about: The GPU model. Empty leaves the script's own request.
  gpus:
    about: How many GPUs.
    type: count
    default: 1 if gpu
  partition:
    about: The partition.
  task:
    about: Given to the script as TASK.
  worlds:
    about: Given to the script as NUM_WORLDS.
    type: count
  seed:
    about: Given to the script as SEED.
    type: count
  checkpoint:
    about: Given to the script as CHECKPOINT.
  finalists:
    about: The sweep repeats finalists, so it may have several seeds.
    type: switch
    default: "no"
  options:
    about: More options for sbatch.
    type: words
  args:
    about: The script's arguments.
    type: words
folder: "{{folder}}"
env:
  TASK: "{{task}}"
  NUM_WORLDS: "{{worlds}}"
  SEED: "{{seed}}"
  CHECKPOINT: "{{checkpoint}}"
job_name: "{{name}}"
command:
  - sbatch --parsable if not cluster.plain
  - --job-name={{name}} if not cluster.plain
  - --time={{time.slurm}} if not cluster.plain
  - --gpus={{gpu}}:{{gpus}} if not cluster.plain
  - --gpus={{gpus}} if not cluster.plain and not gpu
  - --partition={{partition}} if not cluster.plain
  - "{{options...}} if not cluster.plain"
  - timeout {{time}} if cluster.plain
  - bash if cluster.plain
  - "{{script}}"
  - "{{args...}}"
rules:
  real-run-24h:
    prefer: true
    when: purpose = real and time
    require: time > 4h
    message: "{{time}} is short for a real run. Say so with purpose=smoke, startup, probe or debug."
  real-run-wandb:
    prefer: true
    when: purpose = real
    require: env.WANDB_MODE != disabled|offline
    message: "WANDB_MODE is {{env.WANDB_MODE}}, so this real run will not be in W&B."
  one-seed:
    across: [seed]
    when: sweep.seed > 1
    require: finalists
    message: An exploratory sweep does not repeat a config with several seeds. Vary the config, or pass finalists=yes.
  slurm-options:
    prefer: true
    when: cluster.plain
    require: not gpu and not gpus and not partition and not options
    message: A plain host has no scheduler, so gpu, gpus, partition and options do nothing. Choose GPUs with env.CUDA_VISIBLE_DEVICES.
lints:
  script:
    kind: script
    path: "{{script}}"
  reads-checkpoint:
    kind: present
    path: "{{script}} if checkpoint"
    pattern: \$\{?CHECKPOINT\b
    message: "It never reads $CHECKPOINT, so it would not start from {{checkpoint}}. Clear checkpoint=, and put the trainer's own flag in args."
