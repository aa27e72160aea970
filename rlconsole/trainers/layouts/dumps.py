"""Where a trainer dumps its rollouts, and what their fields are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rlconsole.config.formats.schema import Invalid

MAX_DEPTH = 10
MAX_STARS = 3


@dataclass(frozen=True)
class Dumps:
    """One kind of a trainer's rollouts: JSON lines, Parquet, or trials. Of several fields, the first present counts."""

    files: tuple[str, ...]
    """From each of the run's folders, with `*` for any text and `{step}`. The first that finds any is used."""
    prompt: tuple[str, ...] = ()
    response: tuple[str, ...] = ()
    messages: tuple[str, ...] = ()
    """The whole conversation, instead of a prompt and a response."""
    reward: tuple[str, ...] = ()
    step: tuple[str, ...] = ("step",)
    """For files whose names have none."""
    verifier: tuple[str, ...] = ()
    setting: str = ""
    """A sentence that says how to make the trainer write them."""
    title: str = "rollouts"
    offset: int = 0
    """What to add to a dump's step to get the printed one."""
    batched: bool = False
    """Each field of a row is a list, with an item for each rollout."""
    sum_except: tuple[str, ...] = ()
    """Where there is no `reward`, it is the sum of every number but these."""
    part_metric: str = ""
    """The metric that shows a field to be a part of that sum, with `*` for the field."""
    ignore: tuple[str, ...] = ()
    """Other files in a step's folder."""
    trials: bool = False
    """Each is a folder, as Harbor writes them."""
    notes: tuple[str, ...] = ("rollout_folder",)
    """The trainer's notes that name their folder. The first that a log has is used, and is empty if they are off."""

    def __post_init__(self) -> None:
        if not self.files or not all(self.files):
            raise Invalid("files", "is empty", "Give a path from the run's folder, such as 'rollouts/{step}.jsonl'.")
        for path in self.files:
            if path.count("/") >= MAX_DEPTH or path.count("*") > MAX_STARS or path.count("{step}") > 1:
                fix = f"Use at most {MAX_DEPTH} levels, {MAX_STARS} of *, and one {{step}}."
                raise Invalid("files", "reaches too far", fix)
            if set(path.replace("{step}", "")) & set("\\({"):
                raise Invalid("files", "is not a plain path", "Write {step} for the step, and * for any other text.")
        if not (self.response or self.messages or self.trials):
            raise Invalid("response", "is missing", "Name the field that holds it, or give 'messages'.")

    def reward_parts(self, metrics: Sequence[str]) -> list[str]:
        """The fields that a run's metrics show to be parts of its reward."""
        before, _, after = map(re.escape, self.part_metric.partition("*"))
        matches = (re.search(f"{before}(.+){after}$", metric) for metric in metrics if self.part_metric)
        return [match[1] for match in matches if match]
