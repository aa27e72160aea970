"""Stable-Baselines3's PPO on CartPole."""

from pathlib import Path

import own_values
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.utils import safe_mean

ROLLOUT = 128
UPDATES = 24


class Rewards(BaseCallback):
    def __init__(self):
        super().__init__()
        self.by_step = {}

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        self.by_step[self.num_timesteps] = safe_mean([episode["r"] for episode in self.model.ep_info_buffer])


def train(seed, verbose, lr=3e-4):
    model = PPO(
        "MlpPolicy", "CartPole-v1", lr, n_steps=ROLLOUT, n_epochs=4, seed=seed, verbose=verbose, tensorboard_log="tb"
    )
    rewards = Rewards()
    model.learn(ROLLOUT * UPDATES, callback=[rewards, CheckpointCallback(4 * ROLLOUT, "checkpoints", "ppo")])
    saved = {int(path.name.split("_")[1]): path for path in Path("checkpoints").iterdir()}
    own_values.save(model.num_timesteps, rewards.by_step, saved)


if __name__ == "__main__":
    train(seed=0, verbose=1)
