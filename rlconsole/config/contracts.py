"""`contracts/NAME.yaml`: what a run's log must show."""

import fnmatch
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlconsole.config.formats.files import explain, load
from rlconsole.config.formats.schema import Invalid, check_choice, check_pattern
from rlconsole.config.paths import yaml_files

PRESETS = Path(__file__).parent.parent / "presets" / "contracts"


@dataclass(frozen=True)
class Contract:
    """What the log of a matching run must show, such as its GPUs and its settings."""

    name: str
    based_on: str = ""
    runs: tuple[str, ...] = ()
    wandb: bool | None = None
    read: dict[str, str] = field(default_factory=dict)
    count: dict[str, str] = field(default_factory=dict)
    expect: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for group in ("read", "count"):
            for key, pattern in getattr(self, group).items():
                check_pattern(f"{group}.{key}", pattern, groups=1)

    @property
    def patterns(self) -> dict[str, str]:
        return self.count | self.read

    def expecting(self, values: Mapping[str, tuple[str, ...]]) -> "Contract":
        for key in values:
            check_choice(f"expect.{key}", key, self.patterns)
        return replace(self, expect=self.expect | dict(values))


def matches(patterns: tuple[str, ...], *names: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns for name in names)


def load_contracts(folder: Path) -> dict[str, Contract]:
    presets = {name: load(Contract, path, name=name) for name, path in yaml_files(PRESETS).items()}
    own = {}
    for name, path in yaml_files(folder / "contracts").items():
        contract = load(Contract, path, name=name)
        try:
            if contract.based_on:
                check_choice("based_on", contract.based_on, presets)
            base = presets.get(contract.based_on, Contract(name))
            wandb = base.wandb if contract.wandb is None else contract.wandb
            merged = replace(contract, read=base.read | contract.read, count=base.count | contract.count)
            own[name] = replace(merged, expect=base.expect, wandb=wandb).expecting(contract.expect)
        except Invalid as error:
            raise explain(path, error) from None
    return presets | own
