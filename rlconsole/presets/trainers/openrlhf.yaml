signature: '✨ Global step \d+: '
banner: [-m openrlhf.cli.train_ppo, -m openrlhf.cli.train_rl]
marker: "✨ Global step "
step: '✨ Global step (\d+): '
format: any
counts_from: 1
reward: [reward, train/reward, rollout/reward_mean, train/rollout/reward_mean]
stages:
  Ray: [Started a local Ray instance, Connected to Ray cluster]
  data: Preprocessing data
  rollouts: "Episode ["
ready: rollouts
notes:
  checkpoint_folder: '--ckpt[._]path[ =](\S+)'
tags: [train/ppo_clip_ratio]
step_key: train/global_step
roles:
  eval: ["eval_*", "eval/eval_*"]
  loss: [policy_loss, train/policy_loss]
  kl: [kl, train/kl, ppo_kl, train/ppo_kl]
  entropy: [entropy_loss, train/entropy_loss]
  length: [response_length, train/response_length]
  truncated: [response_clip_ratio, train/response_clip_ratio, truncated, train/truncated]
  grad_norm: [actor_grad_norm, train/actor_grad_norm]
  clip: [ppo_clip_ratio, train/ppo_clip_ratio]
  signal: [group_reward_std, train/group_reward_std]
checkpoints:
  names: global_step(\d+)_hf
  folders: [., ckpt]
  deepspeed: [_actor, _critic]
fixes:
  gpu_oom: Lower the micro batch sizes or vLLM's gpu_memory_utilization, or turn on Adam's offload and gradient checkpointing.
publish:
  title: OpenRLHF
  checkpoints: ['global_step(\d+)_hf', 'global_step(\d+)']
  folders: [., _actor, ckpt, ckpt/_actor, checkpoints*, checkpoints*/_actor]
  conversions:
    - shards: "*_model_states.pt"
      command: python {checkpoint}/../zero_to_fp32.py {checkpoint}/.. {target} --tag global_step{step} --safe_serialization
  final: .
  owned: [_critic, wandb, latest, zero_to_fp32.py]
  launch_line: '-m openrlhf\.cli\.train_\w+( .*)'
  base_model: [actor.model_name_or_path, pretrain]
  datasets: [data.prompt_dataset, prompt_data]
  algorithms:
    GRPO: advantage[._]estimator=(group_norm|dr_grpo)$
    RLOO: advantage[._]estimator=rloo$
    REINFORCE++: advantage[._]estimator=reinforce
    PPO: ^(pretrain|actor\.model_name_or_path)=
  settings:
    Advantage estimator: [algo.advantage.estimator, advantage_estimator]
    Learning rate: [actor.adam.lr, actor_learning_rate]
    Prompts in a batch: [rollout.batch_size, rollout_batch_size]
    Samples for each prompt: [rollout.n_samples_per_prompt, n_samples_per_prompt]
    Longest response, in tokens: [rollout.max_new_tokens, generate_max_len]
    KL coefficient: [algo.kl.init_coef, init_kl_coef]
