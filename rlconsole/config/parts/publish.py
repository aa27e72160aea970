"""The `publish` part of `config.yaml`, and the presets that it can be based on."""

import string
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from rlconsole.config.formats.files import load
from rlconsole.config.formats.schema import Invalid, check_choice, check_positive
from rlconsole.config.paths import yaml_files

PRESETS = Path(__file__).parents[2] / "presets" / "publish"
PLACEHOLDERS = ("job", "step", "size")


@dataclass(frozen=True)
class HubSettings:
    """Where models and datasets are published: Hugging Face, or a folder."""

    kind: Literal["huggingface", "folder"] = "huggingface"
    """A `folder` keeps `models/ORG/NAME/` and `datasets/ORG/NAME/` under `path`."""
    path: str = ""
    """That folder."""
    timeout_seconds: float = 300
    """How long the Hub may stay silent."""

    def __post_init__(self) -> None:
        check_positive(self, "timeout_seconds")
        if self.kind == "folder" and not self.path:
            raise Invalid("path", "is missing", "Name the folder that is to hold the repos.")


@dataclass(frozen=True)
class RegistrySettings:
    """Where published models are registered, if anywhere."""

    kind: Literal["none", "supabase", "sqlite"] = "none"
    """Where published models are registered."""
    path: str = ""
    """The SQLite file."""
    owners: tuple[str, ...] = ()
    """The values of `created_by` and `username` that mean you."""

    def __post_init__(self) -> None:
        if self.kind == "sqlite" and not self.path:
            raise Invalid("path", "is missing", "Name the database file.")


@dataclass(frozen=True)
class PublishSettings:
    """What a cleanup publishes, where to, and under which names."""

    based_on: str = ""
    """`ot-agent` fills in that team's repos, `$SCRATCH/upload_staging` and Supabase."""
    model_repo: str = ""
    """A pattern for the model's repo. `{size}` comes from the base model's name, else from the weights."""
    trace_repo: str = ""
    """A pattern for the repo of its traces."""
    duplicate_repo: str = ""
    """The trainer's own upload, unless the launch line names it. By default, the model's `ORG/{job}`."""
    staging: str = ""
    """Has room for logs and traces, not weights. By default, `.rlconsole-staging` beside the run's folder."""
    notes: str = ""
    """A text or Markdown file in which the team notes each job's base model."""
    hub: HubSettings = HubSettings()
    registry: RegistrySettings = RegistrySettings()
    license: str = ""
    """The licence of every new model card, as the Hub names it."""

    def __post_init__(self) -> None:
        if self.based_on:
            check_choice("based_on", self.based_on, yaml_files(PRESETS))
        for key in ("model_repo", "trace_repo", "duplicate_repo"):
            try:
                parts = list(string.Formatter().parse(getattr(self, key)))
            except ValueError as error:
                raise Invalid(key, f"is not a pattern ({error})", "Write it as ORG/{job}-{step}-{size}.") from None
            for _, name, layout, conversion in parts:
                if name is not None:
                    check_choice(key, name + (layout or "") + (conversion or ""), PLACEHOLDERS)

    def filled(self) -> "PublishSettings":
        """With the preset's value for every key that is left out."""
        if not self.based_on:
            return self
        preset = load(PublishSettings, yaml_files(PRESETS)[self.based_on])
        own = {
            setting.name: getattr(self, setting.name)
            for setting in fields(self)
            if getattr(self, setting.name) != setting.default
        }
        return replace(replace(preset, **own), based_on="")
