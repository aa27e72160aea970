based_on: _training
about: Terra's PPO on four GPUs
keys:
  cluster: euler
  seed:
    matches: seed
  config:
    about: The training preset, mixed-agent ones too.
    default: solo_excavator
    required: true
    matches: [config_name, config]
  gpu:
    about: The GPU model.
    default: rtx_4090
  gpus:
    about: How many GPUs.
    type: count
    default: 4
    matches: num_devices
  num_envs_per_device:
    about: Environments on each GPU.
    type: count
    default: 1024
    matches: num_envs_per_device
  num_steps:
    about: Steps in a rollout.
    type: count
    default: 32
    matches: num_steps
  update_epochs:
    about: Epochs in an update.
    type: count
    default: 2
    matches: update_epochs
  num_minibatches:
    about: Minibatches in an epoch.
    type: count
    default: 16
    matches: num_minibatches
  total_timesteps:
    about: Timesteps in all.
    type: count
    default: 50000000000
    matches: total_timesteps
  log_train_interval:
    about: Updates between training logs.
    type: count
    default: 1
    matches: log_train_interval
  log_eval_interval:
    about: Updates between evaluations.
    type: count
    default: 100
    matches: log_eval_interval
  checkpoint_interval:
    about: Updates between checkpoints.
    type: count
    default: 100
    matches: checkpoint_interval
  eval_episodes:
    about: Episodes in an evaluation.
    type: count
    default: 100
    matches: eval_episodes
  lr:
    about: The learning rate. Empty leaves the trainer's own.
    type: number
    matches: lr
  agent_types:
    about: Agent types, as (0,2). Empty leaves the preset's.
    matches: agent_types_override
  action_types:
    about: Action types, as (0,1). Empty leaves the preset's.
    matches: action_types_override
  backfill:
    about: Backfill the terminal reward.
    type: switch
    default: "no"
  name:
    about: The job's name.
    default: "terra-{{config}}-{{id}}"
  partition:
    about: The partition.
    default: [gpu.4h if time <= 4h, gpu.24h if time <= 24h, gpuhe.120h]
  baselines:
    about: The terra-baselines checkout here.
    type: folder
    default: .
  terra:
    about: The terra checkout here.
    type: folder
    default: "{{baselines}}/../terra"
  files:
    about: Uncommitted files to send, as patterns such as terra/terra/*.py. Empty sends every changed tracked file.
    type: words
  python:
    about: What runs the CPU gates here.
    type: words
    default: python3
  workspace:
    about: Where the code goes on the cluster.
    default: "~/terra-runs/{{id}}"
  shared:
    about: The workspace is a shared checkout, which gets only the changed files.
    type: switch
    default: "no"
  venv:
    about: The virtual environment on the cluster.
    default: ~/terra-venv
  dataset:
    about: DATASET_PATH on the cluster.
    default: ~/terra_data/train
  dataset_size:
    about: DATASET_SIZE.
    type: count
    default: 600
  entity:
    about: The W&B entity. Empty leaves your own.
    default: "{{shell.WANDB_ENTITY}}"
  project:
    about: The W&B project.
    default: mixed-agents
folder: "{{workspace}}/terra-baselines"
env:
  DATASET_PATH: "{{dataset}}"
  DATASET_SIZE: "{{dataset_size}}"
  WANDB_ENTITY: "{{entity}}"
  WANDB_PROJECT: "{{project}}"
  WANDB_DIR: "{{workspace}}"
  XLA_PYTHON_CLIENT_PREALLOCATE: "false"
job_name: "{{name}}"
command:
  - sbatch --parsable --job-name={{name}} --ntasks=1 --cpus-per-task=4 --mem-per-cpu=8G --time={{time.slurm}}
  - --gpus={{gpu}}:{{gpus}}
  - --gpus={{gpus}} if not gpu
  - --partition={{partition}}
  - --output {{workspace}}/logs/slurm-%j.out
  - "{{job_script}} train_mixed.py --config {{config}} --num_devices {{gpus}}"
  - --num_envs_per_device {{num_envs_per_device}}
  - --num_steps {{num_steps}}
  - --update_epochs {{update_epochs}}
  - --num_minibatches {{num_minibatches}}
  - --total_timesteps {{total_timesteps}}
  - --log_train_interval {{log_train_interval}}
  - --log_eval_interval {{log_eval_interval}}
  - --checkpoint_interval {{checkpoint_interval}}
  - --eval_episodes {{eval_episodes}}
  - --seed {{seed}}
  - --lr {{lr}}
  - --agent_types {{agent_types}}
  - --action_types {{action_types}}
  - --backfill_terminal_reward if backfill
  - --resume_from {{checkpoint}}
  - "{{args...}}"
makes: "{{workspace}}/logs"
script_path: "{{workspace}}/job-{{id}}.sbatch"
script: |
  #!/bin/bash
  set -euo pipefail
  workspace={{workspace}}
  venv={{venv}}
  python=$venv/bin/python
  export PYTHONPATH=$workspace/terra:$workspace/terra-baselines PYTHONUNBUFFERED=1

  gate() {
    local said status=0
    said=$(JAX_PLATFORMS=cpu "$python" scripts/validation/validate_edge_mask_changes.py --case "$@" 2>&1) || status=$?
    echo "$said"
    if ((status)) || ! grep -qw PASS <<<"$said" || grep -qE '^FAIL(ED)?\b' <<<"$said" ||
      [[ ${said#*PASS} == *"Traceback (most recent call last)"* ]]; then
      echo "RuntimeError: the gate $1 did not pass (exit status $status)" >&2
      exit 1
    fi
  }
  (
    module load stack/2024-06 python/3.12.8
    gate ppo-mask
    gate terminal-backfill
    gate model-policy
    gate state-action-mask --disable-jit
    gate synthetic-env-action-mask --agent-types "(0,)" --action-types "(0,)" --disable-jit
  )

  module load stack/2024-06 cuda/12.1.1
  module load eth_proxy
  for library in cudnn cuda_cupti cublas cuda_nvrtc; do
    for folder in "$venv"/lib/python*/site-packages/nvidia/$library/lib; do
      export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    done
  done

  "$python" - {{gpus}} <<'PYTHON'
  import sys
  import jax
  devices = jax.devices()
  print("Training JAX devices:", devices)
  if sum(device.platform != "cpu" for device in devices) < int(sys.argv[1]):
      sys.exit(f"RuntimeError: the preflight found fewer than {sys.argv[1]} CUDA-capable devices")
  PYTHON

  exec "$python" "$@"
rules:
  four-gpus:
    require: gpus >= 4
    message: "Terra trains on four GPUs, and its preflight exits below that. This asks for {{gpus}}."
  no-host-devices:
    require: env.XLA_FLAGS !~ xla_force_host_platform_device_count and env.JAX_PLATFORMS != cpu
    message: XLA_FLAGS=--xla_force_host_platform_device_count and JAX_PLATFORMS=cpu are for CPU checks only. Unset them.
  own-flags:
    require: args !~ --(config|num_devices|seed|backfill_terminal_reward|resume_from)\b
    message: The config, devices, seed, backfill and checkpoint have keys, which the rules check. Take them out of args.
  shared-workspace:
    when: shared
    require: given.workspace
    message: shared=yes needs workspace= to name the shared checkout's parent folder.
checks:
  py-compile:
    folder: "{{baselines}}"
    when: changed.python
    env: &cpu
      JAX_PLATFORMS: cpu
      PYTHONPATH: "{{terra}}:{{baselines}}"
    command:
      - &modules bash -c 'type module >/dev/null 2>&1 && module load stack/2024-06 python/3.12.8; exec "$@"' - if cluster.here
      - "{{python...}} -m py_compile {{changed.python...}}"
  ppo-mask:
    folder: "{{baselines}}"
    env: *cpu
    command:
      - *modules
      - '{{python...}} scripts/validation/validate_edge_mask_changes.py --case ppo-mask'
    prints: \bPASS\b
  terminal-backfill:
    folder: "{{baselines}}"
    env: *cpu
    command:
      - *modules
      - '{{python...}} scripts/validation/validate_edge_mask_changes.py --case terminal-backfill'
    prints: \bPASS\b
  model-policy:
    folder: "{{baselines}}"
    env: *cpu
    command:
      - *modules
      - '{{python...}} scripts/validation/validate_edge_mask_changes.py --case model-policy'
    prints: \bPASS\b
  state-action-mask:
    folder: "{{baselines}}"
    env: *cpu
    command:
      - *modules
      - '{{python...}} scripts/validation/validate_edge_mask_changes.py --case state-action-mask --disable-jit'
    prints: \bPASS\b
  synthetic-env-action-mask:
    folder: "{{baselines}}"
    env: *cpu
    command:
      - *modules
      - '{{python...}} scripts/validation/validate_edge_mask_changes.py --case synthetic-env-action-mask --agent-types "(0,)" --action-types "(0,)" --disable-jit'
    prints: \bPASS\b
lints:
  venv:
    kind: exists
    path: "{{venv}}/bin/python"
    message: Name the environment with venv=.
  dataset:
    kind: exists
    path: "{{env.DATASET_PATH}}"
    message: Name the maps with dataset=.
code:
  trees:
    terra: "{{terra}}"
    terra-baselines: "{{baselines}}"
  files: "{{files...}}"
  sync_to: "{{workspace}}"
  shared: shared
  compare: "*"
artifacts: "{{workspace}}/terra-baselines/checkpoints"
checkpoints: "{{workspace}}/terra-baselines/checkpoints if not shared"
contract: terra
expect:
  gpus: "{{gpus}}"
  project: "{{env.WANDB_PROJECT}} if env.WANDB_MODE = online"
  maps: "{{env.DATASET_SIZE}} if config = solo_excavator"
  dataset: foundations_real_ring if config = solo_excavator
  parameters: 472457 if config = solo_excavator and not args and agent_types = |(0,) and action_types = |(0,)
  environments_per_device: "{{num_envs_per_device}}"
  environments: "{{num_envs_per_device*gpus}}"
  steps: "{{num_steps}}"
  timesteps: "{{total_timesteps}}"
  updates: 95367|381469 if total_timesteps = 50000000000 and num_steps = 32 and num_envs_per_device = 1024 and gpus = 4
effective:
  agent_types_override|agent_types|Agent types: ["{{agent_types}}", "(0,) if config = solo_excavator"]
  action_types_override|action_types: ["{{action_types}}", "(0,) if config = solo_excavator"]
  summary.agents/num_agents: 1 if config = solo_excavator and not agent_types or agent_types = (0,)
  metadata.gpu: "{{gpu}}"
  metadata.gpu_count: "{{gpus}}"
  maps_path: foundations_real_ring if config = solo_excavator
  max_steps: 550 if config = solo_excavator
  lr|Learning rate: ["{{lr}}", 0.0003]
  gamma: 0.9984
  gae_lambda: 0.95
  clip_eps: 0.2
  ent_coef: 0.06
  vf_coef: 2.0
  max_grad_norm: 0.5
  ent_schedule_start: 0.15
  ent_schedule_end: 0.005
  ent_schedule_steps: 9500
  dump_bonus_mult: 0.5 if config = solo_excavator
  excavator_relocate_dumped_mult: 1.5 if config = solo_excavator
  excavator_relocate_dug_dirt_mult: 1.5 if config = solo_excavator
  backfill_terminal_reward: "{{backfill}}"
