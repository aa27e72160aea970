"""An export's config and tokenizer. Nothing lists them, so its sibling exports show what it should have."""

import posixpath
import re
from collections.abc import Collection, Mapping

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection

MAX_READ = 32 << 20
ESSENTIAL = ("config.json", "tokenizer.json", "tokenizer.model", "tokenizer_config.json")
# One export may have gained these by hand, so they count only if most have them.
USUAL = "generation_config.json chat_template.jinja special_tokens_map.json added_tokens.json vocab.json merges.txt"


def _is_cut(connection: Connection, path: str, size: int) -> bool:
    if not (0 < size <= MAX_READ and path.endswith(".json")):
        return not size
    return not folders.texts(connection, [path], size, strict=True).get(path, "").rstrip().endswith("}")


def _problem(connection: Connection, policy: str, sizes: Mapping[str, Mapping[str, int]]) -> str:
    for name in (*ESSENTIAL, *USUAL.split()):
        others = [held[name] for path, held in sizes.items() if path != policy and name in held]
        size = sizes[policy].get(name)
        if size is None and others and (name in ESSENTIAL or 2 * len(others) > len(sizes)):
            return f"it lacks {name}, which other exports have"
        if size is not None and size < max(others, default=0) and _is_cut(connection, f"{policy}/{name}", size):
            return f"its {name} is cut"
    return ""


def problems(connection: Connection, policies: Collection[str]) -> dict[str, str]:
    names = "|".join(map(re.escape, (*ESSENTIAL, *USUAL.split())))
    sizes: dict[str, dict[str, int]] = {policy: {} for policy in policies}
    for path, size in folders.sizes(connection, folders.matching(connection, policies, names, strict=True)).items():
        sizes[posixpath.dirname(path)][posixpath.basename(path)] = size
    return {policy: _problem(connection, policy, sizes) for policy in policies}
