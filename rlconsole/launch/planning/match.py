"""Starting from another run's config. Its values are trusted, and its name and tags are not."""

import json
import re
from collections.abc import Mapping
from typing import Any

from rlconsole.config.formats import phrases
from rlconsole.config.recipes import Recipe
from rlconsole.errors import UserError
from rlconsole.results.sources import RunInfo

Row = tuple[str, str, str, bool | None]


def _text(value: Any) -> str:
    """As a command line takes it."""
    if isinstance(value, list | tuple):
        items = ",".join(map(_text, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str) and re.fullmatch(r"\[[\d, ]*\]", value):
        return _text(json.loads(value))
    if isinstance(value, str) and re.fullmatch(r"\w+ \(\d\)( \+ \w+ \(\d\))*", value):  # Tracked (0) + SkidSteer (2)
        return _text(re.findall(r"\((\d)\)", value))
    return "" if value is None else str(value)


def _of(info: RunInfo, name: str) -> str:
    part, _, key = name.partition(".")
    parts: dict[str, Mapping[str, Any]] = {"summary": info.summary, "metadata": info.metadata}
    values, key = (parts[part], key) if part in parts else (info.config, name)
    nested = (value for other, value in values.items() if other.endswith(f".{key}"))
    return _text(values[key] if key in values else next(nested, None))


def taken(recipe: Recipe, info: RunInfo) -> dict[str, str]:
    if not any(key.matches for key in recipe.keys.values()):
        raise UserError("--match", f"{recipe.name} takes no value from another run", "Leave it out.")
    found = {
        name: next(filter(None, (_of(info, alias) for alias in key.matches)), "") for name, key in recipe.keys.items()
    }
    if not any(found.values()):
        raise UserError(info.name, f"its config has none of the keys of {recipe.name}", "Name a run of this trainer.")
    return {name: text for name, text in found.items() if text}


def _agree(name: str, ours: str, theirs: str) -> bool | None:
    if not theirs:
        return None
    if (number := phrases.amount(ours)) is not None:
        return number == phrases.amount(theirs)
    mine, other = (re.sub(r"[\s_]", "", text.lower()) for text in (ours, theirs))
    # A GPU has a longer name in the metadata, and a map is given by its path.
    return mine == other or other.endswith(f"/{mine}") or (name == "metadata.gpu" and other.endswith(mine))


def effective(ours: Mapping[str, str], info: RunInfo) -> tuple[Row, ...]:
    """A value may go by several names, as `a|b`. The first that the run has counts."""
    rows = []
    for names, value in ours.items():
        name = names.partition("|")[0]
        theirs = next(filter(None, (_of(info, alias) for alias in names.split("|"))), "")
        rows.append((name, value, theirs, _agree(name, value, theirs)))
    return tuple(rows)


def expected(recipe: Recipe, look: phrases.Lookup) -> dict[str, str]:
    """What the trainer should come to."""
    own = {name: phrases.first(entries, look) for name, entries in recipe.effective.items()}
    return {name: text for name, text in own.items() if text}


def compared(recipe: Recipe, info: RunInfo, look: phrases.Lookup) -> tuple[Row, ...]:
    theirs = taken(recipe, info)
    keys = [(name, look(name), theirs.get(name, "")) for name, key in recipe.keys.items() if key.matches and look(name)]
    rows = [*((*row, _agree(*row)) for row in keys), *effective(expected(recipe, look), info)]
    return tuple({row[0]: row for row in rows}.values())
