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
