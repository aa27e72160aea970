"""A Hydra configuration to check overrides against."""

BASE = "cluster:\n  component_placement:\n    actor,env, rollout: 0-3\n    reward: 4\nactor:\n  seed: 1\n"
