"""The demo's runs."""

from dataclasses import dataclass, replace

from rlconsole.demo import learning
from rlconsole.demo.trainers import IMPORT_ERROR, OUT_OF_MEMORY


@dataclass(frozen=True)
class Story:
    """One made-up run: its trainer, how it learns, and what goes wrong."""

    cluster: str
    name: str
    trainer: str
    total: int
    seconds: float
    """How long a step takes."""
    done: int = 0
    """How far it has got when the demo opens."""
    rewards: tuple[float, float] = (0.1, 0.6)
    timed_out_at: tuple[int, ...] = ()
    retries: int = 0
    queued_for: float = 0
    crash: str = ""
    hung_for: float = 0
    ended_ago: float = 0
    trouble: str = ""
    """`nan`, `collapse`, `idle`, `age`, `starved`, `stuck`, `short`, `back` from a cancel, or `launched`."""
    crashes: int = 0
    """How many earlier jobs crashed."""
    banner: str = ""
    """What the batch script of a launched run prints first."""
    shape: learning.Shape = learning.steady
    arguments: str = ""
    """What follows its script on the submit line. Runs of one name that differ in them are a sweep."""


CLUSTERS = ("aster", "birch", "cedar")
NEAR_QUOTA = "rl__long_70b"
DROPS_OUT = "cedar"
STORIES = (
    Story("aster", "2026-03-30_22-10-27_dig_s201", "rsl_rl", 5000, 2, crash=OUT_OF_MEMORY, ended_ago=1500),
    Story("aster", "2026-03-30_18-41-02_dig_s202", "rsl_rl", 9000, 2, done=640, rewards=(-1, 160)),
    Story("aster", "2026-03-31_07-05-44_turn_s7", "rsl_rl", 9000, 2, rewards=(-2, 40)),
    Story("aster", "2026-03-31_07-06-10_turn_s8", "rsl_rl", 9000, 2, rewards=(-2, 40), queued_for=75),
    Story("birch", "rl__swe_32b", "skyrl", 80, 900, done=41, timed_out_at=(13, 27), retries=2, hung_for=7500),
    Story("birch", "rl__math_8b", "skyrl", 600, 12, done=212, rewards=(0.2, 0.9), timed_out_at=(120,), retries=1),
    Story("birch", "rl__tb_8b", "skyrl", 80, 600, done=80, rewards=(0.05, 0.55), timed_out_at=(33, 62), ended_ago=5400),
    Story("birch", "rl__sql_14b", "skyrl", 120, 20, queued_for=7200),
    Story("aster", "terra-solo", "terra", 9536, 4, done=410, rewards=(-0.2, 9)),
    Story("aster", "ppo_gsm8k", "verl", 400, 10, done=150, rewards=(0.3, 0.8)),
    Story("birch", "grpo_async", "nemo_rl", 500, 9, done=212, rewards=(0.35, 0.9)),
    Story("cedar", "rlpd_pick_cube", "rlinf", 1000, 15, done=180, rewards=(0.0, 1.2)),
    Story("aster", "ppo_math_hot", "verl", 900, 10, done=90, rewards=(0.3, 2), trouble="collapse"),
    Story("aster", "ppo_code_fp16", "verl", 900, 10, done=60, trouble="nan"),
    Story("aster", "terra-mixed", "terra", 9536, 30, done=120, rewards=(0, 9), trouble="idle"),
    Story("aster", "terra-long", "terra", 9536, 60, done=300, rewards=(0, 9), timed_out_at=(300,), ended_ago=3000),
    Story("birch", "grpo_windowed", "nemo_rl", 500, 9, done=70, trouble="age"),
    Story("birch", "rl__web_8b", "skyrl", 80, 600, crash=IMPORT_ERROR, crashes=2, retries=1, queued_for=7200),
    Story("birch", "rl__eval_after", "skyrl", 80, 600, queued_for=1e9, trouble="stuck"),
    Story("birch", "rl__long_70b", "skyrl", 400, 900, done=90, trouble="short"),
    Story("cedar", "rlpd_stack", "rlinf", 1000, 15, done=60, timed_out_at=(40,), trouble="back"),
    Story("cedar", "rlpd_peg", "rlinf", 1000, 15, done=12, hung_for=2400, trouble="starved"),
    Story("cedar", "rl__code_4b", "skyrl", 900, 8, done=330, rewards=(0.3, 0.75)),
    Story("cedar", "datagen__shards", "shell", 4000, 6, done=420),
)
"""A bad night, with every kind of trouble."""
_RARE_TROUBLE = (
    "ppo_code_fp16",
    "terra-mixed",
    "grpo_windowed",
    "rl__web_8b",
    "rl__eval_after",
    "rlpd_stack",
    "rlpd_peg",
)
_SHAPES = {
    "ppo_gsm8k": learning.dip,
    "grpo_async": learning.quick,
    "rl__code_4b": learning.late,
    "rlpd_pick_cube": learning.stairs,
}
_MORE = (
    Story("aster", "grpo_countdown", "trl", 600, 20, done=240, rewards=(0.05, 0.8), shape=learning.late),
    Story("cedar", "ppo_walker", "sb3", 900, 6, done=310, rewards=(15, 3400), shape=learning.stairs),
    Story("aster", "grpo_sudoku", "trl", 150, 60, done=150, ended_ago=130_000, shape=learning.quick),
    Story("cedar", "ppo_hopper", "sb3", 200, 6, done=200, rewards=(10, 2600), ended_ago=40_000, shape=learning.dip),
)
SWEEP = tuple(
    Story("aster", "lr_sweep", "verl", 120, 10, 120, (0.2, high), ended_ago=9000, arguments=f"lr={rate} seed={seed}")
    for rate, highs in {"1e-6": (0.46, 0.58), "3e-6": (0.86, 0.72)}.items()
    for seed, high in enumerate(highs, 1)
)
USUAL_WEEK = (
    *(
        replace(story, shape=_SHAPES.get(story.name, story.shape))
        for story in STORIES
        if story.name not in _RARE_TROUBLE
    ),
    *_MORE,
    *SWEEP,
)
"""Most runs are healthy, and a few need you."""
TEAMMATES_STORIES = (
    Story("birch", "rl__math_14b", "skyrl", 600, 15, done=48, rewards=(0.3, 2.5)),
    Story("birch", "ppo_math_kl", "verl", 400, 10, crash=OUT_OF_MEMORY, ended_ago=900),
    Story("birch", "rl__math_32b", "skyrl", 600, 30, queued_for=2700),
)
"""Another user's, on one cluster."""
