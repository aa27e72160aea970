signature: 'Step \d+/\d+ Train step \d+/\d+ done'
banner: ["LocalLauncher: experiment_name=", "-m areal.launcher.", "-m areal.infra.launcher."]
marker: " Train step "
step: 'Train step (\d+)/\d+ done'
total: 'Train step \d+/(\d+) done'
format: any
until: ╘
counts_from: 1
reward: [ppo_actor/task_reward/avg, grpo_actor/task_reward/avg]
stages:
  engines: [LLM inference server launched at, Servers are all ready]
  model: Model creation and loading time
  rollouts: Create optimizer time
ready: rollouts
finished: Training completes!
tags: [ppo_actor/task_reward/avg, grpo_actor/task_reward/avg]
step_offset: 1
roles:
  eval: [eval-rollout/reward, eval/task_reward/avg]
  loss: "*_actor/actor_loss/avg"
  kl: ["*_actor/approx_kl/avg", "*_actor/update/approx_kl/avg"]
  entropy: ["*_actor/entropy/avg", "*_actor/update/entropy/avg"]
  length: "*_actor/seq_len/avg"
  truncated: "*_actor/no_eos_ratios/avg"
  grad_norm: ["*_actor/grad_norm", "*_actor/update/grad_norm"]
  clip: ["*_actor/clip_ratio/avg", "*_actor/update/clip_ratio/avg"]
  signal: "*_actor/advantages/max"
checkpoints:
  names: epoch\d+epochstep\d+globalstep(\d+)
  folders: [., "../../../../checkpoints/=/=/=/*", "*"]
  offset: 1
rollouts:
  files: "rollout/{step}/*.jsonl"
  offset: 1
  step: []
  prompt: prompt
  response: completion
  reward: reward
  setting: AReaL writes them with rollout.dump_to_file=true.
fixes:
  gpu_oom: Lower actor.mb_spec.max_tokens_per_mb or sglang.mem_fraction_static, or turn on gradient_checkpointing.
