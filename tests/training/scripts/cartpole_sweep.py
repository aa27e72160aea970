"""The same under Hydra. It prints nothing, so only its event file shows its steps."""

from dataclasses import dataclass

import hydra
from hydra.core.config_store import ConfigStore


@dataclass
class Config:
    lr: float = 3e-4
    seed: int = 0


ConfigStore.instance().store(name="config", node=Config)


@hydra.main(config_name="config", version_base="1.3")
def main(config):
    import cartpole  # only the jobs need PyTorch

    cartpole.train(config.seed, verbose=0, lr=config.lr)


if __name__ == "__main__":
    main()
