"""Logs in the shapes that trainers of the wider field print, written afresh. Each function gives one step's text."""

import json


def bar(done, total, label="", postfix=""):
    label = f"{label}: " if label else ""
    return f"\r{label}{100 * done // total:3d}%|██  | {done}/{total} [00:{2 * done % 60:02d}<00:09,  2.00s/it{postfix}]"


def table(rows, edge="-"):
    lines = "".join(f"| {name:<24} | {value!s:<10} |\n" for name, value in rows)
    return f"{edge * 41}\n{lines}{edge * 41}\n"


def box(rows):
    return f"╭{'─' * 70}╮\n" + "".join(f"│ {row:<68} │\n" for row in rows) + f"╰{'─' * 70}╯\n"


def sb3(step, reward):
    rollout = [("rollout/", ""), ("   ep_len_mean", 31), ("   ep_rew_mean", reward)]
    time = [("time/", ""), ("   fps", 900), ("   time_elapsed", step // 100), ("   total_timesteps", step)]
    return table([*rollout, *time, ("train/", ""), ("   approx_kl", 0.25), ("   loss", 3)])


def trl(step, reward):
    row = {"loss": 0.1, "grad_norm": 1, "reward": reward, "reward_std": 0.2, "kl": 0.25, "epoch": step / 100}
    return f"{ {key: str(value) for key, value in row.items()} }\n"


def trl_bar(last, total, every):
    """The bar is wiped and drawn again for each row."""
    wiped = "\r" + " " * 40 + "\r"
    drawings = (bar(step, total) + ("" if step % every else wiped + bar(step, total)) for step in range(1, last + 1))
    return bar(0, total) + "".join(drawings)


def swift(step, reward):
    row = {"loss": 0.1, "reward": reward, "kl": 0.25, "epoch": 0.1, "global_step/max_steps": f"{step}/560"}
    return f"{row}\n"


def openrlhf(step, reward):
    row = {"policy_loss": 0.1, "kl": 0.25, "reward": reward, "return": -3.0, "response_length": 300.0}
    return f"(PPOTrainer pid=7) INFO 01-02 03:04:05 ppo_trainer.py:230] ✨ Global step {step}: {row}\n"


def slime(step, reward):
    actor = "(MegatronTrainRayActor pid=7) [2026-01-02 03:04:05]"
    rollout = {"rollout/response_lengths": 300.0, "rollout/rewards": 0.0, "rollout/raw_reward": reward}
    update = {"train/loss": 0.1, "train/kl_loss": 0.25}
    return (
        f"{actor} data.py:130 - rollout {step}: {rollout}\n"
        f"{actor} model.py:600 - step {2 * step}: {update}\n"
        f"{actor} model.py:600 - step {2 * step + 1}: {update}\n"
        f"{actor} timer.py:20 - perf {step}: { {'perf/actor_train_time': 20.0, 'perf/step_time': 50.0} }\n"
    )


def areal(step, reward):
    return (
        f"20260102-03:04:05.678 StatsLogger INFO: Epoch 1/2 Step {step}/250 Train step {step}/500 done.\n"
        "20260102-03:04:05.679 StatsLogger INFO: Stats (1/1):\n╒═══════╤═══════╕\n"
        f"│ ppo_actor/task_reward/avg │ {reward:.4e} │ ppo_actor/approx_kl/avg │ 2.5000e-01 │\n╘═══════╧═══════╛\n"
    )


def prime_rl(step, reward):
    return (
        f"03:04:05 SUCCESS Step {step} |   1m 7s | Reward {reward:.4f} | Trainable 60/64 (93.8%) | Turns 1.0"
        " | Max Off-Policy 1 | Error 0.0% | Truncation 2.5%\n"
        f"03:04:06 SUCCESS Step {step} | 7s | Loss 0.01 | Entropy 0.5 | Mismatch KL 0.25 | Grad. Norm 0.1\n"
    )


def older_prime_rl(step, reward):
    return f"03:04:05 SUCCESS Step {step} | Time: 7.47s | Reward: {reward} | Max. Off-Policy Level: 1\n"


def cleanrl(step, reward):
    return f"global_step={step}, episodic_return=[{reward}]\nSPS: 2500\n"


def rllib(step, reward):
    rows = ["Trial PPO_Pong_a1_00000 result", f"env_runners/episode_return_mean {reward:>36}"]
    rows += [f"num_env_steps_sampled_lifetime {4000 * step:>37}"]
    return (
        f"Trial PPO_Pong_a1_00000 finished iteration {step} at 2026-01-02 03:04:05. Total running time: 9s\n{box(rows)}"
    )


def older_rllib(step, reward):
    return (
        f"Result for PPO_Pong_a1_00000:\n  episode_len_mean: 30.0\n  episode_reward_mean: {reward}\n"
        f"  info:\n    learner:\n      default_policy:\n        kl: 0.25\n"
        f"  training_iteration: {step}\n  trial_id: a1_00000\n\n"
    )


def rl_games(step, _):
    return f"fps step: 900 fps step and policy inference: 800 fps total: 700 epoch: {step}/500 frames: {step * 64}\n"


def tianshou(step, reward):
    epoch = step // 1000
    postfix = f"env_step={step}, gradient_step={step // 10}, len=74, loss=2.4, n/ep=1, n/st=10, rew={reward}"
    return (
        f"\rEpoch #{epoch}: 1001it [00:18, 53.10it/s, {postfix}]\n"
        f"Epoch #{epoch}: test_reward: 4.73 ± 12.21, best_reward: 6.34 ± 14.39 in #0\n"
    )


def sample_factory(step, reward):
    stamp = "[2026-01-02 03:04:05,166][07494]"
    return (
        f"{stamp} Fps is (10 sec: 225.2, 60 sec: 203.6, 300 sec: 203.6). Total num frames: {step}."
        f" Throughput: 0: 508.4. Samples: {step // 4}. Policy #0 lag: (min: 0.0, avg: 1.9, max: 5.0)\n"
        f"{stamp} Avg episode reward: [(0, '{reward}')]\n"
        f"{stamp} Saving new best policy, reward=77.0!\n"
    )


def dreamer_v2(step, reward):
    return (
        f"Episode has 151 steps and return {reward:.0f}.\n"
        f"[{step}] return {reward} / length 151 / total_steps 5.8e6 / total_episodes 3.9e4 / loaded_steps 1e5\n"
        f"[{step + 3}] kl_loss 0.67 / reward_loss 0.92 / model_loss 1.1e4 / reward_mean 0.04 / reward_std 0.03\n"
    )


def dreamer_v3(step, reward):
    return (
        f"{'─' * 30} Step {step} {'─' * 30}\n"
        f"episode/length 3000 / episode/score {reward} / episode/sum_abs_reward 0.09 / episode/reward_rate 0 /\n"
        f"train/actor_opt_grad_steps {step // 8} / train/actor_opt_loss -8.29 / train/extr_reward_mean 0 /\n"
        "train/extr_return_raw_mean 0.1 / fps 44.9\n\n"
    )


def newer_dreamer(step, reward):
    return (
        f"\n{'-' * 20}[Agent Step {step:_}]{'-' * 20}\nMetrics filtered by: 'score|length|fps|train/loss/'\n"
        f"episode/score {reward} / episode/length 1001 / train/loss/dyn 7.1 / train/loss/rew 0.5 / fps/policy 20.5\n"
    )


def pufferlib(step, reward):
    rows = [
        " PufferLib 3.0            CPU: 80.0%     GPU: 52.4%     DRAM: 8.9%",
        "",
        " Summary        Value    Evaluate   10s  23%    Losses         Value",
        " Env      puffer_pong      Forward   4s   3%    policy_loss   -0.001",
        f" Steps     {step / 1000:>9}K      Env       5s  18%    value_loss     2.062",
        " SPS            25.1K    Train       2s   5%    entropy        0.500",
        f" Epoch     {step // 500:>10}      Learn     1s   1%    approx_kl      0.001",
        "",
        " User Stats             Value    User Stats                    Value",
        f" score                  3.000    episode_return     {reward:>16.3f}",
        " episode_length        90.000    n                           128.000",
    ]
    return "\x1b[0;0H" + box(rows)


def roll(step, reward):
    row = {"critic/score/mean": reward, "critic/returns/mean": 0.1, "actor/pg_loss": 0.1, "system/step": step}
    row |= {"token/response_length/mean": 300, "time/step_generate": 4.5}
    prefix = "[2026-01-02 03:04:05] [rlvr_pipeline.py (600)] [INFO] [DRIVER 0 / 1][PID 7]"
    return (
        f"{prefix} pipeline step {step} start...\n{prefix} {json.dumps(row)}\n{prefix} pipeline step {step} finished\n"
    )


def open_instruct(step, reward):
    rows = [
        "objective  kl1_avg: 0.01  verifiable_correct_rate: 0.2  verifiable_reward: 0.3",
        "policy     clipfrac_avg: 0.00  entropy_avg: 0.5",
        f"other      episode: {step * 64}  epoch: 0.{step}  lr: 1.00e-06  scores: {reward}",
        f"           training_step: {step}",
        "val        sequence_lengths: 300.00  stop_rate: 0.9",
    ]
    return box(rows).replace("─" * 9, " Metrics ", 1)


def easy_r1(step, reward):
    lines = [f"Step {step}", "actor:", "  grad_norm: 0.2", "  kl_loss: 0.01", "critic:", "  returns:", "    mean: 0.1"]
    lines += ["  score:", "    max: 1.0", f"    mean: {reward}", "response_length:", "  mean: 300.0"]
    return "".join(f"(Runner pid=7) {line}\n" for line in lines)


def torchtune(step, reward):
    return f"Step {step} | loss:0.01 lr:1e-05 rewards:{reward} successes:0.1 kl_loss:0.01 response_lengths:300.0\n"


def torchrl(step, reward):
    label = f"average reward= {reward:.4f} (init= 0.1000), step count (max): {step % 7 + 20}, lr policy:  0.0003"
    return bar(step, 50_000, label)


def spinningup(step, reward):
    rows = [("Epoch", step), ("AverageEpRet", reward), ("StdEpRet", 9), ("MaxEpRet", 99), ("EpLen", 30)]
    return table([*rows, ("AverageVVals", 0.2), ("LossPi", 0.1), ("KL", 0.01), ("Time", 3.5)])


def baselines(step, reward):
    rows = [("eplenmean", 30), ("eprewmean", reward), ("fps", 900), ("loss/approxkl", 0.01)]
    return table([*rows, ("misc/nupdates", step // 100), ("misc/total_timesteps", f"{step:.2e}")])


def rlkit(step, reward):
    rule = f"{'-' * 40}  {'-' * 12}\n"
    rows = [("trainer/QF1 Loss", 0.5), ("exploration/Rewards Mean", 0.01), ("exploration/Returns Mean", reward)]
    rows += [("evaluation/Returns Mean", 77), ("Epoch", step)]
    return rule + "".join(f"{name:<40}  {value:>12}\n" for name, value in rows) + rule


def ml_agents(step, reward):
    return (
        f"[INFO] Ball. Step: {step}. Time Elapsed: 31.1 s. Mean Reward: {reward:.3f}. Std of Reward: 0.7. Training.\n"
    )


def playground(step, reward):
    return f"{step}: reward={reward:.3f}\n"


def drq(step, reward):
    return f"| train    | F: {step} | S: {step // 2} | E: {step // 500} | L: 1000 | R: {reward:.4f} | FPS: 30.1\n"


def mappo(step, reward):
    return (
        f"\n Scenario tag Algo mappo Exp check updates {step // 100}/6250 episodes, total num timesteps {step}/90000,"
        f" FPS 900.\n\naverage episode rewards is {reward}\n"
    )


def a2c_acktr(step, reward):
    return (
        f"Updates {step // 100}, num timesteps {step}, FPS 900 \n"
        f" Last 10 training episodes: mean/median reward {reward}/9.0, min/max reward 0.0/99.0\n\n"
    )


def pymarl(step, reward):
    return (
        f"[INFO 03:04:05] my_main Recent Stats | t_env: {step:>10} | Episode: {step // 50:>8}\n"
        f"ep_length_mean:  50.0000\tepsilon:  0.5000\tgrad_norm:  1.5000\tloss:  0.0200\n"
        f"return_mean:  {reward:.4f}\treturn_std:  2.0000\ttest_return_mean:  77.0000\n"
    )


def by_episode(step, reward):
    return f"Episode {step}\tLast reward: 77.00\tAverage reward: {reward:.2f}\tSteps: {200 - step % 3 * 50}\n"


def in_columns(step, reward):
    titles = "  iter    mean_return     loss    fps\n" if step == 1000 else ""
    return f"{titles}{step:>6} {reward:>14} {0.5:>8} {900:>6}\n"


def as_pairs(step, reward):
    return f"2026-01-02 03:04:05,678 INFO train.py:80] step={step}/9000 reward=0.01 episode_return={reward} loss=0.5\n"


def as_dict(step, reward):
    return f"{{'step': {step}, 'train/reward': np.float32({reward}), 'train/loss': tensor(0.5, device='cuda:0')}}\n"


def as_nested_json(step, reward):
    return json.dumps({"iteration": step, "train": {"loss": 0.5, "episode_reward": reward}}, indent=2) + "\n"
