"""The trainers that rlconsole knows: the user's own first, then the built-in ones."""

import contextlib
import sys
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path

from rlconsole.config.formats.files import load
from rlconsole.config.paths import yaml_files
from rlconsole.errors import UserError
from rlconsole.trainers import nemo_rl, rlinf, rsl_rl, skyrl, terra, verl
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.declared.config import TrainerConfig
from rlconsole.trainers.failures.signatures import SHIPPED, Signatures, load_signatures
from rlconsole.trainers.from_yaml import from_config, shipped_trainers
from rlconsole.trainers.generic import trainer as generic
from rlconsole.trainers.generic.names import is_common, is_evaluation, is_one_of_many_terms, pick_reward
from rlconsole.trainers.layouts.base import Layout

Catalog = Mapping[str, Trainer]
READING_VERSION = 5
"""Raise it when the built-in parsers would make something else of the same log: cached logs are then read again."""
ENTRY_POINTS = "rlconsole.trainers"
_IN_PYTHON = [module.TRAINER for module in (skyrl, verl, rsl_rl, terra, rlinf, nemo_rl)]
BUILT_IN: Catalog = {trainer.name: trainer for trainer in (*_IN_PYTHON, *shipped_trainers(), generic.TRAINER)}
ADD_YOUR_OWN = "Describe it in trainers/NAME.yaml in the configuration folder: docs/trainers.md has an example."


class SiteCatalog(dict[str, Trainer]):
    """The trainers of a configuration folder, with that folder's failure signatures."""

    def __init__(self, trainers: Catalog, signatures: Signatures) -> None:
        super().__init__(trainers)
        self.signatures = signatures


def signatures_of(catalog: Catalog) -> Signatures:
    return catalog.signatures if isinstance(catalog, SiteCatalog) else SHIPPED


def _code_checksum(*modules: str) -> int:
    """A plug-in that is being written changes with no new version."""
    checksum = 0
    for name in modules:
        with contextlib.suppress(OSError, AttributeError, KeyError):
            checksum = zlib.crc32(Path(sys.modules[name].__file__ or "").read_bytes(), checksum)
    return checksum


def _plugged_in() -> list[Trainer]:
    trainers = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            trainer = entry.load()
            if not isinstance(trainer, Trainer):
                raise TypeError("it is not a Trainer")
        except Exception as error:
            raise UserError(
                entry.value, f"this trainer does not load ({error})", "Mend or uninstall its package."
            ) from None
        release = entry.dist.version if entry.dist else ""
        code = _code_checksum(entry.module, trainer.parser.__module__)
        trainers.append(replace(trainer, version=f"{trainer.version} {release} {code}"))
    return trainers


def _with_layout(trainer: Trainer) -> Trainer:
    """One that replaces a built-in trainer to read its logs otherwise still has that trainer's folders."""
    if trainer.name in BUILT_IN and trainer.layout is Layout:
        built_in = BUILT_IN[trainer.name]
        checkpoints = trainer.checkpoints or built_in.checkpoints
        rollouts = trainer.rollouts or built_in.rollouts
        publish = trainer.publish or built_in.publish
        return replace(trainer, layout=built_in.layout, checkpoints=checkpoints, rollouts=rollouts, publish=publish)
    return trainer


def load_catalog(folder: Path) -> Catalog:
    own = _plugged_in()
    for name, path in yaml_files(folder / "trainers").items():
        own.append(from_config(load(TrainerConfig, path, name=name)))
    by_name = {trainer.name: _with_layout(trainer) for trainer in own}
    return SiteCatalog({**by_name, **BUILT_IN, **by_name}, load_signatures(folder / "signatures"))


def version_of(catalog: Catalog) -> str:
    """Changes when a file could be read differently. Every trainer counts, since a new one may claim any log."""
    versions = [(trainer.name, trainer.version) for trainer in catalog.values()]
    return f"{READING_VERSION}.{zlib.crc32(ascii(versions).encode(), signatures_of(catalog).version)}"


def readers_of_tables(catalog: Catalog) -> Catalog:
    """The trainers whose parsers may take a JSON or CSV file for their log."""
    with_json_logs = (skyrl.TRAINER.name, verl.TRAINER.name)
    return {name: trainer for name, trainer in catalog.items() if name in with_json_logs or name not in BUILT_IN}


def _has_written(trainer: Trainer, keys: Collection[str]) -> bool:
    """Names that many trainers use count only as a pair, or for a user's own trainer, which was declared with them."""
    if any(key in keys for key in trainer.foreign_tags):
        return False
    rewards = [key for key in trainer.reward_keys if key in keys]
    tags = [key for key in trainer.tags if key in keys]
    if trainer.name not in BUILT_IN:
        return bool(rewards or tags)
    other = None if rewards or not tags else pick_reward(keys)
    if other and not (is_evaluation(other) or is_one_of_many_terms(other, keys)):
        return False  # a program that borrows some of its names would lose its own reward
    scoped = [key for key in rewards if "/" in key]
    is_pair = bool(rewards) and any(tag not in rewards for tag in tags)
    return is_pair or not all(map(is_common, [*scoped, *tags]))


def recognise_keys(keys: Collection[str], catalog: Catalog) -> Trainer | None:
    return next((trainer for trainer in catalog.values() if _has_written(trainer, keys)), None)
