"""A published model, and the rows that describe it."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from rlconsole.cleanup.registry.tables import Row

MARK = {"registered_with": "rlconsole"}
TIMES = ("training_start", "training_end")
_HUB = "https://huggingface.co"


@dataclass(frozen=True)
class Model:
    """A published model, as the registry is to record it."""

    repo: str
    url: str
    base_model: str
    datasets: tuple[str, ...]
    started: float | None
    ended: float | None
    wandb_url: str
    traces_url: str
    agent: str
    size_b: int | None
    step: int
    job: str

    @property
    def dataset_names(self) -> list[str]:
        return list(dict.fromkeys(self.datasets))

    @property
    def agent_name(self) -> str:
        return self.agent or ",".join(self.datasets).rstrip("/").rpartition("/")[2] or "unknown"


def stamp(seconds: float | None = None) -> str:
    return datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC).isoformat()


def same_time(stamped: object, other: object) -> bool:
    try:
        moments = [datetime.fromisoformat(str(text)) for text in (stamped, other)]
    except ValueError:
        return False
    first, second = (moment.replace(tzinfo=moment.tzinfo or UTC) for moment in moments)
    return abs((first - second).total_seconds()) < 1


def parameters(row: Row) -> Row:
    found = row["training_parameters"]
    return found if isinstance(found, dict) else {}


def facts(model: Model) -> Row:
    """The columns that must hold these values. What is not known is left out, so it never erases what was."""
    names = model.dataset_names
    known = {
        "training_start": None if model.started is None else stamp(model.started),
        "training_end": None if model.ended is None else stamp(model.ended),
        "wandb_link": model.wandb_url,
        "traces_location_s3": model.traces_url,
        "model_size_B": model.size_b,
    }
    return {
        "name": model.repo,
        "weights_location": model.url,
        "training_type": "RL",
        "training_status": "completed",
        "dataset_names": ",".join(names) if len(names) > 1 else None,
    } | {column: value for column, value in known.items() if value}


def training_parameters(model: Model) -> Row:
    config = f"{model.url}/blob/main/config.json" if _is_web(model.url) else f"{model.url}/config.json"
    return {"config_blob": config, "hf_repo": model.repo, "job": model.job, "step": model.step} | MARK


def _is_web(location: str) -> bool:
    return location.startswith(("https://", "http://"))


def _location(name: str, hub: str) -> str:
    """A base model or a dataset is a repo on the Hub, or else a path."""
    return f"{hub}/{name}" if re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) else name


def _origin(location: str, creator: str) -> Row:
    place = "HuggingFace" if _is_web(location) else "local"
    return {"created_by": creator, "creation_location": place, "creation_time": stamp(), "updated_at": stamp()}


def new_model(model: Model, creator: str) -> Row:
    """What a new row holds besides the facts and the references to other rows."""
    return _origin(model.url, creator) | {
        "is_external": True,
        "training_start": stamp(model.ended),
        "training_parameters": training_parameters(model),
        "wandb_link": "",
        "traces_location_s3": "",
    }


def new_base_model(name: str, creator: str, agent_id: str) -> Row:
    location = _location(name, _HUB)
    source = "huggingface_hub" if _is_web(location) else "local"
    return _origin(location, creator) | {
        "weights_location": location,
        "is_external": True,
        "training_start": stamp(0),
        "training_parameters": {"source": source, "registered_at": stamp(), "base_model": True},
        "agent_id": agent_id,
    }


def new_dataset(name: str, creator: str) -> Row:
    location = _location(name, f"{_HUB}/datasets")
    return _origin(location, creator) | {
        "data_location": location,
        "generation_parameters": MARK,
        "dataset_type": "RL",
        "generation_status": "completed",
    }
