"""Other programs' YAML and JSON."""

import json
from typing import Any

import yaml

from rlconsole.config.formats.files import BoundedLoader


class _Loader(BoundedLoader):
    """Trainers dump Python objects. Their tags are ignored, so nothing is ever built from one."""


def _untagged(loader: yaml.SafeLoader, tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return loader.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value or tag


_Loader.add_multi_constructor("", _untagged)


def parsed(path: str, text: str) -> dict[Any, Any] | None:
    """None if the file is damaged, or is no mapping."""
    try:
        data = json.loads(text) if path.endswith(".json") else yaml.load(text, _Loader)
    except (ValueError, LookupError, AttributeError, yaml.YAMLError, RecursionError):
        return None
    return data if isinstance(data, dict) else None
