signature: 'rollout \d+: \{''rollout/'
banner: ["  rollout_function_path ....", "--rollout-num-gpus-per-engine"]
marker: "'rollout/raw_reward': "
step: '\brollout (\d+): \{'
format: any
extra: ['\bstep (\d+): \{''train/', '\bperf (\d+): \{', '\beval (\d+): \{']
proof: '\bperf (\d+): \{.*''perf/(?:actor_)?train_time'''
counts_from: 0
driver: [TrainRayActor, RolloutManager]
reward: rollout/raw_reward
stages:
  Ray: [Started a local Ray instance, Connected to Ray cluster]
  engines: The server is fired up and ready to roll
  model: number of parameters on
  rollouts: "Rollout generation: "
ready: rollouts
notes:
  total: '  num_rollout \.+ (\d+)$'
  checkpoint_folder: '  save \.+ (?!None$)(\S+)$'
tags: [rollout/raw_reward]
step_key: rollout/step
roles:
  eval: "eval/*"
  loss: [train/loss, train/pg_loss]
  kl: [train/kl_loss, train/ppo_kl]
  entropy: train/entropy_loss
  length: rollout/response_lengths
  truncated: [rollout/truncated, rollout/truncated_ratio]
  grad_norm: train/grad_norm
  clip: train/pg_clipfrac
checkpoints:
  names: iter_(\d+)
fixes:
  gpu_oom: Lower --max-tokens-per-gpu or --sglang-mem-fraction-static, or raise --context-parallel-size.
