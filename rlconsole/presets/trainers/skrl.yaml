banner: ["[skrl:INFO] ", "[skrl][INFO]"]
bar: ""
counts_from: 1
prints_reward: false
reward: Reward / Total reward (mean)
stages:
  environment: "Environment wrapper: "
ready: environment
tags: [Reward / Total reward (mean), Reward / Instantaneous reward (mean)]
step_key: global_step
roles:
  loss: [Loss / Policy loss, Loss / Value loss, Loss / Critic loss]
  entropy: Loss / Entropy loss
  length: Episode / Total timesteps (mean)
checkpoints:
  names: agent_(\d+)\.(?:pt|pickle)
fixes:
  gpu_oom: Run fewer environments, raise mini_batches, or ask for a GPU with more memory.
