"""The files of a small demo buffer."""

from rlconsole.lint.demo_buffer import ENTRIES, IDS

META = {"trajectory_format": "pt", "size": 3, "total_samples": 30, "trajectory_counter": 3, "seed": 1234}
BARE = {
    str(one): {
        "num_samples": 10,
        "trajectory_id": one,
        "max_episode_length": 10,
        "shape": [10, 1],
        "model_weights_id": "w",
    }
    for one in range(3)
}
TOP = {ENTRIES: BARE, IDS: [0, 1, 2]}
FILES = [f"trajectory_{one}_w.pt" for one in range(3)]
