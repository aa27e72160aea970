"""What the user has chosen on screen, kept in the state folder because their YAML is never rewritten."""

import contextlib
import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import replace_private
from rlconsole.config.settings import Config


@dataclass(frozen=True)
class Preferences:
    """The theme, the columns and the pinned metrics that were last chosen."""

    version: int = 1
    theme: str = ""
    columns: tuple[str, ...] = ()
    configured: str = ""
    """What config.yaml said at the time. Once that changes, it wins."""
    pinned: tuple[str, ...] = ()


def _configured(config: Config) -> str:
    return json.dumps([config.settings.theme, config.settings.columns])


def load_preferences(config: Config) -> Preferences:
    with contextlib.suppress(OSError, ValueError, Invalid):
        saved = build(Preferences, json.loads((config.state / "view.json").read_bytes()))
        if saved.configured == _configured(config):
            return saved
        return Preferences(configured=_configured(config), pinned=saved.pinned)
    return Preferences(configured=_configured(config))


def save_preferences(config: Config, preferences: Preferences) -> None:
    with contextlib.suppress(OSError):
        replace_private(config.state / "view.json", json.dumps(asdict(preferences)))


def remember(config: Config, **chosen: Any) -> None:
    save_preferences(config, replace(load_preferences(config), **chosen))
