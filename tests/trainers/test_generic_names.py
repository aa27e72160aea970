"""The reward and the step, picked from the names that real trainers use."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from rlconsole.trainers.generic.names import pick_reward, pick_step

# The right name comes first.
REWARDS = {
    "Acme": "episode_return, episode_length, episodes, steps, steps_per_second",
    "AReaL": "ppo_actor/task_reward/avg, ppo_actor/task_reward/max, ppo_actor/kl_rewards/avg, ppo_actor/seq_len/avg,"
    " ppo_actor/final_reward/min, timeperf/reward_time",
    "Baselines": "eprewmean, eval_eprewmean, eplenmean, loss/policy_loss",
    "Brax": "eval/episode_reward, eval/episode_reward_std, eval/episode_reward_ctrl, eval/episode_forward_reward",
    "CleanRL": "charts/episodic_return, charts/episodic_length, eval/episodic_return, charts/episode_curiosity_reward",
    "DI-engine": "collector_step/reward_mean, collector_step/reward_std, evaluator_step/reward_mean",
    "Dopamine": "Train/AverageReturns, Train/NumEpisodes, Eval/AverageReturns",
    "DreamerV2": "train_return, eval_return, train/reward_mean, train/reward_loss, train/reward_normed_mean",
    "DreamerV3": "episode/score, episode/length, train/ret, train/rew, train/loss/rew, epstats/reward_rate",
    "DrQ": "train/episode_reward, train/batch_reward, eval/episode_reward",
    "EasyR1": "critic/score/mean, critic/rewards/mean, critic/returns/mean, reward/format, reward/accuracy,"
    " val/reward_score, timing_s/reward, response_length/mean",
    "garage": "Evaluation/AverageReturn, Evaluation/AverageDiscountedReturn, Evaluation/MaxReturn",
    "Isaac Lab": "Train/mean_reward, Train/mean_reward/time, Episode_Reward/track_lin_vel_xy_exp, Episode/rew_torques",
    "ML-Agents": "Environment/Cumulative Reward, Policy/Extrinsic Reward, Policy/Curiosity Reward,"
    " Environment/Cumulative Reward_hist, Policy/Extrinsic Value Estimate",
    "OmniSafe": "Metrics/EpRet, Metrics/EpCost, Metrics/TestEpRet, Value/reward, Loss/Loss_reward_critic",
    "open-instruct": "scores, objective/verifiable_reward, objective/verifiable_correct_rate, val/sequence_lengths",
    "OpenRLHF": "train/reward, train/return, train/response_length, train/group_reward_std",
    "PufferLib": "environment/episode_return, environment/score, environment/episode_length",
    "PureJaxRL": "returned_episode_returns, returned_episode_lengths, reward",
    "PyMARL": "return_mean, return_std, test_return_mean, battle_won_mean",
    "rl_games": "rewards/iter, rewards/step, rewards/time, shaped_rewards/iter",
    "rlkit": "exploration/Returns Mean, exploration/Rewards Mean, evaluation/Average Returns, exploration/Returns Max",
    "RLlib": "env_runners/episode_return_mean, env_runners/episode_return_max, env_runners/episode_return_min,"
    " evaluation/env_runners/episode_return_mean, config/clip_rewards",
    "ROLL": "critic/score/mean, critic/rewards/mean, critic/returns/mean, critic/reward_clip_frac, token/prompt_length",
    "Sample Factory": "reward/reward, reward/reward_max, reward/reward_min, train/returns_running_mean",
    "SB3": "rollout/ep_rew_mean, eval/mean_reward, rollout/ep_len_mean",
    "SheepRL": "Rewards/rew_avg, Test/cumulative_reward, Loss/reward_loss",
    "skrl": "Reward / Total reward (mean), Reward / Instantaneous reward (mean), Reward / Total reward (max)",
    "slime": "rollout/raw_reward, rollout/rewards, rollout/returns, rollout/response_lengths",
    "Spinning Up": "AverageEpRet, StdEpRet, MaxEpRet, MinEpRet, AverageTestEpRet, AverageVVals",
    "TF-Agents": "Metrics/AverageReturn, Metrics/AverageEpisodeLength",
    "Tianshou": "train/returns_stat/mean, train/returns_stat/std, test/returns_stat/mean, info/best_reward",
    "Tianshou 0.4": "train/reward, test/reward, test/reward_std, train/length",
    "TorchRL": "train/reward/episode_reward_mean, train/reward/reward_mean, eval/episode_reward_mean",
    "TorchRL, older": "r_training, r_evaluation, loss",
    "trlX": "reward/mean, reward/max, returns/mean, values/mean",
    "torchtune": "scores, rlhf_reward, kl_reward, response_lengths",
    "TRL GRPO": "reward, reward_std, rewards/accuracy_reward/mean, frac_reward_zero_std, eval_reward, num_tokens",
    "TRL PPO": "objective/scores, objective/rlhf_reward, objective/non_score_reward, val/num_eos_tokens",
    "per step or evaluation": "eval/episode_return, train/reward_per_step, train/normalized_reward, mean_step_reward",
}
STEPS = {
    "Acme": "steps, episodes, steps_per_second, episode_length",
    "garage": "TotalEnvSteps, Evaluation/Iteration, Evaluation/NumEpisodes",
    "Lightning": "step, epoch, train_loss_step",
    "open-instruct": "training_step, episode, epoch, num_training_steps",
    "PufferLib": "agent_steps, epoch, SPS",
    "RLlib": "num_env_steps_sampled_lifetime, training_iteration, timesteps_this_iter, iterations_since_restore",
    "ROLL": "system/step, time/step, timing_s/step",
    "SB3": "time/total_timesteps, time/iterations, train/n_updates, time/episodes",
    "Spinning Up": "TotalEnvInteracts, Epoch, StopIter",
    "W&B": "train/global_step, _step, train/epoch",
    "episodes": "episode, episode_steps, max_steps",
}


@pytest.mark.parametrize("trainer", REWARDS)
def test_the_reward_is_picked_from_a_trainers_names(trainer):
    names = REWARDS[trainer].split(", ")
    assert pick_reward(names) == pick_reward(reversed(names)) == names[0]


@pytest.mark.parametrize("trainer", STEPS)
def test_the_step_is_picked_from_a_trainers_names(trainer):
    names = STEPS[trainer].split(", ")
    assert pick_step(names) == pick_step(reversed(names)) == names[0]


def test_a_name_that_only_mentions_a_reward_is_not_the_reward():
    names = (
        "loss, reward_loss, reward_std, max_reward, reward_coef, reward_scale, timing_s/reward, reward_time, f1_score,"
        " num_rewards, reward_model/accuracy, reward_model_acc, rewards/chosen, rewards/margins, rewards/accuracies,"
        " return_code, returncode, reward_queue, frac_reward_zero_std, predicted_reward, retries"
    )
    assert [name for name in names.split(", ") if pick_reward([name])] == []


def test_a_name_that_only_mentions_a_step_is_not_the_step():
    names = "_step, step_time, steps_per_second, max_steps, rewards/step, timing_s/step, episode/steps, lr_step_size"
    assert [name for name in names.split(", ") if pick_step([name])] == []


@seed(1)
@given(st.lists(st.sampled_from(", ".join(REWARDS.values()).split(", ")) | st.text(max_size=12), max_size=20))
def test_a_choice_is_never_given_up_for_nothing_as_more_names_appear(names):
    picks = [pick_reward(names[:count]) for count in range(len(names) + 1)]
    assert picks == sorted(picks, key=lambda pick: pick is not None)
