"""Made-up log text in the trainers' real shapes."""

import json

RAY = "\x1b[36m(skyrl_entrypoint pid=4101)\x1b[0m "
CHATTER = (
    "\x1b[36m(AsyncVLLMInferenceEngine pid=77, ip=10.0.0.7)\x1b[0m INFO Engine 000: Running: 14 reqs, {'a/b': 1}\n"
)


def loguru(text, at="10:15:02"):
    header = (
        f"\x1b[32m2026-06-01 {at}.123\x1b[0m | \x1b[1mINFO    \x1b[0m | \x1b[36mskyrl_train.trainer\x1b[0m:train:261"
    )
    return f"{RAY}{header} - \x1b[1m\x1b[32m{text}\x1b[0m\n"


def mirror(step, reward, kind="train", **more):
    metrics = {"reward/avg_raw_reward": reward, "trainer/global_step": step, **more}
    return loguru(f"WANDB_MIRROR kind={kind} step={step} metrics={json.dumps(metrics, sort_keys=True)}")


def block(step, reward):
    lines = [
        "{'async/staleness_max': 3,",
        f" 'reward/avg_raw_reward': '{reward:.4f}',",
        f" 'trainer/global_step': {step}}}",
    ]
    return loguru(f"Step {step}: ") + CHATTER.join(f"{RAY}{line}\n" for line in lines)


def plain(step, reward):
    said = [
        "Started: 'step'",
        f"reward/avg_pass_at_8: 0.61, reward/avg_raw_reward: {reward} (effective_batch=512 samples)",
        "{'policy_loss': 0.25, 'policy_entropy': 0.5}",
        "Finished: 'step', time cost: 7.04s",
    ]
    return "".join(map(loguru, said))


def skyrl(rewards, first=1, shape=mirror):
    return "".join(shape(step, reward) + CHATTER for step, reward in enumerate(rewards, first))


def rsl_rl(step, reward, total=100, label="Mean reward", seconds=1.21):
    reward_line = "" if reward is None else f"{label + ':':>40} {reward:.2f} \n"
    return (
        f"{'#' * 80}\n\x1b[1m      Learning iteration {step}/{total}      \x1b[0m\n\n"
        f"{'Mean value loss:':>40} 0.0210\n{reward_line}{'Episode_Termination/time_out:':>40} 0.1200\n"
        f"{'-' * 80}\n{'Iteration time:':>40} {seconds}s\n{'ETA:':>40} 00:30:02\n\n"
    )


def run_folder(name):
    return f"Storing git diff for 'robot' in: /work/logs/rsl_rl/walk/{name}/git/robot.diff\nActor MLP: Sequential(\n"


def traceback(headline):
    return f'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n    main()\n{headline}\n'


def by_hand(rewards):
    """The EMA rule, written out apart from the product's."""
    average = rewards[0]
    for reward in rewards[1:]:
        average = reward / 3 + 2 * average / 3
    return average
