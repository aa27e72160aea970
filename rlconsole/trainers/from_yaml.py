"""A trainer from a few lines of YAML: a user's own, or one of those that ship with rlconsole."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from rlconsole.config.formats import patterns
from rlconsole.config.formats.schema import build
from rlconsole.config.paths import yaml_files
from rlconsole.trainers.base import Sign, Trainer
from rlconsole.trainers.declared.config import TrainerConfig
from rlconsole.trainers.declared.parser import DeclaredParser
from rlconsole.trainers.failures.literals import required_texts
from rlconsole.trainers.roles import ROLES

PRESETS = Path(__file__).parents[1] / "presets" / "trainers"


@dataclass(frozen=True)
class _DeclaredSign(Sign):
    """A sign whose pattern a user may have written."""

    def find(self, line: str) -> str | None:
        match = patterns.search(self.pattern, line) if self.text in line else None
        return None if match is None else match[match.lastindex or 0] or ""


def _signs(name: str, sought: Iterable[str]) -> list[Sign]:
    return [_DeclaredSign(name, text, pattern) for pattern in sought for text in required_texts(pattern)]


def _signatures(config: TrainerConfig) -> list[Sign]:
    banners = [Sign("banner", text) for text in config.banner if text]
    if config.signature:
        return [*_signs("step", config.signature), *banners]
    steps = [_DeclaredSign("step", text, "" if config.count else config.step) for text in config.marker]
    if config.step and (config.lines or config.until):  # the step may be on another line than the marker
        steps += [_DeclaredSign("step", text, config.step) for text in required_texts(config.step)]
    return [*dict.fromkeys(steps), *banners]


def from_config(config: TrainerConfig) -> Trainer:
    names = list(config.stages)
    roles = {role: config.roles[role] for role in ROLES if role in config.roles}
    if config.seconds:
        roles["seconds"] = (config.seconds,)
    notes = [Sign("finished", text) for text in config.finished if text]
    notes += [sign for name, sought in config.notes.items() for sign in _signs(name, sought)]
    return Trainer(
        name=config.name,
        parser=type("Parser", (DeclaredParser,), {"config": config}),
        reward_keys=config.reward,
        signatures=tuple(_signatures(config)),
        stages=tuple(Sign(name, text, from_workers=True) for name, texts in config.stages.items() for text in texts),
        ready=tuple(names[names.index(config.ready) :]) if config.ready else (),
        notes=tuple(notes),
        tags=config.tags,
        foreign_tags=config.foreign_tags,
        step_key=config.step_key,
        tag_step_offset=config.step_offset,
        prints_reward=config.prints_reward,
        drivers=config.driver or None,
        counts_from=config.counts_from,
        version=str(zlib.crc32(ascii(config).encode())),
        roles=roles,
        fixes=config.fixes,
        checkpoints=config.checkpoints,
        rollouts=config.rollouts,
        publish=config.publish,
    )


def shipped_trainers() -> list[Trainer]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # every command reads these, and C is ten times as fast
    files = {name: yaml.load(path.read_bytes(), loader) for name, path in yaml_files(PRESETS).items()}
    return [from_config(build(TrainerConfig, data, name=name)) for name, data in files.items()]
