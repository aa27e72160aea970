import pytest

from rlconsole.trainers.generic.role_names import ranked_for_role
from rlconsole.trainers.roles import ROLES

NAMES = {
    "entropy": "entropy, losses/entropy, policy/entropy_avg, train/entropy_loss, Loss / Entropy loss, dist_entropy",
    "kl": "kl, train/approx_kl, objective/kl1_avg, info/kl, actor/approxkl, training/kl_mean, MeanKL, train/kl_loss",
    "grad_norm": "grad_norm, train/grad_norm, GradNorm, optim/grad_norm",
    "length": "completions/mean_length, rollout/ep_len_mean, charts/episodic_length, rollout/response_lengths, EpLen",
    "truncated": "completions/clipped_ratio, response_length/clip_ratio",
    "signal": "frac_reward_zero_std, train/frac_reward_zero_std, loss/avg_raw_advantages_abs, critic/advantages/max",
    "seconds": "perf/step_time, timing_s/step, time_this_iter_s, sec_per_iter",
    None: "ent_coef, entropy_coef, target_entropy, eval/entropy, kl_coef, target_kl, Mismatch KL, critic/grad_norm,"
    " time, time/time_elapsed, time/iterations, clip_ratio, advantages/mean, reward_std, prompt_length/clip_ratio",
}


@pytest.mark.parametrize(("role", "names"), NAMES.items(), ids=map(str, NAMES))
def test_a_name_has_the_role_that_its_words_say_and_no_other(role, names):
    for name in names.split(", "):
        assert [found for found in ROLES if ranked_for_role((name,), found)] == ([role] if role else []), name


@pytest.mark.parametrize(
    ("keys", "role", "expected"),
    [
        (("train/entropy_loss", "train/entropy"), "entropy", ("train/entropy", "train/entropy_loss")),
        (("Loss / Entropy loss", "Coefficient / Entropy coefficient"), "entropy", ()),
        (("rollout/truncated", "rollout/response_lengths"), "truncated", ("rollout/truncated",)),
        (("rollout/truncated", "rollout/ep_len_mean"), "truncated", ()),
        (("truncated_frac", "resp_len"), "truncated", ("truncated_frac",)),
        (("gen_len", "prompt_len"), "length", ("gen_len",)),
        (("reward_std", "completion_length"), "signal", ("reward_std",)),
    ],
)
def test_the_other_names_of_a_run_decide_between_meanings(keys, role, expected):
    assert ranked_for_role(keys, role) == expected
