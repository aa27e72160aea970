signature: 'fps step and policy inference: '
marker: "fps step: "
step: ' epoch: (\d+)'
total: ' epoch: \d+/(\d+)'
count: true
counts_from: 1
metrics:
  fps: 'fps total: ([\d.]+)'
prints_reward: false
reward: [rewards/iter, rewards0/iter]
stages:
  environment: [Creating sim, Completed setting up the environment]
  network: ["build mlp: ", "current training device: "]
ready: network
finished: [MAX EPOCHS NUM!, MAX FRAMES NUM!, Maximum reward achieved. Network won!]
notes:
  run_folder: '=> saving checkpoint ''(.+)/nn/'
tags: [rewards/iter, rewards0/iter, performance/step_inference_fps]
roles:
  loss: [losses/a_loss, losses/c_loss]
  kl: info/kl
  entropy: losses/entropy
  length: episode_lengths/iter
checkpoints:
  names: last_.*?_?ep_?(\d+)_?rew.*\.pth
  folders: [nn, ../nn]
fixes:
  gpu_oom: Run fewer environments, lower minibatch_size, or ask for a GPU with more memory.
