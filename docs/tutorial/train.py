"""A tiny real trainer for the tutorial: REINFORCE on a bandit with ten arms. It needs nothing but Python."""

import math
import pickle
import random
import time
from pathlib import Path

STEPS = 100
PULLS = 32
RATE = 0.05
PAYS = [arm / 10 for arm in range(10)]

preferences = [0.0] * len(PAYS)
Path("checkpoints").mkdir(exist_ok=True)
for step in range(1, STEPS + 1):
    weights = [math.exp(preference) for preference in preferences]
    chances = [weight / sum(weights) for weight in weights]
    arms = random.choices(range(len(PAYS)), chances, k=PULLS)
    rewards = [float(random.random() < PAYS[arm]) for arm in arms]
    mean = sum(rewards) / PULLS
    for arm, reward in zip(arms, rewards):
        preferences[arm] += RATE * (reward - mean)
    entropy = -sum(chance * math.log(chance) for chance in chances)
    print(f"step={step} mean_reward={mean:.3f} entropy={entropy:.3f}", flush=True)
    if step % 10 == 0:
        Path(f"checkpoints/model_{step}.pkl").write_bytes(pickle.dumps(preferences))
    time.sleep(0.2)
