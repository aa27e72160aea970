signature: '\|    total_timesteps +\| \d'
marker: "/   "
step: '\|    total[_ ]timesteps +\| (\d+)'
format: any
until: "-------"
reward: rollout/ep_rew_mean
elapsed: time/time_elapsed
stages:
  environment: Wrapping the env
  training: "Logging to "
ready: training
notes:
  log_folder: '^Logging to (.+)'
  run_folder: '^Log path: (.+)'
  checkpoint_folder: 'Saving model checkpoint to (.+)/[^/]+_steps\.zip'
tags: [rollout/ep_rew_mean, time/total_timesteps]
step_key: time/total_timesteps
roles:
  eval: eval/mean_reward
  loss: [train/loss, train/policy_gradient_loss, train/actor_loss]
  kl: train/approx_kl
  entropy: train/entropy_loss
  length: rollout/ep_len_mean
  clip: train/clip_fraction
checkpoints:
  names: .*_(\d+)_steps\.zip
  folders: [., checkpoints, models]
publish:
  title: Stable-Baselines3
  checkpoints: .*_(\d+)_steps\.zip
  folders: [., checkpoints, models]
  weights: "*.zip"
  add: ["*_vecnormalize_{step}_steps.pkl"]
  leave_out: best_model.zip
  optimizer_inside: true
  final: "*.zip"
  owned: ["*_steps.pkl", "*monitor.csv", evaluations.npz, progress.csv, progress.json, log.txt]
  configs: {"*.zip": ""}
  from_scratch: true
  library: stable-baselines3
  algorithms:
    "": ^policy_class\.__module__=sb3_contrib|^cg_max_steps=
    PPO: ^n_epochs=
    A2C: ^gae_lambda=
    SAC: ^target_entropy=
    DQN: ^exploration_fraction=
    DDPG: ^policy_delay=1$
    TD3: ^policy_delay=
  settings:
    Parallel environments: n_envs
    Steps in a rollout: n_steps
    Learning rate: learning_rate
    Batch size: batch_size
    Epochs: n_epochs
    Replay buffer: buffer_size
    Discount: gamma
    Entropy coefficient: ent_coef
    Seed: seed
  load: |
    from huggingface_hub import hf_hub_download
    from stable_baselines3 import {algorithm}

    model = {algorithm}.load(hf_hub_download("{repo}", "{file}"))
