"""The trainer of every run that no other claims."""

from rlconsole.trainers.base import Trainer
from rlconsole.trainers.generic.names import GENERIC, ROLES
from rlconsole.trainers.generic.parser import GenericParser
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.layouts.named import Checkpoints

TRAINER = Trainer(
    name=GENERIC,
    parser=GenericParser,
    reward_keys=(),
    signatures=(),
    prints_reward=False,
    roles=ROLES,
    checkpoints=Checkpoints(
        names=(
            r"(?:\w+[_-])?(?:model|step|update|iter|checkpoint|ckpt|epoch|agent|policy)[_-]?(\d+)(?:\.[a-z]+)?",
            r"(\d{12})",
        ),
        folders=(".", "checkpoints", "models", "*/checkpoints"),
    ),
    rollouts=(
        Dumps(
            files=("rollouts/*{step}.jsonl", "rollouts.jsonl"),
            prompt=("prompt", "question"),
            response=("response", "completion"),
            messages=("messages", "conversations"),
            reward=("reward", "score"),
            step=("step", "global_step"),
        ),
    ),
)
