"""rsl_rl's PPO, on points that are rewarded for moving to the origin."""

import statistics
import time
from pathlib import Path

import own_values
import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

NETWORK = {"class_name": "MLPModel", "hidden_dims": [32]}
CONFIG = {
    "num_steps_per_env": 16,
    "save_interval": 5,
    "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
    "algorithm": {"class_name": "PPO", "num_learning_epochs": 2, "num_mini_batches": 2},
    "actor": {**NETWORK, "distribution_cfg": {"class_name": "GaussianDistribution"}},
    "critic": NETWORK,
}


class Points(VecEnv):
    num_envs = 32
    num_actions = 2
    max_episode_length = 16
    device = "cpu"
    cfg = {}

    def __init__(self):
        self.episode_length_buf = torch.zeros(self.num_envs, dtype=torch.long)
        self.places = torch.randn(self.num_envs, 2)

    def get_observations(self):
        return TensorDict({"policy": self.places}, batch_size=[self.num_envs])

    def step(self, actions):
        moved = self.places + actions.clamp(-1, 1) / 4
        self.episode_length_buf = (self.episode_length_buf + 1) % self.max_episode_length
        done = self.episode_length_buf == 0
        self.places = torch.where(done[:, None], torch.randn_like(moved), moved)
        return self.get_observations(), 2 - moved.norm(dim=1), done, {"time_outs": done}


class Runner(OnPolicyRunner):
    def learn(self, iterations):
        rewards = {}
        log = self.logger.log

        def log_and_remember(it, **details):
            log(it=it, **details)
            rewards[it] = statistics.mean(self.logger.step_buffers["Training/mean_reward"])

        self.logger.log = log_and_remember
        super().learn(iterations)
        return rewards


torch.manual_seed(0)
folder = Path("logs/rsl_rl/points", time.strftime("%Y-%m-%d_%H-%M-%S"))
runner = Runner(Points(), CONFIG, log_dir=str(folder))
rewards = runner.learn(30)
saved = {int(path.stem.removeprefix("model_")): path for path in folder.glob("model_*.pt")}
own_values.save(runner.current_learning_iteration, rewards, saved)
