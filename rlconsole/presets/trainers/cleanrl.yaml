signature: 'global_step=\d+, episodic_return='
marker: ", episodic_return="
step: 'global_step=(\d+), '
format: any
reward: [episodic_return, charts/episodic_return]
finished: "model saved to runs/"
notes:
  run_folder: ['model saved to (runs/[^/]+)/']
tags: [charts/episodic_return, charts/SPS]
step_key: global_step
roles:
  eval: eval/episodic_return
  loss: [losses/policy_loss, losses/value_loss, losses/td_loss, losses/actor_loss]
  kl: losses/approx_kl
  entropy: losses/entropy
  length: charts/episodic_length
  clip: losses/clipfrac
