based_on: _training
runs_on: launcher
first_keys: [task, worlds, gpu, gpus, purpose, time, seed, cluster]
keys:
  cluster: euler
  task:
    about: The task.
    default: m445_excavation_shared_turn_w_cabin
    required: true
  worlds:
    about: How many worlds.
    type: count
    default: 40000 if task ~ fee_excavation
  gpu:
    about: The GPU model.
    default: rtx_4090
  gpus:
    about: How many GPUs.
    type: count
    default: 1
  worktree:
    about: The worktree whose code and launchers are used.
    type: folder
    default: .
  normalization:
    about: Empirical normalization. Shared-turn tasks run without it.
    type: switch
    default: [no if task ~ shared_turn, "yes"]
  project:
    about: The W&B project.
    default: moleworks_newton
  alias:
    about: The experiment alias that the log must show.
  diagnostics:
    about: The diagnostic flags that the log must show.
  scalars:
    about: Diagnostic scalars that must appear, with spaces between them.
    type: words
  compare_code:
    about: Compare the changed files with the job's snapshot.
    type: switch
    default: [no if env.MOLEWORKS_SKIP_CODE_SNAPSHOT, "yes"]
  python:
    about: What runs the local smoke test.
    type: words
    default: uv run python
folder: "{{worktree}}/cluster"
env:
  JOB_TIME: "{{time}}"
rules:
  real-run-24h:
    require: time = 24h and env.JOB_TIME = 24h|24:00:00|1-00:00:00
    message: "A real run gets JOB_TIME=24h, not {{env.JOB_TIME}}. Four hours or less is for purpose=smoke, startup, probe or debug."
  one-time:
    when: purpose != real or time != 24h
    require: env.JOB_TIME = {{time}}
    message: "JOB_TIME is {{env.JOB_TIME}}, but the time is {{time}}. Give it with time= alone."
  worlds-given:
    require: worlds != 0 and gpus > 0
    message: The launcher needs at least one world and one GPU.
  own-flags:
    require: args !~ --(task|num[-_]worlds|seed|logger|checkpoint)\b
    message: The task, worlds, seed, logger and checkpoint have keys, which the rules check. Take them out of args.
  no-empirical-normalization:
    when: task ~ shared_turn
    require: command ~ --disable-empirical-normalization
    message: Shared-turn analytic tasks keep --disable-empirical-normalization. Remove normalization=yes.
  prefer-4090:
    prefer: true
    require: gpu ~ 4090 and gpus = 1
    message: One RTX 4090 is preferred. A 3090 is for when the wait in the queue has been long.
  fee-3090-worlds:
    when: task ~ fee_excavation and gpu ~ 3090
    require: worlds <= 40000
    message: "fee_excavation fits at most 40000 worlds on a 3090, not {{worlds}}. Use fewer, or gpu=rtx_4090."
  fee-code-sync:
    when: task ~ fee_excavation
    require: not env.MOLEWORKS_SKIP_CODE_SYNC
    message: fee_excavation always syncs its code. Unset MOLEWORKS_SKIP_CODE_SYNC.
  fee-code-snapshot:
    when: task ~ fee_excavation
    require: not env.MOLEWORKS_SKIP_CODE_SNAPSHOT
    message: fee_excavation always runs from a snapshot. Unset MOLEWORKS_SKIP_CODE_SNAPSHOT.
  stray-tree:
    require: not shell.LOCAL_MOLEWORKS_DIR
    message: "Your shell sets LOCAL_MOLEWORKS_DIR, so {{shell.LOCAL_MOLEWORKS_DIR}} would be submitted. Unset it, or pass it as env.LOCAL_MOLEWORKS_DIR if you mean it."
  other-tree:
    prefer: true
    when: not shell.LOCAL_MOLEWORKS_DIR
    require: not env.LOCAL_MOLEWORKS_DIR
    message: "LOCAL_MOLEWORKS_DIR submits {{env.LOCAL_MOLEWORKS_DIR}}, not this worktree."
  brev-by-name:
    require: not cluster.plain and cluster !~ (?i)brev
    message: Brev is used only when asked for, with the recipe moleworks-brev.
checks:
  smoke:
    folder: ["{{env.LOCAL_MOLEWORKS_DIR}}", "{{worktree}}"]
    env:
      WANDB_MODE: disabled
    command:
      - "{{python...}} scripts/rsl_rl/train.py --task {{task}} --num-worlds 8 --max-iterations 3"
      - --disable-empirical-normalization if not normalization
    trains: true
code:
  trees:
    .: ["{{env.LOCAL_MOLEWORKS_DIR}}", "{{worktree}}"]
  files: "*"
  compare: "*.py *.yaml *.yml *.toml if compare_code"
  below: [., moleworks_newton]
needs_ledger: purpose = real
contract: moleworks
expect:
  gpus: "{{gpus}}"
  task: "{{task}}"
  seed: "{{seed}}"
  worlds: "{{worlds}}"
  alias: "{{alias}}"
  diagnostics: "{{diagnostics}}"
scalars: "{{scalars...}}"
long_wait:
  - A 3090 may start sooner, with worlds=40000 at most. Cancel this and resubmit it with gpu=rtx_3090. if gpu ~ 4090 and task ~ fee_excavation
  - A 3090 may start sooner. Cancel this and resubmit it with gpu=rtx_3090. if gpu ~ 4090
