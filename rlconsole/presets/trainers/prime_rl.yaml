signature: ['Step \d+ \|.*\| Max\.? Off-Policy', 'Step \d+ \|.*\| Mismatch KL']
banner: ["Starting orchestrator loop (max_steps="]
marker: "Step "
step: '(?<![Mm]icro )\bStep (\d+) \| '
format: any
metrics:
  Time: 'Step \d+ \| +([\d.]+)s \|'
reward: [Reward, train/agg/effective/reward/mean, train/agg/all/reward/mean, reward/all/mean, reward/mean]
seconds: Time
stages:
  setup: [Starting orchestrator, Starting RL trainer]
  engines: Inference pool ready
  rollouts: [Starting orchestrator loop, Starting training loop]
ready: rollouts
finished: [Orchestrator finished, RL trainer finished]
notes:
  total: 'Starting (?:orchestrator|training) loop \(max_steps=(\d{1,9})\)'
tags: [mismatch_kl/mean, mismatch_kl/all/mean, progress/total_problems, train/agg/effective/reward/mean]
step_key: step
roles:
  eval: [Val. Reward, "eval/*"]
  loss: [Loss, loss/mean]
  kl: [Mismatch KL, mismatch_kl/mean, mismatch_kl/all/mean]
  entropy: [Entropy, entropy/mean, entropy/all/mean]
  length: [Seq. Length, seq_len/mean, seq_len/all/mean]
  truncated: [Truncation, is_truncated/mean, is_truncated/all/mean]
  grad_norm: [Grad. Norm, optim/grad_norm]
checkpoints:
  names: step_(\d+)
  folders: [weights, checkpoints, ../weights, ../checkpoints]
