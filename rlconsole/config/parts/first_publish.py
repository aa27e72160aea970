"""The `publish` part that a newcomer's answers make, and adding it to the end of `config.yaml`."""

import os
from dataclasses import dataclass
from pathlib import Path

import yaml

from rlconsole.config.formats.drafts import replacing
from rlconsole.config.formats.files import parse_yaml, read_file
from rlconsole.config.parts.publish import HubSettings, PublishSettings
from rlconsole.config.paths import make_private, yaml_files
from rlconsole.errors import Refused, UserError, from_os


@dataclass(frozen=True)
class Addition:
    """Lines for the end of a file, which must still hold what it held when they were shown."""

    path: Path
    before: bytes | None
    lines: str

    @property
    def after(self) -> bytes:
        before = self.before or b""
        line_end = b"\r\n" if b"\r\n" in before else b"\n"
        gap = line_end if before and not before.endswith(b"\n") else b""
        return before + gap + self.lines.encode().replace(b"\n", line_end)


def settings_for(owner: str, hub_folder: str) -> PublishSettings:
    hub = HubSettings("folder", hub_folder) if hub_folder else HubSettings()
    return PublishSettings(model_repo=f"{owner}/{{job}}-{{step}}", trace_repo=f"{owner}/{{job}}-traces", hub=hub)


def _content(path: Path) -> bytes | None:
    return read_file(path) if path.exists() else None


def addition_for(folder: Path, settings: PublishSettings) -> Addition | None:
    """None if lines at the file's end would not do, as when it has a `publish` already or is written in braces."""
    publish: dict[str, object] = {"model_repo": settings.model_repo, "trace_repo": settings.trace_repo}
    if settings.hub.kind == "folder":
        publish["hub"] = {"kind": "folder", "path": settings.hub.path}
    path = yaml_files(folder).get("config", folder / "config.yaml")
    addition = Addition(path, _content(path), yaml.safe_dump({"publish": publish}, sort_keys=False, width=1000))
    try:
        before = parse_yaml(addition.before or b"", path) or {}
        fits = isinstance(before, dict) and parse_yaml(addition.after, path) == before | {"publish": publish}
    except UserError:
        return None
    return addition if fits else None


def add(addition: Addition) -> None:
    path = Path(os.path.realpath(addition.path))  # it may be a link into the user's dotfiles
    if _content(path) != addition.before:
        raise Refused(str(addition.path), "it has changed since it was read", "Nothing was added.")
    try:
        make_private(path.parent)
        with replacing(path, durable=True) as file:
            file.write(addition.after)
            if addition.before is not None:
                os.fchmod(file.fileno(), path.stat().st_mode & 0o7777)
    except OSError as error:
        raise from_os(error, path) from None
