signature:
  - '''reward_std'': .*''epoch'': '
  - '''objective/rlhf_reward'': '
  - '''global_step/max_steps'': '
banner: ["Unsloth - 2x faster free finetuning", swift/cli/rlhf.py]
marker: "'epoch': "
step: '''global_step/max_steps'': ''(\d+)/'
total: '''global_step/max_steps'': ''\d+/(\d+)'
format: any
ignore: "'train_runtime': "
extra: "\\{'eval_"
bar: "|Train"
count: true
progress: epoch
counts_from: 1
reward: [reward, train/reward, objective/scores, train/objective/scores]
seconds: step_time
stages:
  model: [Loading checkpoint shards, Loading weights]
  training: ["***** Running training *****", "Total batch size ("]
ready: training
finished: "'train_runtime': "
notes:
  checkpoint_folder: ['Saving model checkpoint to (.+)/checkpoint-\d+', '\[INFO:swift\] output_dir: (.+)']
tags:
  - frac_reward_zero_std
  - train/frac_reward_zero_std
  - completions/mean_length
  - train/completions/mean_length
  - completion_length
  - train/completion_length
  - objective/non_score_reward
  - train/objective/non_score_reward
step_key: train/global_step
roles:
  eval: [eval_reward, eval/reward]
  loss: [loss, train/loss, loss/policy_avg, train/loss/policy_avg]
  kl: [kl, train/kl, objective/kl, train/objective/kl]
  entropy: [entropy, train/entropy, entropy/mean, train/entropy/mean, policy/entropy_avg, train/policy/entropy_avg]
  length: [completions/mean_length, train/completions/mean_length, completion_length, train/completion_length]
  truncated: [completions/clipped_ratio, train/completions/clipped_ratio]
  grad_norm: [grad_norm, train/grad_norm]
  clip: [clip_ratio/region_mean, train/clip_ratio/region_mean, policy/clipfrac_avg, train/policy/clipfrac_avg]
  signal: [reward_std, train/reward_std]
checkpoints:
  names: checkpoint-(\d+)
  folders: [., .., ../..]
rollouts:
  - files: ["completions/completions_{step}.parquet", "../../completions/completions_{step}.parquet"]
    prompt: prompt
    response: completion
    sum_except: advantage
    part_metric: rewards/*/mean
    setting: TRL writes them with log_completions=True.
  - files: [completions.jsonl, ../completions.jsonl]
    prompt: prompt
    response: completion
    batched: true
    sum_except: [advantages, entropy]
    part_metric: rewards/*/mean
fixes:
  gpu_oom: Lower per_device_train_batch_size, max_completion_length or vllm_gpu_memory_utilization, or turn on gradient_checkpointing.
publish:
  title: TRL
  checkpoints: checkpoint-(\d+)
  leave_out:
    - optimizer*
    - scheduler*
    - scaler.pt
    - rng_state*
    - training_args.bin
    - trainer_state.json
    - pytorch_model_fsdp*
    - latest
    - zero_to_fp32.py
  conversions:
    - shards: pytorch_model_fsdp_0/*.distcp
      command: accelerate merge-weights {source} {target}
    - shards: global_step*/*_model_states.pt
      command: python {checkpoint}/zero_to_fp32.py {checkpoint} {target} --safe_serialization
  final: [., final, final_model]
  owned: [runs, wandb, completions, README.md]
  configs: {training_args.bin: ""}
  launch_line: '(?:trl (?:grpo|rloo|ppo)|swift rlhf|\.py)( --.*)'
  base_model: [model_name_or_path, model]
  datasets: dataset_name
  algorithms:
    GRPO: '^class=.*GRPOConfig$|^rlhf_type=grpo$'
    RLOO: ^class=.*RLOOConfig$
    PPO: ^class=.*PPOConfig$
  settings:
    Loss: loss_type
    Learning rate: learning_rate
    Batch size on each device: per_device_train_batch_size
    Gradient accumulation: gradient_accumulation_steps
    Samples for each prompt: num_generations
    Longest response, in tokens: [max_completion_length, response_length]
    Temperature: temperature
    Clip ratio: [epsilon, cliprange]
    KL coefficient: [beta, kl_coef]
    Seed: seed
