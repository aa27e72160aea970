"""What verdicts need besides a run's logs."""

from dataclasses import dataclass

from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.contract import Term


@dataclass(frozen=True)
class Findings:
    """What was looked up for a run besides its logs."""

    contract: str = ""
    terms: tuple[Term, ...] = ()
    wandb: bool | None = None
    unreadable: str = ""
    """Why something that should have been checked could not be."""
    input_faults: tuple[str, ...] | None = None
    """What its trainer's stall checks found wrong with its input, if they looked."""
    concerns: tuple[Concern, ...] = ()
    milestones: tuple[Concern, ...] = ()
    """What the user asked to be told of, though nothing is wrong."""
    variant: str = ""
    """The parameters that tell it from other runs of its name, as in `lr=0.001 seed=2`."""


NO_FINDINGS = Findings()
