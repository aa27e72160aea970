about: RLinf's demo conversion, as a GPU job
trains: false
keys:
  cluster: ucr-hpcc
  task:
    about: The ManiSkill task.
    default: PickCube-v1
  repo:
    about: The RLinf checkout on the cluster.
    default: ~/RLinf
  venv:
    about: The virtual environment on the cluster.
    default: "{{repo}}/.venv"
  trajectories:
    about: ManiSkill's .h5 file of demonstrations, on the cluster.
    default: "~/.maniskill/demos/{{task}}/motionplanning/trajectory.h5"
    required: true
  script:
    about: Your converter on the cluster, which writes the demo buffer. Empty only replays with ManiSkill's own tool.
  demos:
    about: Where the converter writes the demo buffer.
    default: "{{repo}}/demos"
    required: true
  input_flag:
    about: The converter's flag for the trajectories.
    default: --traj-path
  output_flag:
    about: The converter's flag for the demo buffer.
    default: --output-dir
  obs_mode:
    about: The observations that a replay records.
    default: rgb
  name:
    about: The job's name.
    default: "demos-{{id}}"
  time:
    about: The time limit, as 24h, 90m or 1-00:00:00.
    type: time
    default: 2h
    required: true
  gpu:
    about: The GPU model. Empty takes any.
  gpus:
    about: How many GPUs.
    type: count
    default: 1
  gres:
    about: The request for GPUs.
    default: ["gpu:{{gpu}}:{{gpus}}", "gpu:{{gpus}}"]
  cpus:
    about: How many cores.
    type: count
    default: 8
  memory:
    about: The memory.
    default: 32G
  partition:
    about: The partition.
    default: gpu
  args:
    about: More arguments for the converter or the replay.
    type: words
folder: "{{repo}}"
job_name: "{{name}}"
command:
  - sbatch --parsable {{job_script}}
  - "{{script}}"
  - "{{input_flag}} {{trajectories}} if script"
  - "{{output_flag}} {{demos}} if script"
  - -m mani_skill.trajectory.replay_trajectory --traj-path {{trajectories}} --sim-backend gpu if not script
  - --use-first-env-state --save-traj if not script
  - --obs-mode {{obs_mode}} if not script
  - "{{args...}}"
script_path: "{{repo}}/logs/{{name}}/job-{{id}}.sbatch"
script: |
  #!/bin/bash
  #SBATCH --job-name={{name}}
  #SBATCH --partition={{partition}}
  #SBATCH --gres={{gres}}
  #SBATCH --cpus-per-task={{cpus}}
  #SBATCH --mem={{memory}}
  #SBATCH --time={{time.slurm}}
  set -euo pipefail
  repo={{repo}}
  venv={{venv}}
  export PYTHONPATH=$repo${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1 PATH=$venv/bin:$PATH
  echo "CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-none}"
  if [[ -z ${SLURM_JOB_ID:-} || ${CUDA_VISIBLE_DEVICES:-NoDevFiles} == NoDevFiles ]]; then
    echo "RuntimeError: no CUDA-capable device is detected, and ManiSkill needs a GPU job" >&2
    exit 1
  fi
  exec python "$@"
rules:
  needs-gpu:
    require: gpus >= 1 and gres ~ gpu and not cluster.plain
    message: ManiSkill needs a GPU with Vulkan, so it runs only in a Slurm job that has one.
  gpu-backend:
    require: args !~ (sim[-_]backend|(^|\s)-b)\W*(physx_)?cpu
    message: ManiSkill needs sim_backend "gpu". Remove that argument.
  replay-only:
    prefer: true
    require: script
    message: This replays the trajectories into a new .h5 file beside them. To get a demo buffer, name your converter with script=.
lints:
  script:
    kind: script
    path: "{{job_script}}"
  venv:
    kind: exists
    path: "{{venv}}/bin/python"
    message: Name the environment with venv=.
  converter:
    kind: exists
    path: "{{script}}"
    message: Name the converter with script=.
  trajectories:
    kind: exists
    path: "{{trajectories}}"
    message: Name the file with trajectories=, or fetch it with mani_skill.utils.download_demo.
  new-buffer:
    kind: missing
    path: "{{demos}}/trajectory_index.json if script"
    message: A demo buffer is there already. Name a new folder with demos=.
results:
  demo-buffer:
    kind: demo-buffer
    path: "{{demos}} if script"
artifacts: ["{{demos}} if script", "{{trajectories}}"]
