about: The local smoke test, with W&B off
runs_on: here
first_keys: [task, worlds, purpose, seed, cluster]
keys:
  purpose: smoke
  task:
    about: The task.
    default: m445_excavation_shared_turn_w_cabin
  worlds:
    about: How many worlds.
    type: count
    default: 8
  iterations:
    about: How many iterations.
    type: count
    default: 3
  seed:
    about: The seed. Empty leaves the trainer's own.
    type: count
  normalization:
    about: Empirical normalization. Shared-turn tasks run without it.
    type: switch
    default: [no if task ~ shared_turn, "yes"]
  worktree:
    about: The worktree.
    type: folder
    default: .
  python:
    about: What runs the trainer.
    type: words
    default: uv run python
  args:
    about: More arguments for the trainer.
    type: words
folder: "{{worktree}}"
env:
  WANDB_MODE: disabled
command:
  - "{{python...}} scripts/rsl_rl/train.py --task {{task}} --num-worlds {{worlds}} --max-iterations {{iterations}}"
  - --seed {{seed}}
  - --disable-empirical-normalization if not normalization
  - "{{args...}}"
rules:
  smoke-without-wandb:
    require: env.WANDB_MODE = disabled
    message: A smoke test runs with WANDB_MODE=disabled, so that it stays out of the project.
  no-empirical-normalization:
    when: task ~ shared_turn
    require: command ~ --disable-empirical-normalization
    message: Shared-turn analytic tasks keep --disable-empirical-normalization. Remove normalization=yes.
