"""What the rules need from a database."""

from typing import Any, Protocol

Row = dict[str, Any]

# The columns that are read or written. A registry may have more.
COLUMNS = {
    "models": (
        "id name created_by creation_location weights_location is_external training_start training_end"
        " training_parameters agent_id base_model_id dataset_id dataset_names training_type training_status"
        " wandb_link traces_location_s3 creation_time updated_at duplicate_of model_size_B"
    ).split(),
    "datasets": (
        "id name created_by creation_location data_location generation_parameters dataset_type generation_status"
        " creation_time updated_at"
    ).split(),
    "agents": ["id", "name", "updated_at"],
    "sandbox_jobs": ["id", "username", "model_id"],
    "sandbox_trials": ["id", "job_id"],
    "sandbox_trial_model_usage": ["trial_id", "model_id", "model_provider"],
}
BATCH = 100
"""How many ids one `select` takes, since they have to fit in a URL."""


class Taken(Exception):
    """An insert met a row with the same id or unique name."""


class NotDeleted(Exception):
    """The database would not delete a row. The text says why."""


class Tables(Protocol):
    """What the registry needs of a database."""

    @property
    def where(self) -> str: ...

    def check(self) -> None: ...

    def sees_every_row(self) -> bool: ...

    def select(self, table: str, column: str, *values: str) -> list[Row]:
        """Every row whose column equals one of the values. Only ids come several at a time."""

    def insert(self, table: str, row: Row) -> None: ...

    def update(self, table: str, row_id: str, changes: Row) -> None: ...

    def delete(self, table: str, row_id: str) -> None:
        """This and `update` can be denied in silence, so the caller reads the row again."""
