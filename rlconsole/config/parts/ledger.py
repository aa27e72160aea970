"""The `ledger` part of `config.yaml`."""

from dataclasses import dataclass, field

from rlconsole.config.formats.schema import check_choice

# Column titles without case, spaces or punctuation. The earlier spelling wins where a table has two.
SPELLINGS = {
    "job": "jobid jobids job jobs slurmjobid slurmjobids slurmjob slurmjobs slurmid slurm jobnumber",
    "name": "runname run name experiment experimentname jobname",
    "cluster": "cluster site",
    "state": "state status finalstate finalstatus jobstate outcome verdict",
    "label": "label terminallabel finallabel",
    "wandb_url": "wandburl wburl wandblink wblink url link",
    "wandb_run": "wandbrun wbrun wandbrunid wbrunid wandbid wbid wandb wb",
    "artifacts": "artifacts artifact artifactpaths artifactpath rundir runfolder paths path",
    "log": "log logs logpath slurmlog",
    "task": "task",
    "notes": "notes note comments comment remarks",
    "condition": "condition setting",
    "checkpoint": "checkpoint bestcheckpoint best",
    "benchmark": "benchmark evidence",
}


@dataclass(frozen=True)
class LedgerSettings:
    """Where the experiment ledger is, and which runs belong in it."""

    path: str = ""
    """The ledger's folder."""
    cluster: str = ""
    """The cluster that the folder is on, if it is not here."""
    runs: tuple[str, ...] = ("*",)
    """Patterns for the names of the live runs that should have a row."""
    columns: dict[str, str] = field(default_factory=dict)
    """Your own titles, such as `job: Slurm no.`"""

    def __post_init__(self) -> None:
        for name in self.columns:
            check_choice(f"columns.{name}", name, SPELLINGS)
