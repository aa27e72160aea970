"""The notes that mean the same for every trainer. A trainer gives one by a `Sign` of that name."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Notes:
    """What a log has said besides its steps. A text is None, and a flag false, until a line says otherwise."""

    printed: Mapping[str, str]
    """Every note as it is stored. Only a trainer's own code reads these, since only it knows their names."""
    task: str | None
    run_folder: str | None
    log_folder: str | None
    checkpoint_folder: str | None
    experiment_root: str | None
    """The folder that a launcher made for the run and its retries. Its note is named `config`."""
    checkpoint_interval: int | None
    max_steps: int | None
    """A cap that ends the run before its total."""
    age_limit: str | None
    """The setting with its name, as in `max_age=4`."""
    waiting: str | None
    """The line that says what the next step waits for."""
    busy: bool
    """An evaluation or a save has begun since the last step."""
    idle: bool
    """The job found nothing left to do."""
    recounts: bool
    """It resumed, and counts its steps from the start again."""
    advanced: bool
    """Of an unknown trainer: some counter or bar has gone on, which may have been training."""
    stopped_early: bool
    finished: bool
    finished_earlier: bool
    """Before a requeue emptied the log."""
    wandb_url: str | None
    wandb_folder: str | None
    wandb_wanted: bool
    wandb_offline: bool
    task_died: str | None
    """srun's line about a task that failed."""
    step_aborted: bool
    srun_stopped: bool

    @classmethod
    def of(cls, *stored: Mapping[str, str]) -> "Notes":
        """From the notes of one log or of several, of which the later win."""
        printed = {name: value for notes in stored for name, value in notes.items()}
        return cls(
            printed=printed,
            task=printed.get("task"),
            run_folder=printed.get("run_folder"),
            log_folder=printed.get("log_folder"),
            checkpoint_folder=printed.get("checkpoint_folder"),
            experiment_root=printed.get("config"),
            checkpoint_interval=_count(printed.get("checkpoint_interval", "")),
            max_steps=_count(printed.get("max_steps", "")),
            age_limit=printed.get("age_limit"),
            waiting=printed.get("waiting"),
            busy="busy" in printed,
            idle="idle" in printed,
            recounts="recounts" in printed,
            advanced="advanced" in printed,
            stopped_early="stopped_early" in printed,
            finished="finished" in printed,
            finished_earlier="finished_earlier" in printed,
            wandb_url=printed.get("wandb_url"),
            wandb_folder=printed.get("wandb_folder"),
            wandb_wanted="wandb_wanted" in printed,
            wandb_offline="wandb_offline" in printed,
            task_died=printed.get("task_died"),
            step_aborted="step_aborted" in printed,
            srun_stopped="srun_stopped" in printed,
        )


def _count(text: str) -> int | None:
    return int(text) if text.isdecimal() else None
