"""What each command's `--help` ends with."""

EXAMPLES = """
demo
jobs --cluster euler
runs --json
runs --user me,NAME --since 30d
usage --since 30d --account NAME
forward my-run ray
forward euler:123 6006 --local-port 6006
metrics euler:123
metrics logs/slurm-123.out --key policy/entropy --csv
attach euler:123 runs/PPO_7
attach my-run --reward eval/success_rate
best experiments/my-run
logs euler:123 -f
logs my-run --all --grep 'Error !retry'
cancel my-run
gate euler:123 --wait --timeout 30m
gate train.out --contract terra
health my-run
stacks my-run
watch
alerts --snooze 12 --for 2h
alerts --test
policies --since 12h
policies --proceed
status
capacity
nodes
report --markdown --since 12h
timeline --since 12h
launch moleworks-shared-turn seed=201 --dry-run
launch script script=train.sbatch cluster=euler
compare euler:123 wandb:team/project/ab12cd34
sweep '*_dig_*' --markdown
rollouts euler:123 --step 40 --sort reward
rollouts outputs/completions --grep 'the answer is' -n 5
sync euler:123 --checkpoint best,latest
benchmark euler:123@best euler:124@latest
ledger diff
ledger apply --yes
ledger init --ledger docs/experiments
ledger note 123 'restarted with a lower rate'
ledger label 123 CANCELLED_PRUNED
ledger promote dig logs/model_900.pt --benchmark 'success 0.93'
cleanup plan experiments/my-run
cleanup run experiments/my-run --base-model Qwen/Qwen3-8B --dataset team/tasks
cleanup convert experiments/my-run
cleanup status
disk
disk euler:/scratch/me/runs
prune my-run --dry-run
prune euler:/scratch/me/runs/my-run --keep best,latest,900 --delete my-run
scan experiments/my-run
lint demo-buffer demos --ranks 4
lint script train.sbatch
lint overrides config.yaml actor.lr=1e-5
doctor
cluster list
cluster add euler --user NAME
cluster add mine --host ALIAS
cluster setup leonardo
completion bash
"""


def examples(prog: str) -> str:
    lines = (f"rlconsole {line}" for line in EXAMPLES.strip().splitlines())
    return "examples:\n" + "\n".join(f"  {line}" for line in lines if f"{line} ".startswith(f"{prog} "))
