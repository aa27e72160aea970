signature:
  - '[│|] env_runners/episode_return_mean +\S+ [│|]'
  - '[│|] (?:\w+/)?episode_reward_mean +\S+ [│|]'
  - 'Result for (?:A?PPO|IMPALA|A[23]C|DQN|APEX|SAC|DDPG|TD3|PG|ES|MARWIL|BC|CQL|DreamerV3)_\S+:'
marker: [" finished iteration ", " iterations at ", "Result for "]
step: '(?:Trial \S+ (?:finished iteration|completed after)|  training_iteration:) (\d+)'
format: any
until: [╰, "  trial_id: "]
lines: 1000
counts_from: 1
reward:
  - env_runners/episode_return_mean
  - episode_reward_mean
  - env_runners/episode_reward_mean
  - sampler_results/episode_reward_mean
  - ray/tune/env_runners/episode_return_mean
  - ray/tune/episode_reward_mean
  - ray/tune/env_runners/episode_reward_mean
seconds: time_this_iter_s
stages:
  Ray: [Started a local Ray instance, Connected to Ray cluster]
  trial: " started with configuration:"
ready: trial
notes:
  run_folder: ['View detailed results here: (.+)', 'Result logdir: (.+)']
  checkpoint_folder: 'saved a checkpoint for iteration \d+ at: \(local\)(.+)/checkpoint_\d+'
tags:
  - episode_len_mean
  - env_runners/episode_len_mean
  - ray/tune/episode_len_mean
  - env_runners/episode_return_mean
  - env_runners/episode_reward_mean
  - ray/tune/episode_reward_mean
  - ray/tune/env_runners/episode_return_mean
  - ray/tune/env_runners/episode_reward_mean
step_key: training_iteration
roles:
  eval: ["*evaluation/env_runners/episode_return_mean", "*evaluation/episode_reward_mean"]
  loss: ["*/total_loss", "*/policy_loss"]
  kl: ["*/mean_kl_loss", "*/kl"]
  entropy: "*/entropy"
  length: [env_runners/episode_len_mean, episode_len_mean, ray/tune/env_runners/episode_len_mean, ray/tune/episode_len_mean]
  grad_norm: ["*/gradients_default_optimizer_global_norm", "*/grad_gnorm"]
checkpoints:
  names: checkpoint_(\d+)
  folders: .
  index: {file: progress.csv, name: checkpoint_dir_name, step: training_iteration}
