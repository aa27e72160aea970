"""What a trainer says about publishing its runs: the `publish` part of its YAML."""

import string
from dataclasses import dataclass, field

from rlconsole.config.formats.schema import Invalid, check_choice, check_pattern

MAX_DEPTH = 6
CONVERTED = "converted"
"""The folder in a checkpoint that a conversion leaves its model in."""
DRAFT = "converted.partial"


def _check_globs(key: str, globs: tuple[str, ...]) -> None:
    for glob in globs:
        if not glob or glob.startswith("/") or "**" in glob or ".." in glob.split("/") or glob.count("/") >= MAX_DEPTH:
            raise Invalid(
                key, f"cannot hold {glob!r}", f"Give a relative path of up to {MAX_DEPTH} levels, without '..'."
            )


def _check_placeholders(key: str, text: str, known: tuple[str, ...]) -> None:
    try:
        parts = list(string.Formatter().parse(text))
    except ValueError as error:
        raise Invalid(key, f"has a stray brace ({error})", "Write {{ or }} for a brace itself.") from None
    for _, name, layout, conversion in parts:
        if name is not None:
            check_choice(key, name + (layout or "") + (conversion or ""), known)


@dataclass(frozen=True)
class Conversion:
    """The trainer's own command that turns one kind of shards into a model."""

    shards: str
    """A glob from the checkpoint. `{source}` is the folder of its first match."""
    command: str

    def __post_init__(self) -> None:
        _check_globs("shards", (self.shards,))
        _check_placeholders("command", self.command, ("checkpoint", "source", "target", "step"))
        if "{target}" not in self.command:
            raise Invalid("command", "has no {target}", "Make it write the model into the folder {target}.")


@dataclass(frozen=True)
class PublishRules:
    """Where a run's models lie, what goes with them, and what its card says. Paths are globs."""

    checkpoints: tuple[str, ...]
    """Regular expressions for their names, whose first group is the step."""
    title: str = ""
    folders: tuple[str, ...] = (".", "checkpoints")
    """Where they lie, from the run's folder."""
    models: tuple[str, ...] = (".",)
    """The folders in a checkpoint that may hold its model. The first with weights is published."""
    weights: tuple[str, ...] = ("*.safetensors", "pytorch_model.bin", "pytorch_model-*.bin", "adapter_model.bin")
    leave_out: tuple[str, ...] = ()
    """Files beside the weights that are no part of the model."""
    add: tuple[str, ...] = ()
    """Files that the model needs: from the checkpoint, or from its folder if it is a file. They may hold `{step}`."""
    optimizer_inside: bool = False
    """The weights' own file holds the optimizer's state, which is emptied in the published copy."""
    final: tuple[str, ...] = ()
    """The model that is saved at the end with no step in its name, from the run's folder. It gets the last step."""
    conversions: tuple[Conversion, ...] = ()
    owned: tuple[str, ...] = ()
    """The other names that the trainer puts into the run's folder."""

    configs: dict[str, str] = field(default_factory=dict)
    """Files of settings in the checkpoint or the run's folder, each with the key that it goes under, if any."""
    launch_line: str = ""
    """A log's line whose one group holds the launch's arguments."""
    printed_config: str = ""
    """How the Python dict of settings starts, if the trainer prints one."""
    from_scratch: bool = False
    """Its runs have no base model and no dataset, unless the user names some."""
    base_model: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    """The settings that name them. The first that a run has counts."""

    library: str = "transformers"
    algorithms: dict[str, str] = field(default_factory=dict)
    """Each with a pattern for a setting, as NAME=VALUE, that shows it. The first that fits counts."""
    settings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The card's table: each label with the settings that may give its value."""
    load: str = ""
    """Python that loads the model, with `{repo}`, `{file}` and `{algorithm}`. A library of the Hub needs none."""

    def __post_init__(self) -> None:
        if not self.checkpoints:
            raise Invalid("checkpoints", "is empty", r"Give their names, such as 'step_(\d+)'.")
        for pattern in self.checkpoints:
            check_pattern("checkpoints", pattern, groups=1)
        for key in ("folders", "models", "weights", "leave_out", "add", "final", "owned", "configs"):
            _check_globs(key, tuple(getattr(self, key)))
        if self.launch_line:
            check_pattern("launch_line", self.launch_line, groups=1)
        for name, pattern in self.algorithms.items():
            check_pattern(f"algorithms.{name}", pattern)
        _check_placeholders("load", self.load, ("repo", "file", "algorithm"))
